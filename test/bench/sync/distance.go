package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/gitopsd/gitopsd/test/bench/meter"
	"github.com/gitopsd/gitopsd/test/harness"
)

// moveAway puts the workload's round trip before each request to Git, and between the subject and its destination.
func (t *trial) moveAway(ctx context.Context) error {
	t.repo.BeforeRequest(func(string) { time.Sleep(t.work.roundTrip) })
	relay, err := meter.StartRelay(ctx, t.Cluster.Gitopsd.Config, t.work.roundTrip)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = relay.Close() })
	t.server = relay.Config.Host
	if t.destination, err = harness.NewClient(relay.Config); err != nil {
		return err
	}
	return t.Cluster.Apply(ctx, harness.Account{Config: relay.Config}.Secret("far"))
}

// addHistory gives the repository earlier commits, each of which rewrites one of 300 notes.
func (t *trial) addHistory(ctx context.Context) error {
	var script strings.Builder
	for i := range t.work.history {
		note := strings.Repeat(fmt.Sprintf("A line of edit %d.\n", i), 100)
		fmt.Fprintf(&script, "commit refs/heads/main\ncommitter bench <bench@example.com> %d +0000\ndata 4\nNote\n", 1_700_000_000+i)
		fmt.Fprintf(&script, "M 100644 inline notes/%d.txt\ndata %d\n%s\n", i%300, len(note), note)
	}
	command := exec.CommandContext(ctx, "git", "-C", t.repo.Dir, "fast-import", "--quiet")
	command.Stdin = strings.NewReader(script.String())
	if out, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("git fast-import: %w: %s", err, out)
	}
	return nil
}
