package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gitopsd/gitopsd/test/bench/meter"
	"github.com/gitopsd/gitopsd/test/harness"
	"github.com/gitopsd/gitopsd/test/manifest"
)

const (
	// stride takes consecutive pushes to apps of different styles and namespaces.
	stride = 7
	edits  = 5
	// healBackOff is longer than Argo CD lets a self-heal wait after a sync.
	healBackOff = 5 * time.Second
	// sampling is how often memory is read in search of its peak.
	sampling = 250 * time.Millisecond
	mebibyte = 1 << 20
)

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func (t *trial) create(ctx context.Context) error {
	began := time.Now()
	for _, a := range t.apps {
		if err := t.Cluster.Create(ctx, a.application(t.repo.URL, t.server, t.hinted).In(harness.Namespace)); err != nil {
			return err
		}
	}
	took, err := t.awaitSynced(ctx, began)
	if err != nil {
		return err
	}
	t.figures[rowCreate] = took.Seconds()
	// The status alone is the subject's own word.
	_, err = t.await(ctx, &t.values, began, t.apps[0].value, t.names((*app).own)...)
	return err
}

func (t *trial) createWithPeak(ctx context.Context) error {
	created := make(chan error)
	go func() { created <- t.create(ctx) }()
	var peak uint64
	var failed error
	for done := false; !done; {
		select {
		case err := <-created:
			done, failed = true, errors.Join(err, failed)
		case <-time.After(sampling):
		}
		family, err := t.family()
		if failed == nil {
			peak, failed = max(peak, family.Memory()), err
		}
	}
	t.figures[rowPeak] = float64(peak) / mebibyte
	return failed
}

// pushToOne charges the pushes with all that the subject does until it is calm again.
func (t *trial) pushToOne(ctx context.Context) error {
	cpuBefore, err := t.settle(ctx)
	if err != nil {
		return err
	}
	began, samples := time.Now(), make([]time.Duration, t.pushes)
	var cpuAfter time.Duration
	for i := range samples {
		a := t.apps[i*stride%len(t.apps)]
		body, err := t.change(a, fmt.Sprint("push-", len(t.peers), "-", i))
		if err != nil {
			return err
		}
		if samples[i], err = t.deliver(ctx, body, time.Now(), a.value, a.own()); err != nil {
			return err
		}
		if cpuAfter, err = t.settle(ctx); err != nil {
			return err
		}
	}
	t.figures[rowPush], t.figures[rowPushWorst] = milliseconds(meter.Median(samples)), milliseconds(slices.Max(samples))
	// Among so many apps, the polls and the late writes of revisions would be most of what is counted.
	if t.work.alone {
		return nil
	}
	t.figures[rowPushCPU] = milliseconds(cpuAfter-cpuBefore) / float64(t.pushes)
	requests, err := t.Cluster.Requests()
	requests = slices.DeleteFunc(requests, func(r harness.Request) bool { return r.Time.Before(began) })
	t.figures[rowPushRequests] = float64(len(requests)) / float64(t.pushes)
	return err
}

func (t *trial) pushToAll(ctx context.Context) error {
	t.release.value += "-next"
	body, commitErr := t.commit(t.work.files(t.apps, t.release))
	before, err := t.family()
	if err = errors.Join(commitErr, err); err != nil {
		return err
	}
	began := time.Now()
	took, err := t.deliver(ctx, body, began, t.release.value, t.names(t.shared)...)
	if err != nil {
		return err
	}
	reported, err := t.awaitDeployed(ctx, began)
	if err != nil {
		return err
	}
	t.figures[rowFanOutStatus] = reported.Seconds()
	cpuAfter, err := t.settle(ctx)
	t.figures[rowFanOut], t.figures[rowFanOutCPU] = took.Seconds(), (cpuAfter - before.CPU()).Seconds()
	return err
}

// pruneInAll renames a ConfigMap of every app, as a generator of Kustomize does at each edit.
func (t *trial) pruneInAll(ctx context.Context) error {
	old := t.names(t.shared)
	t.release.name += "-next"
	body, err := t.commit(t.work.files(t.apps, t.release))
	if err != nil {
		return err
	}
	took, err := t.deliverRenaming(ctx, body, old, t.names(t.shared), t.release.value)
	t.figures[rowPruneAll] = took.Seconds()
	if err == nil {
		_, err = t.awaitDeployed(ctx, time.Time{})
	}
	return err
}

// pruneInOne does so in one app, which must first see that none of the others wants the old ConfigMap.
func (t *trial) pruneInOne(ctx context.Context) error {
	a := t.apps[0]
	old := a.own()
	a.ownName += "-next"
	body, err := t.change(a, a.value)
	if err != nil {
		return err
	}
	took, err := t.deliverRenaming(ctx, body, []string{old}, []string{a.own()}, a.value)
	t.figures[rowPruneOne] = milliseconds(took)
	return err
}

func (t *trial) deliverRenaming(ctx context.Context, body []byte, from, to []string, value string) (time.Duration, error) {
	began := time.Now()
	created, err := t.deliver(ctx, body, began, value, to...)
	if err != nil {
		return 0, err
	}
	pruned, err := t.await(ctx, &t.values, began, deleted, from...)
	if err == nil {
		_, err = t.settle(ctx)
	}
	return max(created, pruned), err
}

func setValue(ctx context.Context, client *harness.Client, namespace, name, value string) error {
	return client.Patch(ctx, "ConfigMap", namespace, name, manifest.Object{}.With(value, "data", "value"))
}

func (t *trial) heal(ctx context.Context) (err error) {
	time.Sleep(healBackOff)
	samples := make([]time.Duration, min(edits, len(t.apps)))
	for i, a := range t.apps[:len(samples)] {
		began := time.Now()
		if err := setValue(ctx, t.Cluster.Client, a.namespace, a.own(), "edited"); err != nil {
			return err
		}
		if samples[i], err = t.await(ctx, &t.values, began, a.value, a.own()); err != nil {
			return err
		}
		if _, err := t.settle(ctx); err != nil {
			return err
		}
	}
	t.figures[rowHeal] = milliseconds(meter.Median(samples))
	return nil
}

func (t *trial) memory(context.Context) error {
	family, err := t.family()
	t.figures[rowMemory] = float64(family.Memory()) / mebibyte
	if err != nil || len(t.peers) == 0 {
		return err
	}
	for i, process := range t.processes() {
		if family, err = meter.FamilyOf(process.PID()); err != nil {
			return err
		}
		t.figures[rowReplicaMemory[i]] = float64(family.Memory()) / mebibyte
	}
	return nil
}

// restart leaves the subject its folders, as a container that restarts in its pod has them.
func (t *trial) restart(ctx context.Context) error {
	a := t.apps[len(t.apps)-1]
	if len(t.peers) > 0 {
		var err error
		if a, err = t.appOf(ctx, t.Gitopsd); err != nil {
			return err
		}
	}
	t.kill()
	body, err := t.change(a, fmt.Sprint("restarted-", len(t.peers)))
	if err != nil {
		return err
	}
	began := time.Now()
	if err := t.subject.Start(ctx); err != nil {
		return err
	}
	took, err := t.deliver(ctx, body, began, a.value, a.own())
	t.figures[rowRestart] = took.Seconds()
	if err == nil && t.work.alone {
		t.figures[rowRestartCalm], err = t.untilCalm(ctx, began)
	}
	return err
}
