package reconcile

import (
	"context"
	"slices"
	"time"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/api/syncoptions"
	"github.com/gitopsd/gitopsd/internal/app/compare"
	"github.com/gitopsd/gitopsd/internal/app/gate"
	"github.com/gitopsd/gitopsd/internal/app/project"
	"github.com/gitopsd/gitopsd/internal/app/syncer"
	"github.com/gitopsd/gitopsd/internal/platform/humanize"
	"github.com/gitopsd/gitopsd/internal/source/render"
)

// checkPreconditions returns why an attempt may not start, or nil.
func (d *driver) checkPreconditions(ctx context.Context, attempt *syncer.Attempt) (*syncer.Outcome, error) {
	if err := d.observed.subject.Unenforceable(); err != nil {
		return &syncer.Outcome{Phase: api.PhaseError, Message: err.Error(), Terminal: true}, nil
	}
	if reason := d.hold(); reason != "" {
		return &syncer.Outcome{Phase: api.PhaseRunning, Message: reason}, nil
	}
	options := syncoptions.Options(attempt.Request.SyncOptions).Over(d.observer.app.Spec.Policy().SyncOptions)
	if !options.On(syncoptions.FailOnSharedResource) {
		return nil, nil
	}
	c, err := attempt.Compare(ctx)
	if err != nil {
		return nil, err
	}
	if shared, _ := d.observer.sharedObjects(ctx, d.observed, c); len(shared) > 0 {
		return &syncer.Outcome{Phase: api.PhaseFailed, Message: "Shared resource found: " + humanize.List(shared, 5)}, nil
	}
	return nil, nil
}

// hold returns why no further step of the operation may start now, or "".
func (d *driver) hold() string {
	automatic := d.machine.Status.Operation.Automatic()
	if automatic && d.machine.Record.TakeOver != nil {
		return "Sync operation blocked by " + api.TakeOverHeld
	}
	window := d.observed.window()
	subject := d.observed.subject
	if window.Allows(automatic) ||
		project.Overruns(subject.Project, subject.App, subject.Place(), d.machine.Status, time.Now()) {
		return ""
	}
	d.observer.controller.scheduler.AddAt(d.observer.state.key, window.Changes)
	return "Sync operation blocked by sync window: " + window.Reason
}

// skippedPrunes returns why each of a comparison's extraneous objects must outlive the operation.
func (d *driver) skippedPrunes(ctx context.Context, c *compare.Comparison) map[object.Key]string {
	reasons := map[object.Key]string{}
	planner, scope := d.observer.controller.deletions, d.observer.scope(d.observed, c)
	plan, err := planner.Prune(ctx, scope)
	if err != nil {
		for _, res := range c.Resources {
			reasons[res.Key] = "whether another Application wants it is not known: " + err.Error()
		}
		return reasons
	}
	for key, app := range plan.HandedOver {
		reasons[key] = "handed over to the Application " + app
	}
	for key, why := range plan.Kept {
		reasons[key] = "kept: " + why
	}
	if d.machine.Record.Operation.ConfirmsDeletions {
		return reasons
	}
	pruning, _ := planner.Pruning(ctx, scope, plan)
	var deferred []object.Key
	for _, held := range gate.HoldPrunes(d.observed.policy.Prune, pruning) {
		reasons[held.Key] = "held: " + held.Why
		if d.machine.Status.Operation.Sync.Selects(held.Key) {
			deferred = append(deferred, held.Key)
		}
	}
	d.machine.DeferPrunes(deferred)
	return reasons
}

// claimsStillValid reports whether the sources can be read and are still where this run found them.
// If not, an object that has just moved may have been looked for in the wrong place.
func (d *driver) claimsStillValid(ctx context.Context) bool {
	observed := d.observed
	version, err := observed.subject.Target()
	if err != nil {
		return true
	}
	now, err := observed.subject.Render(ctx, observed.cluster, version, false)
	switch {
	case render.IsTransient(err), render.IsTransient(observed.failure):
		d.outage = true
	case !slices.Equal(now.Revisions, observed.rendering.Revisions):
		d.again = true
	default:
		return true
	}
	return false
}
