package reconcile

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/record"
	"github.com/gitopsd/gitopsd/internal/app/timeline"
)

const defaultHistoryLimit = 10

// fill puts the run's result into a version of the Application. What others own in it stays.
func (w *writer) fill(app *api.Application, observed *observation, status api.ApplicationStatus, conditions []api.Condition, now metav1.Time) {
	rec := record.Of(app)
	wasHealthy := app.Status.Health.Status == api.Healthy
	status.Conditions, status.OperationState, status.History = app.Status.Conditions, app.Status.OperationState, app.Status.History
	app.Status = status
	w.fillOperation(app)
	app.Status.SetConditions(ownCondition, conditions, now)
	rec.Sync = w.machine.Record
	if cut := w.truncateStatus(app); cut != "" {
		rec.Rendering = nil // It completes a list of objects that is whole.
		app.Status.Conditions = status.Conditions
		conditions = append(slices.Clip(conditions), api.Condition{Type: api.StatusCutWarning, Message: cut})
		app.Status.SetConditions(ownCondition, conditions, now)
	}

	// The timeline ends only along with another change of the status, so that it never causes a write of its own.
	if status.Health.Status == api.Healthy && (!wasHealthy || w.operated) {
		rec.Operation.Timeline = timeline.WithHealthy(app.Status.OperationState, rec.Operation.Timeline, time.Now())
	}
	rec.Store(app)

	const confirmation = api.AnnotationDeletionApproved
	if w.spendConfirmation && app.Annotations[confirmation] == w.found.Annotations[confirmation] {
		delete(app.Annotations, confirmation)
	}
	if observed.failure == nil && app.DeletionTimestamp == nil {
		fillFinalizers(app, observed.comparison.Desired)
	}
}

// ownCondition reports whether a condition of this type is the reconciler's.
func ownCondition(conditionType string) bool {
	return !api.IsImageCondition(conditionType)
}

func (w *writer) truncateStatus(app *api.Application) (cut string) {
	if !mayNotFit(app, len(w.controller.store.Apps.JSON(w.state.key))) {
		return ""
	}
	return truncateStatus(app)
}

// fillOperation records the operation, if this run has touched it.
func (w *writer) fillOperation(app *api.Application) {
	stored := app.Status.OperationState
	same := stored.ID() == w.machine.Status.ID()
	if !w.operated || same && !stored.InProgress() {
		return
	}
	op := *w.machine.Status
	app.Status.OperationState = &op
	switch {
	case op.InProgress() && same:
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
		if app.Operation != nil && w.machine.WasBegunFor(app.Operation) {
			app.Operation = nil
		}
		if op.Deployed() {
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
	history := append(slices.Clone(app.Status.History), entry)
	surplus := int64(len(history)) - historyLimit(app)
	app.Status.History = slices.DeleteFunc(history, func(h api.HistoryEntry) bool {
		surplus--
		return surplus >= 0 && !app.PinnedTo(h.ID)
	})
}

func historyLimit(app *api.Application) int64 {
	if limit := app.Spec.RevisionHistoryLimit; limit != nil {
		return *limit
	}
	return defaultHistoryLimit
}
