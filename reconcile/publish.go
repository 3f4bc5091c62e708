package reconcile

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gitopsd/gitopsd/internal/api"
)

const (
	parallelStatusWrites = 4
	defaultHistoryLimit  = 10
)

// errReplaced stops a write to an Application that is no longer the one that the run read.
var errReplaced = errors.New("the Application was deleted and created again")

// errMoved stops a write to an Application whose new destination has given it to another replica.
var errMoved = errors.New("the Application is another replica's now")

// publish writes the run's result, if it differs from what is stored.
func (r *run) publish(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	now := metav1.Now().Rfc3339Copy()
	before, verdict := r.stored, r.verdict(now)
	draft := *before
	draft.Annotations, draft.Finalizers = maps.Clone(draft.Annotations), slices.Clone(draft.Finalizers)
	r.fill(&draft, verdict, now)
	turn := r.state.catchUp.Swap(false)

	switch {
	case r.refresh == "" && equal(before, &draft):
	case r.refresh == "" && !turn && onlyRevisionDiffers(before, draft):
		r.laggards.add(r.state.key, catchUpDelay)
	default:
		err := r.write(ctx, func(app *api.Application) {
			r.fill(app, verdict, now)
			app.Status.ReconciledAt = &now
			// If anyone has written since, it may have been to ask again.
			if r.refresh != "" && !r.overtaken {
				delete(app.Annotations, api.AnnotationRefresh)
			}
		})
		if err != nil {
			return ignoreGone(err)
		}
	}
	if r.state.unsaved = nil; r.again {
		r.apps.Add(r.state.key)
	}
	r.remember()
	r.announce(r.app, r.stored)
	return nil
}

// remember notes what the stored status describes.
func (r *run) remember() {
	// A spec that changed during the run has not been compared yet.
	if !r.target.of(r.stored) {
		r.state.shown.Store(nil)
		return
	}
	// Or the target would keep a second version of the Application in memory.
	target := *r.target
	target.app = r.stored
	r.state.target.CompareAndSwap(r.target, &target)

	now := shown{r.stored, target.result.Digest}
	if previous := r.state.shown.Swap(&now); previous == nil || *previous != now {
		r.wakeDependents(r.state.key)
	}
}

// equal tries the quick way first. JSON has the last word, since there an empty list is as good as none.
func equal(a, b *api.Application) bool { return reflect.DeepEqual(a, b) || api.SameJSON(a, b) }

func onlyRevisionDiffers(before *api.Application, draft api.Application) bool {
	draft.Status.Sync.Revision, draft.Status.Sync.Revisions = before.Status.Sync.Revision, before.Status.Sync.Revisions
	return draft.Status.Sync.Status == api.Synced && equal(before, &draft)
}

// fill puts the run's result into a version of the Application. What others own in it stays.
func (r *run) fill(app *api.Application, verdict api.ApplicationStatus, now metav1.Time) {
	verdict.Conditions, verdict.OperationState, verdict.History = app.Status.Conditions, app.Status.OperationState, app.Status.History
	before := app.Status
	app.Status = verdict
	app.Status.SetConditions(func(t string) bool { return !strings.HasPrefix(t, api.ImageConditionPrefix) }, r.conditions, now)
	r.fillOperation(app)
	fillHealthy(app, &before)
	if approval := api.AnnotationDeletionApproved; r.spendsApproval && app.Annotations[approval] == r.app.Annotations[approval] {
		delete(app.Annotations, approval)
	}
	if r.failure == nil && app.DeletionTimestamp == nil {
		r.fillFinalizers(app)
	}
}

// fillOperation records the operation, if this run has touched it.
func (r *run) fillOperation(app *api.Application) {
	stored := app.Status.OperationState
	if r.state.unsaved == nil || sameOperation(stored, r.op) && !stored.InProgress() {
		return
	}
	op := *r.op
	app.Status.OperationState = &op
	switch {
	case op.InProgress() && sameOperation(stored, r.op):
		if stored.Phase == api.PhaseTerminating {
			op.Phase = api.PhaseTerminating
		}
	case op.InProgress():
		// Clients look here to see that a sync is running, and Argo CD would go on from it.
		if app.Operation == nil {
			app.Operation = &op.Operation
		}
	default:
		// A request that differs came in meanwhile, and is next.
		if app.Operation != nil && answers(&op, app.Operation) {
			app.Operation = nil
		}
		if deployed(&op) {
			addHistory(app, &op)
		}
	}
}

func addHistory(app *api.Application, op *api.OperationState) {
	entry := api.HistoryEntry{
		SourceSet: op.SyncResult.SourceSet, Revision: op.SyncResult.Revision, Revisions: op.SyncResult.Revisions,
		DeployStartedAt: &op.StartedAt, DeployedAt: *op.FinishedAt, InitiatedBy: op.Operation.InitiatedBy,
	}
	if old := app.Status.History; len(old) > 0 {
		entry.ID = old[len(old)-1].ID + 1
	}
	limit := int64(defaultHistoryLimit)
	if app.Spec.RevisionHistoryLimit != nil {
		limit = *app.Spec.RevisionHistoryLimit
	}
	history := append(slices.Clone(app.Status.History), entry)
	surplus := int64(len(history)) - limit
	app.Status.History = slices.DeleteFunc(history, func(h api.HistoryEntry) bool {
		surplus--
		return surplus >= 0 && strconv.FormatInt(h.ID, 10) != app.Annotations[api.AnnotationPinned]
	})
}

// save writes the operation's progress in the middle of a run.
func (r *run) save(ctx context.Context) error {
	now := metav1.Now().Rfc3339Copy()
	verdict := r.verdict(now)
	err := r.write(ctx, func(app *api.Application) {
		// The objects are listed too, or after a crash nobody would know their kinds.
		app.Status.Resources = verdict.Resources
		r.fillOperation(app)
	})
	r.saved = r.saved || err == nil
	if err == nil && r.op.Phase != api.PhaseTerminating && r.stored.Status.OperationState.Phase == api.PhaseTerminating {
		return errTerminating
	}
	return err
}

// write changes the stored Application.
func (r *run) write(ctx context.Context, change func(*api.Application)) error {
	if err := r.statusWrites.Acquire(ctx, parallelStatusWrites); err != nil {
		return err
	}
	defer r.statusWrites.Release()
	written, err := r.store.Apps.Update(ctx, r.state.key, func(app *api.Application) error {
		if app.UID != r.app.UID {
			return errReplaced
		}
		if !r.Owns(app) {
			return errMoved
		}
		r.overtaken = r.overtaken || app.ResourceVersion != r.stored.ResourceVersion
		change(app)
		return nil
	})
	if err == nil {
		r.stored = written
	}
	return err
}

func ignoreGone(err error) error {
	if apierrors.IsNotFound(err) || errors.Is(err, errReplaced) || errors.Is(err, errMoved) {
		return nil
	}
	return err
}
