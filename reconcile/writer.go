package reconcile

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/record"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
	"github.com/gitopsd/gitopsd/reconcile/internal/operation"
)

const (
	parallelStatusWrites = 4
	// messageInterval is how often a status is written in which only a message differs, as one does for each pod of a rollout.
	messageInterval = time.Second
)

var (
	// errReplaced stops a write to an Application that is no longer the one that the run read.
	errReplaced = errors.New("the Application was deleted and created again")
	// errMoved stops a write to an Application whose new destination has given it to another replica.
	errMoved = errors.New("the Application is another replica's now")
)

// writer makes all of one run's writes to the Application.
type writer struct {
	controller *Controller
	state      *appState
	// found is the Application as the run found it, and stored as it last wrote it. Both are shared, and never changed.
	found, stored *api.Application
	machine       *operation.Machine
	// cause is the last event on the way to this run's events.
	cause string
	// revisionOnlyTurn lets a status be written in which only the revision is new.
	revisionOnlyTurn bool

	// operated says that the machine's operation is newer than the stored one.
	operated bool
	// spendConfirmation has the deletion-approved annotation removed.
	spendConfirmation bool
	// writtenByOthers says that someone else has written to the Application during the run.
	writtenByOthers bool
}

func (c *Controller) newWriter(s *appState, app *api.Application, revisionOnlyTurn bool) *writer {
	w := &writer{controller: c, state: s, found: app, stored: app, revisionOnlyTurn: revisionOnlyTurn}
	w.machine, w.operated = s.loadMachine(app)
	if cause := s.cause.Swap(nil); cause != nil {
		w.cause = *cause
	}
	return w
}

// request returns the operation that someone has asked for and that has not begun, or nil.
func (w *writer) request() *api.Operation {
	if w.operated || w.machine.State() != operation.Idle {
		return nil
	}
	return w.found.Operation
}

// keepUnsaved leaves an operation that could not be written to the next run.
func (w *writer) keepUnsaved() {
	if w.operated {
		w.state.cache.unsaved = &unsavedOperation{machine: w.machine, stored: w.stored}
	}
}

// publish writes the run's result, if it differs from what is stored.
func (w *writer) publish(ctx context.Context, r result) error {
	now := metav1.Now().Rfc3339Copy()
	status := statusOf(r, w.controller.store.Namespace, now)
	w.machine.Record.Holds = redacted(r.decision.Holds)
	w.machine.Record.HeldDeletions = r.decision.HeldDeletions
	conditions := conditionsOf(r, w.machine.Record.Holds)
	fill := func(app *api.Application) { w.fill(app, r.observed, status, conditions, now) }

	// These two describe the stored status, and so change only with it.
	rec := &w.machine.Record
	reconciledAt, rendering := rec.ReconciledAt, rec.Rendering
	written := false
	defer func() {
		if !written {
			rec.ReconciledAt, rec.Rendering = reconciledAt, rendering
		}
	}()
	// That an earlier release recorded none is no reason to write.
	if rendering != nil {
		rec.Rendering = r.observed.summary()
	}

	refresh := w.found.Annotations[api.AnnotationRefresh] != ""
	change := fullChange
	if !refresh {
		change = w.changeBy(fill)
	}
	switch {
	case change == revisionOnlyChange && !w.revisionOnlyTurn:
		w.controller.scheduler.AddAtLowRate(w.state.key, revisionOnlyDelay)
	case change == messageOnlyChange && time.Since(w.state.cache.lastWrite) < messageInterval:
		w.controller.scheduler.AddAt(w.state.key, w.state.cache.lastWrite.Add(messageInterval))
	case change != noChange:
		w.state.cache.lastWrite = time.Now()
		rec.ReconciledAt, rec.Rendering = now.UTC(), r.observed.summary()
		err := w.write(ctx, func(app *api.Application) {
			fill(app)
			app.Status.ReconciledAt = &now
			// If anyone has written since, it may have been to ask again.
			if refresh && !w.writtenByOthers {
				delete(app.Annotations, api.AnnotationRefresh)
			}
		})
		if err != nil {
			return err
		}
		written = true
	}
	w.operated = false
	w.notePublished(r.observed)
	w.controller.announce(w.found, w.stored, w.cause)
	return nil
}

type change int

