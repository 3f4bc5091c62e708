package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/test/argocd"
	"github.com/gitopsd/gitopsd/test/bench/meter"
	"github.com/gitopsd/gitopsd/test/gitserver"
	"github.com/gitopsd/gitopsd/test/harness"
	"github.com/gitopsd/gitopsd/test/manifest"
)

const synced = "Synced"

// trial is one subject at one workload, in a world of its own.
type trial struct {
	*harness.World

	work    workload
	subject subject
	hinted  bool
	pushes  int

	// peers are the further replicas of gitopsd.
	peers []*harness.Gitopsd

	repo    *gitserver.Repo
	apps    []*app
	head    string
	release release
	// server is the apps' destination, and destination a client that goes the same way to it.
	server      string
	destination *harness.Client
	// values follows the ConfigMaps, and the others the Applications.
	values, states, deployed observer
	// figures is the one of the columns that is being filled.
	figures figures
	columns map[string]figures
}

// measure adds the subject's columns, with what was measured before any failure.
func measure(ctx context.Context, name string, work workload, o options, columns map[string]figures) error {
	ctx, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	cluster := harness.ClusterOptions{NoControllers: true, NoAudit: work.alone}
	world, err := harness.Start(ctx, harness.Options{NoStart: true, Cluster: cluster})
	if err != nil {
		return err
	}
	defer world.Close()
	t := &trial{
		World: world, work: work, subject: gitopsd{world.Gitopsd}, pushes: o.pushes,
		apps: work.newApps(o.apps), release: release{"shared", "first"},
		server: api.InClusterServer, destination: world.Cluster.Client, figures: figures{}, columns: columns,
	}
	columns[name] = t.figures
	if name == theirs {
		t.subject, t.hinted = argocd.New(world), true
	}
	defer t.kill()
	for _, step := range append([]step{{"starting", (*trial).prepare}}, work.steps...) {
		log.Printf("%s: %s", name, step.name)
		known := maps.Clone(t.figures)
		if err := step.run(t, ctx); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
		// A long run tells its figures as they come.
		for _, row := range rows {
			if value, measured := t.figures[row.key]; measured && value != known[row.key] {
				log.Printf("  %s: %s %s", row.label, number(value), row.unit)
			}
		}
	}
	return nil
}

func (t *trial) prepare(ctx context.Context) (err error) {
	for _, a := range t.apps[:min(t.work.namespaces, len(t.apps))] {
		if err := t.Cluster.Apply(ctx, manifest.Namespace(a.namespace)); err != nil {
			return err
		}
	}
	if t.repo, err = t.Git.Repo("monorepo"); err != nil {
		return err
	}
	if err := t.addHistory(ctx); err != nil {
		return err
	}
	if _, err = t.commit(t.work.files(t.apps, t.release)); err != nil {
		return err
	}
	if t.work.roundTrip > 0 {
		if err := t.moveAway(ctx); err != nil {
			return err
		}
	}
	if t.work.alone {
		if err := t.addBus(ctx); err != nil {
			return err
		}
	}
	valueOf := func(o manifest.Object) string { return o.Data("value") }
	deployed := func(o manifest.Object) string { return o.Text("status", "operationState", "syncResult", "revision") }
	err = errors.Join(
		observe(ctx, t.Cluster, "ConfigMap", properties{&t.values: valueOf}),
		observe(ctx, t.Cluster, "Application", properties{&t.states: syncState, &t.deployed: deployed}),
	)
	if err != nil {
		return err
	}
	return t.subject.Start(ctx)
}

func syncState(application manifest.Object) string {
	if application.Get("operation") != nil {
		return "syncing"
	}
	return application.Text("status", "sync", "status")
}

// kill leaves the peers running.
func (t *trial) kill() {
	for _, process := range t.subject.Processes() {
		process.Kill()
	}
}

