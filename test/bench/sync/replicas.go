package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gitopsd/gitopsd/test/harness"
	"github.com/gitopsd/gitopsd/test/natsserver"
)

// addBus has every replica share the work over NATS.
func (t *trial) addBus(ctx context.Context) error {
	bus, err := natsserver.Run(natsserver.Options(filepath.Join(t.Dir, "nats")))
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, bus.Shutdown)
	t.Gitopsd.Flags = append(t.Gitopsd.Flags, "--bus", bus.ClientURL())
	return nil
}

// scaleOut adds two replicas. The figures that follow go into a column of their own.
func (t *trial) scaleOut(ctx context.Context) (err error) {
	if _, err := t.settle(ctx); err != nil {
		return err
	}
	t.figures = figures{}
	t.columns[three] = t.figures
	began := time.Now()
	for _, name := range []string{"second", "third"} {
		peer, err := t.NewGitopsd(name)
		if err != nil {
			return err
		}
		peer.Flags = t.Gitopsd.Flags
		if err := peer.Start(ctx); err != nil {
			return err
		}
		t.peers = append(t.peers, peer)
	}
	t.figures[rowScaleOut], err = t.untilCalm(ctx, began)
	return err
}

// loseReplica kills a replica for good, and pushes to one of its apps.
func (t *trial) loseReplica(ctx context.Context) error {
	if _, err := t.settle(ctx); err != nil {
		return err
	}
	lost := t.peers[0]
	a, err := t.appOf(ctx, lost)
	if err != nil {
		return err
	}
	body, err := t.change(a, "taken-over")
	if err != nil {
		return err
	}
	t.peers = t.peers[1:]
	lost.Kill()
	began := time.Now()
	took, err := t.deliver(ctx, body, began, a.value, a.own())
	if err != nil {
		return err
	}
	t.figures[rowLoss] = took.Seconds()
	t.figures[rowLossCalm], err = t.untilCalm(ctx, began)
	return err
}

// appOf returns the last app that a replica works on, by its metrics.
func (t *trial) appOf(ctx context.Context, replica *harness.Gitopsd) (*app, error) {
	_, metrics, err := replica.Scrape(ctx, "/metrics")
	if err != nil {
		return nil, err
	}
	var info strings.Builder
	for line := range strings.Lines(metrics) {
		if strings.HasPrefix(line, "argocd_app_info{") {
			info.WriteString(line)
		}
	}
	for _, a := range slices.Backward(t.apps) {
		if strings.Contains(info.String(), fmt.Sprintf("name=%q", a.name)) {
			return a, nil
		}
	}
	return nil, errors.New("a replica works on no app")
}
