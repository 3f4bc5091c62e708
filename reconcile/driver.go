package reconcile

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/api/settings"
	"github.com/gitopsd/gitopsd/internal/app/compare"
	"github.com/gitopsd/gitopsd/internal/app/decision"
	"github.com/gitopsd/gitopsd/internal/app/gate"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
	"github.com/gitopsd/gitopsd/internal/app/syncer"
	"github.com/gitopsd/gitopsd/internal/platform/redact"
	"github.com/gitopsd/gitopsd/internal/source/render"
	"github.com/gitopsd/gitopsd/reconcile/internal/operation"
)

// operate advances the operation in progress, and then compares again.
func operate(ctx context.Context, o *observer, w *writer, observed *observation, supersededBy []string) result {
	w.operated = true
	// A value that does not parse sets no limit.
	timeout, _ := settings.ParseDuration(o.controller.store.Settings.Current().Param("controller.sync.timeout.seconds"))
	d := &driver{observer: o, writer: w, observed: observed, machine: w.machine}
	next := w.machine.Advance(ctx, d, operation.Input{
		Now:            time.Now,
		Timeout:        timeout,
		Destination:    o.app.Spec.Destination,
		SupersededBy:   supersededBy,
		OwnRetryPolicy: o.app.Spec.Policy().Retry != nil,
	})
	o.controller.scheduler.AddAt(o.state.key, next.WakeAt)
	if w.machine.State() == operation.Idle {
		o.state.cache.attempt, o.state.cache.hooks = nil, nil
		// After a local sync, its manifests are what the Application is compared with.
		d.again = d.again || len(resolve.LocalManifests(w.machine.Status)) > 0
	}
	return result{observed: o.compare(ctx, observed), outage: next.Outage || d.outage, again: d.again}
}

// driver joins the state machine to the syncer.
type driver struct {
	observer *observer
	writer   *writer
	observed *observation
	machine  *operation.Machine
	// outage and again are as in result.
	outage, again bool
}

// attemptRendering is what one attempt of an operation deploys.
type attemptRendering struct {
	id     string
	result *render.Result
}

// Sync implements operation.Driver.
func (d *driver) Sync(ctx context.Context) (*syncer.Outcome, error) {
	attempt, err := d.renderedAttempt(ctx)
	if err != nil {
		return nil, err
	}
	if len(attempt.Result.Resources) == 0 {
		if refusal, err := d.checkPreconditions(ctx, attempt); refusal != nil || err != nil {
			return refusal, err
		}
		// The history is what that guard compares with and heals to, so a crash must not lose the entry.
		if d.observed.policy.ImagesOnly {
			if err := attempt.Save(ctx); err != nil {
				return nil, err
			}
		}
	}
	release, err := d.observer.controller.acquireSyncSlots(ctx, d.observed)
	if err != nil {
		return nil, err
	}
	defer release()
	outcome, err := attempt.Advance(ctx)
	if confidential := d.maskResults(); outcome != nil {
		outcome.Message = redact.Text(outcome.Message, confidential...)
	}
	return outcome, err
}

// maskResults takes decrypted values out of the results' messages, which may quote a hook's status. It returns the values.
func (d *driver) maskResults() []string {
	attempt := d.observer.state.cache.attempt
	if attempt == nil || len(attempt.result.Confidential()) == 0 {
		return nil
	}
	confidential, results := attempt.result.Confidential(), d.machine.Status.SyncResult.Resources
	for i := range results {
		results[i].Message = redact.Text(results[i].Message, confidential...)
	}
	return confidential
}

// Outdated implements operation.Driver. Manifests that cannot be rendered any more are outdated.
func (d *driver) Outdated(ctx context.Context) (bool, error) {
	rendering, err := d.render(ctx)
	if render.IsTransient(err) {
		return false, err
	}
	return err != nil || rendering.Digest != d.observed.rendering.Digest, nil
}

// HooksRunning implements operation.Driver.
func (d *driver) HooksRunning(ctx context.Context) (bool, error) {
	attempt, err := d.attemptToStop(ctx)
	if err != nil {
		return false, err
	}
	return attempt.Busy(ctx)
}

// Terminate implements operation.Driver.
func (d *driver) Terminate(ctx context.Context) error {
	// An operation whose cluster cannot be looked at can still be stopped, unless a hook would run on.
	if d.observed.comparison == nil && !hasRunningHook(d.machine.Status.SyncResult) {
		return ctx.Err()
	}
	attempt, err := d.attemptToStop(ctx)
	if resolve.IsSpecError(err) {
		return nil
	} else if err != nil {
		return err
	}
	return attempt.Terminate(ctx)
}

