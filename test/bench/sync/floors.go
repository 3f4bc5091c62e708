package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gitopsd/gitopsd/test/bench/meter"
	"github.com/gitopsd/gitopsd/test/harness"
	"github.com/gitopsd/gitopsd/test/manifest"
)

const floorWriters = 4

// floors does, with no subject running, the least that any tool must do for each kind of push.
func (t *trial) floors(ctx context.Context) error {
	t.kill()
	return errors.Join(t.pushFloor(ctx), t.fanOutFloor(ctx))
}

// pushFloor is a fetch and one write.
func (t *trial) pushFloor(ctx context.Context) error {
	a, mirror := t.apps[0], filepath.Join(t.Dir, "mirror.git")
	if err := meter.Git(ctx, t.Dir, "clone", "--mirror", t.repo.URL, mirror); err != nil {
		return err
	}
	samples := make([]time.Duration, t.pushes)
	for i := range samples {
		if _, err := t.change(a, fmt.Sprint("floor-", i)); err != nil {
			return err
		}
		began := time.Now()
		fetchErr := meter.Git(ctx, mirror, "fetch", "--no-auto-gc")
		if err := errors.Join(fetchErr, setValue(ctx, t.destination, a.namespace, a.own(), a.value)); err != nil {
			return err
		}
		samples[i] = time.Since(began)
	}
	t.figures[rowPushFloor] = milliseconds(meter.Median(samples))
	return nil
}

// fanOutFloor is two writes for each app: the object and the status.
func (t *trial) fanOutFloor(ctx context.Context) error {
	var writers errgroup.Group
	writers.SetLimit(floorWriters)
	began, status := time.Now(), manifest.Object{}.With(t.head, "status", "sync", "revision")
	for _, a := range t.apps {
		writers.Go(func() error {
			return errors.Join(
				setValue(ctx, t.destination, a.namespace, t.shared(a), "floor"),
				t.Cluster.Patch(ctx, "Application", harness.Namespace, a.name, status),
			)
		})
	}
	err := writers.Wait()
	t.figures[rowFanOutFloor] = time.Since(began).Seconds()
	return err
}