const (
	noChange change = iota
	messageOnlyChange
	revisionOnlyChange
	fullChange
)

// changeBy tells how much an edit would change the stored Application.
func (w *writer) changeBy(edit func(*api.Application)) change {
	before, draft := *w.stored, *w.stored
	before.Annotations = maps.Clone(before.Annotations)
	draft.Annotations, draft.Finalizers = maps.Clone(draft.Annotations), slices.Clone(draft.Finalizers)
	// A record of format 1 is no reason to write by itself.
	if !metav1.HasAnnotation(before.ObjectMeta, api.AnnotationRecord) {
		record.Of(&before).Store(&before)
	}
	edit(&draft)
	// The usual change is told apart at once, since each comparison below may encode the Application twice.
	old, status := &before.Status, &draft.Status
	if old.OperationState.ID() != status.OperationState.ID() || old.Health.Status != status.Health.Status {
		return fullChange
	}
	kind := messageOnlyChange
	if status.Sync.Status == api.Synced && !slices.Equal(old.Sync.AllRevisions(), status.Sync.AllRevisions()) {
		kind = revisionOnlyChange
		status.Sync.Revision, status.Sync.Revisions = old.Sync.Revision, old.Sync.Revisions
	} else {
		if equal(&before, &draft) {
			return noChange
		}
		status.Resources = withMessagesOf(old.Resources, status.Resources)
	}
	if equal(&before, &draft) {
		return kind
	}
	return fullChange
}

// withMessagesOf returns the resources with the health messages that they had before.
func withMessagesOf(old, resources []api.ResourceStatus) []api.ResourceStatus {
	resources = slices.Clone(resources)
	for i, res := range resources[:min(len(old), len(resources))] {
		if res.Health != nil && old[i].Health != nil && res.Health.Status == old[i].Health.Status {
			resources[i].Health = old[i].Health
		}
	}
	return resources
}

// equal tries the quick way first. JSON has the last word, since there an empty list is as good as none.
func equal(a, b *api.Application) bool { return reflect.DeepEqual(a, b) || api.SameJSON(a, b) }

// notePublished tells others what the stored status describes.
func (w *writer) notePublished(observed *observation) {
	// A spec that changed during the run has not been compared yet.
	if !resolve.SameTarget(w.found, w.stored) {
		w.state.lastPublished.Store(nil)
		return
	}
	previous := w.state.lastPublished.Swap(&published{app: w.stored, rendering: observed.rendering})
	if previous == nil || previous.app != w.stored || previous.rendering.Digest != observed.rendering.Digest {
		w.controller.scheduler.Changed(w.state.key)
	}
}

// save writes the operation's progress and the record in the middle of a run.
func (w *writer) save(ctx context.Context, observed *observation) error {
	resources := resourcesOf(observed)
	err := w.write(ctx, func(app *api.Application) {
		w.storeRecord(app)
		// The objects are listed too, or after a crash nobody would know their kinds.
		app.Status.Resources = resources
		w.fillOperation(app)
		w.truncateStatus(app)
	})
	if err == nil && w.machine.State() == operation.Running && w.stored.Status.OperationState.Phase == api.PhaseTerminating {
		return operation.ErrStopped
	}
	return err
}

func (w *writer) storeRecord(app *api.Application) {
	rec := record.Of(app)
	rec.Sync = w.machine.Record
	rec.Store(app)
}

// write changes the stored Application.
func (w *writer) write(ctx context.Context, edit func(*api.Application)) error {
	c := w.controller
	if err := c.statusWrites.Acquire(ctx, parallelStatusWrites); err != nil {
		return err
	}
	defer c.statusWrites.Release()
	written, err := c.store.Apps.Update(ctx, w.state.key, func(app *api.Application) error {
		if app.UID != w.found.UID {
			return errReplaced
		}
		if !c.Owns(app) {
			return errMoved
		}
		w.writtenByOthers = w.writtenByOthers || app.ResourceVersion != w.stored.ResourceVersion
		edit(app)
		return nil
	})
	if err == nil {
		w.stored = written
	}
	return err
}

func isGone(err error) bool {
	return apierrors.IsNotFound(err) || errors.Is(err, errReplaced) || errors.Is(err, errMoved)
}

func ignoreGone(err error) error {
	if isGone(err) {
		return nil
	}
	return err
}