func hasRunningHook(result *api.SyncResult) bool {
	return result != nil && slices.ContainsFunc(result.Resources, api.ResourceResult.IsRunningHook)
}

// attemptToStop does without the manifests if it must, since running hooks are known by their marks.
func (d *driver) attemptToStop(ctx context.Context) (*syncer.Attempt, error) {
	if d.observed.cluster == nil {
		return nil, d.observed.failure
	}
	rendering, err := d.render(ctx)
	if err != nil {
		rendering = &render.Result{}
	}
	return d.attempt(ctx, rendering)
}

func (d *driver) renderedAttempt(ctx context.Context) (*syncer.Attempt, error) {
	if d.observed.cluster == nil {
		return nil, d.observed.failure
	}
	rendering, err := d.render(ctx)
	if err != nil {
		return nil, err
	}
	return d.attempt(ctx, rendering)
}

func (d *driver) attempt(ctx context.Context, rendering *render.Result) (*syncer.Attempt, error) {
	o, m, subject := d.observer, d.machine, d.observed.subject
	client, err := subject.Writer(d.observed.cluster)
	if err != nil {
		return nil, err
	}
	request := m.Status.Operation.Sync
	var spared func() map[object.Key]string
	return &syncer.Attempt{
		ID:        m.AttemptID(),
		Request:   request,
		Result:    m.Status.SyncResult,
		Record:    &m.Record.Operation.Attempt,
		Client:    client,
		Confirmed: m.Record.Operation.ConfirmsDeletions || gate.ConfirmedSince(o.app.Annotations, m.Status.StartedAt.Time),
		Compare: func(ctx context.Context) (*compare.Comparison, error) {
			options := resolve.CompareOptions{Sync: request.SyncOptions}
			c, err := subject.Compare(ctx, d.observed.cluster, &o.state.cache.memory, rendering, options)
			o.state.cache.hooks = c
			spared = sync.OnceValue(func() map[object.Key]string { return d.skippedPrunes(ctx, c) })
			return c, err
		},
		Save: func(ctx context.Context) error {
			m.Record.Operation.AttemptSaved = true
			d.maskResults()
			return d.writer.save(ctx, d.observed)
		},
		Spare:            func(key object.Key) string { return spared()[key] },
		ClaimsStillValid: d.claimsStillValid,
		Hold:             d.hold,
	}, nil
}

// render renders what the attempt deploys. The first call fixes the operation's sources and revisions in its result.
func (d *driver) render(ctx context.Context) (*render.Result, error) {
	cache, status, observed := &d.observer.state.cache, d.machine.Status, d.observed
	if cache.attempt != nil && cache.attempt.id == d.machine.AttemptID() {
		return cache.attempt.result, nil
	}
	if status.SyncResult == nil || len(status.SyncResult.AllSources()) == 0 {
		if err := d.recordSources(); err != nil {
			return nil, err
		}
	}
	version := resolve.Decided(decision.VersionOf(status))
	version.Manifests = status.Operation.Sync.Manifests
	rendering := observed.rendering
	if !observed.isTarget(version) {
		if len(version.Revisions) == 0 {
			_ = observed.subject.Refresh(ctx, version) // A failure shows in the rendering.
		}
		var err error
		if rendering, err = observed.subject.Render(ctx, observed.cluster, version, false); err != nil {
			return nil, err
		}
	}
	status.SyncResult.Revision, status.SyncResult.Revisions = version.Record(rendering.Revisions)
	// While it waits to be retried, the attempt's ID is already the next one's, whose revision may differ.
	if d.machine.State() != operation.WaitingToRetry {
		cache.attempt = &attemptRendering{d.machine.AttemptID(), rendering}
	}
	return rendering, nil
}

// recordSources records what the operation was asked to deploy, so that no later edit of the spec changes that.
func (d *driver) recordSources() error {
	status := d.machine.Status
	if status.SyncResult == nil {
		status.SyncResult = &api.SyncResult{ManagedNamespaceMetadata: d.observer.app.Spec.Policy().ManagedNamespaceMetadata}
	}
	version, err := d.observed.requested(status.Operation.Sync)
	if err != nil {
		return err
	}
	status.SyncResult.SourceSet = version.SourceSet
	status.SyncResult.Revision, status.SyncResult.Revisions = version.Record(version.Revisions)
	return nil
}
