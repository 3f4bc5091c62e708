package reconcile

import (
	"context"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/app/decision"
	"github.com/gitopsd/gitopsd/internal/kube/cluster"
	"github.com/gitopsd/gitopsd/internal/platform/metrics"
	"github.com/gitopsd/gitopsd/internal/source/render"
	"github.com/gitopsd/gitopsd/reconcile/internal/operation"
	"github.com/gitopsd/gitopsd/reconcile/internal/schedule"
)

// result is what a run has to publish, and when the next should be.
type result struct {
	observed   *observation
	syncStatus api.SyncCode
	decision   decision.Decision
	// others are the keys of the Applications on which the result depends.
	others []string
	// outage asks for another run after a growing pause.
	outage bool
	// again asks for another run once this one is written. Asking sooner would spin while the API server is away.
	again bool
}

// reconcile is one run for one Application.
func (c *Controller) reconcile(ctx context.Context, run schedule.Run) error {
	s := c.stateOf(run.Key)
	app, err := c.ownApplication(ctx, s, run.Key)
	if app == nil {
		return err
	}
	began := time.Now()
	defer metrics.Reconciled(app, cluster.ServerOf(c.store.Settings.Current(), app), began)
	finishWork := sync.OnceFunc(func() {
		s.cache.memory.Sweep()
		run.ReleaseSlot()
	})
	defer finishWork()

	writer := c.newWriter(s, app, run.LowRate)
	defer writer.keepUnsaved()
	observer := &observer{controller: c, state: s, app: app, machine: writer.machine, began: began}
	observer.takesOver = writer.machine.Record.WrittenByAnother(app, c.store.Apps.JSON(s.key))
	if observer.takesOver {
		beginTakeOver(app, &writer.machine.Record)
	}
	observed := observer.observe(ctx)

	var r result
	if app.DeletionTimestamp != nil {
		var done bool
		f := &finalizer{observer: observer, writer: writer, observed: observed}
		if r, done = f.finalize(ctx); done {
			return nil
		}
	} else {
		r = c.decideAndOperate(ctx, observer, writer, observed)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	c.scheduleNext(s, r, writer.machine)

	// When there is much to do the applies go first, so thousands of runs may be waiting to write their status.
	finishWork()
	if writer.operated && writer.machine.State() == operation.Idle && !r.again {
		run.Yield()
	}
	if err := writer.publish(ctx, r); err != nil {
		return ignoreGone(err)
	}
	if r.again {
		c.scheduler.Add(s.key)
	}
	return nil
}

// decideAndOperate continues, or starts, at most one operation.
func (c *Controller) decideAndOperate(ctx context.Context, o *observer, w *writer, observed *observation) result {
	m, r := w.machine, result{}
	facts := o.facts(ctx, observed, w.request())
	d := decision.Decide(facts.Facts)
	m.RecordDecision(d)
	// An operation that has ended is written before the next begins.
	if d.Start != nil && !w.operated {
		m.Begin(d, o.app.Spec.Destination, c.firstSteps(observed, w.cause, o.began), time.Now())
		m.NoteExtras(observed.rendering.Extras)
		w.spendConfirmation = d.SpendConfirmation
		c.announceStart(w, observed)
	}
	if m.State() != operation.Idle {
		var supersededBy []string
		if d.Supersede {
			supersededBy = observed.rendering.Revisions
		}
		r = operate(ctx, o, w, observed, supersededBy)
		observed = r.observed
		facts = o.facts(ctx, observed, nil)
		d = decision.Decide(facts.Facts)
		m.RecordDecision(d)
	} else if observed.failure == nil && m.Record.TakeOver == nil {
		tidyHooks(ctx, observed)
	}
	// The confirmation for an operation that has not begun stays until it does.
	w.spendConfirmation = w.spendConfirmation || d.SpendConfirmation && !d.ConfirmsDeletions

	warnings, sharers := o.warnings(ctx, observed)
	d.Conditions = append(d.Conditions, warnings...)
	r.observed, r.syncStatus, r.decision = observed, facts.SyncStatus(), d
	r.others = append(facts.others, sharers...)
	r.again = r.again || d.Start != nil
	return r
}

// ownApplication returns the Application if this replica is to work on it now.
func (c *Controller) ownApplication(ctx context.Context, s *appState, key string) (*api.Application, error) {
	app := c.store.Apps.Get(key)
	if s == nil || app == nil {
		c.forget(ctx, s, key)
		return nil, nil
	}
	// After a freeze the watch may still be behind, and an operation that it shows may have been finished or replaced.
	if s.cache.cacheMayBeStale && c.Owns(app) {
		var err error
		if app, err = c.store.Apps.Fresh(ctx, key); err != nil {
			return nil, ignoreGone(err)
		}
		s.cache.cacheMayBeStale = false
	}
	if !c.Owns(app) {
		c.release(s, app)
		return nil, nil
	}
	if c.skips(app) {
		return nil, nil
	}
	return app, nil
}

func (c *Controller) skips(app *api.Application) bool {
	return app.Skipped() || cluster.SkippedBy(c.store.Settings.Current(), app) != ""
}

func (c *Controller) scheduleNext(s *appState, r result, m *operation.Machine) {
	c.scheduler.SetDependencies(s.key, r.others)
	syncOwed := r.syncStatus != api.Synced && r.observed.app.Spec.AutoSync() != nil
	s.runsOnAnyCommit.Store(syncOwed || len(r.others) > 0)

	c.scheduler.AddAt(s.key, r.decision.WakeAt)
	if interval := c.pollInterval(); interval > 0 {
		c.scheduler.AddAt(s.key, time.Now().Add(wait.Jitter(interval, 0.2)))
	}
	unreachable := r.observed.subject != nil && r.observed.comparison == nil
	if r.outage || unreachable || render.IsTransient(r.observed.failure) {
		c.scheduler.AddWithBackoff(s.key)
	} else if m.State() == operation.Idle {
		c.scheduler.ResetBackoff(s.key)
	}
}

// pollInterval is how often everything is read again though no event asked for it. Zero means never.
func (c *Controller) pollInterval() time.Duration {
	return c.store.Settings.Current().Duration("timeout.reconciliation", 2*time.Minute)
}

// forget drops what is kept for an Application that is gone.
func (c *Controller) forget(ctx context.Context, s *appState, key string) {
	c.scheduler.Forget(key)
	if s == nil {
		return
	}
	c.mu.Lock()
	if c.store.Apps.Get(key) == nil {
		delete(c.states, key)
	}
	c.mu.Unlock()
	if s.cache.hooks != nil {
		releaseHooks(ctx, s.cache.hooks)
	}
	gone := &api.Application{}
	gone.Namespace, gone.Name, _ = strings.Cut(key, "/")
	c.inspector.Clusters.Forget(gone.InstanceName(c.store.Namespace))
	metrics.Forget(gone)
}