// commit returns the webhook's body. As GitHub's does, it lists the files, without which Argo CD would refresh every app.
func (t *trial) commit(files gitserver.Files) (body []byte, err error) {
	push := gitserver.Push{Ref: "refs/heads/main", Before: t.head}
	if push.After, err = t.repo.Commit("main", files); err != nil {
		return nil, err
	}
	t.head = push.After
	commits := []manifest.Object{{"id": t.head, "modified": slices.Sorted(maps.Keys(files))}}
	return json.Marshal(manifest.Parse(string(harness.GitHubPush(t.repo, push))).With(commits, "commits"))
}

func (t *trial) change(a *app, value string) (body []byte, err error) {
	a.value = value
	return t.commit(t.work.folder(a, t.release))
}

// deliver sends the webhook, and returns the time from since until the ConfigMaps have the value.
func (t *trial) deliver(ctx context.Context, body []byte, since time.Time, value string, names ...string) (time.Duration, error) {
	status, reply, err := t.Gitopsd.Request(ctx, http.MethodPost, "/api/webhook", harness.GitHubHeader("push", t.WebhookSecret, body), body)
	if err != nil {
		return 0, err
	} else if status != http.StatusOK {
		return 0, fmt.Errorf("the webhook got %d: %s", status, reply)
	}
	return t.await(ctx, &t.values, since, value, names...)
}

// await gives up early if one of the subject's processes ends.
func (t *trial) await(ctx context.Context, o *observer, since time.Time, value string, names ...string) (took time.Duration, err error) {
	var ended error
	err = harness.Poll(ctx, func() (err error) {
		for _, process := range t.processes() {
			if !process.Running() {
				ended = fmt.Errorf("a process has ended:\n%s", process.LogTail(20, ""))
				return nil
			}
		}
		took, err = o.reached(since, value, names...)
		return err
	})
	return took, errors.Join(err, ended)
}

func (t *trial) names(of func(*app) string) []string {
	names := make([]string, len(t.apps))
	for i, a := range t.apps {
		names[i] = of(a)
	}
	return names
}

func (t *trial) awaitSynced(ctx context.Context, since time.Time) (time.Duration, error) {
	return t.await(ctx, &t.states, since, synced, t.names(nameOf)...)
}

// awaitDeployed waits until every app's status tells of a sync of the newest commit.
func (t *trial) awaitDeployed(ctx context.Context, since time.Time) (time.Duration, error) {
	return t.await(ctx, &t.deployed, since, t.head, t.names(nameOf)...)
}

func nameOf(a *app) string { return a.name }

func (t *trial) processes() []*harness.Process {
	all := t.subject.Processes()
	for _, peer := range t.peers {
		all = append(all, peer.Process)
	}
	return all
}

// shared is the name of an app's ConfigMap of the release.
func (t *trial) shared(a *app) string { return a.name + "-" + t.release.name }

func (t *trial) family() (meter.Family, error) {
	var pids []int
	for _, process := range t.processes() {
		pids = append(pids, process.PID())
	}
	return meter.FamilyOf(pids...)
}

// settle waits for a window in which all apps are Synced and the subject is calm.
// It returns the subject's CPU time so far.
func (t *trial) settle(ctx context.Context) (time.Duration, error) {
	for {
		if _, err := t.awaitSynced(ctx, time.Time{}); err != nil {
			return 0, err
		}
		before, beforeErr := t.family()
		time.Sleep(t.work.calm.window)
		after, afterErr := t.family()
		err := errors.Join(beforeErr, afterErr, ctx.Err())
		if err != nil || (after.CPU()-before.CPU()).Seconds() < t.work.calm.share*t.work.calm.window.Seconds() {
			return after.CPU(), err
		}
	}
}

// untilCalm returns the seconds from since until the calm window began.
func (t *trial) untilCalm(ctx context.Context, since time.Time) (float64, error) {
	_, err := t.settle(ctx)
	return (time.Since(since) - t.work.calm.window).Seconds(), err
}
