package service

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/rpc"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
	"github.com/gitopsd/gitopsd/internal/kube"
	"github.com/gitopsd/gitopsd/internal/server/rbac"
)

// Rollback syncs to an entry of the history, and leaves the spec as it is.
func (s Operations) Rollback(ctx context.Context, r rpc.RollbackRequest) (*api.Application, error) {
	subject, err := s.subject(ctx, r.AppRef, rbac.Sync)
	if err != nil {
		return nil, err
	}
	app := subject.App
	if app.Spec.AutoSync() != nil {
		return nil, Errorf(FailedPrecondition,
			"rollback cannot be initiated when auto-sync is enabled; `gitopsd app rollback` pins the Application instead")
	}
	entry, _, err := s.checkRollback(ctx, subject, r)
	if err != nil {
		return nil, err
	}
	what := "rollback to " + strings.Join(entry.AllRevisions(), ", ")
	return s.start(ctx, app, rollbackTo(entry, app, r), what, r.Reviewed)
}

func rollbackTo(entry *api.HistoryEntry, app *api.Application, r rpc.RollbackRequest) *api.Operation {
	return &api.Operation{Sync: &api.SyncOperation{
		SourceSet: entry.SourceSet, Revision: entry.Revision, Revisions: entry.Revisions, DryRun: r.DryRun, Prune: r.Prune,
		SyncOptions: app.Spec.Policy().SyncOptions, SyncStrategy: &api.SyncStrategy{Apply: &api.StrategyOptions{}},
	}}
}

func historyEntry(app *api.Application, id int64) (*api.HistoryEntry, error) {
	at := slices.IndexFunc(app.Status.History, func(entry api.HistoryEntry) bool { return entry.ID == id })
	if at < 0 {
		return nil, Errorf(InvalidArgument, "application %s does not have deployment with id %d", app.Name, id)
	}
	return &app.Status.History[at], nil
}

// RollbackPins reports whether Restore would pin the Application, since auto-sync would undo a plain rollback.
func RollbackPins(app *api.Application) bool {
	return app.Spec.AutoSync() != nil || metav1.HasAnnotation(app.ObjectMeta, api.AnnotationPinned)
}

// Restore is RollbackApp that also works under auto-sync: it then pins the
// Application to the entry, which needs the right to update it as well.
func (s Operations) Restore(ctx context.Context, r rpc.RollbackRequest) (*api.Application, error) {
	subject, err := s.subject(ctx, r.AppRef, rbac.Sync)
	if err != nil {
		return nil, err
	}
	app := subject.App
	if !RollbackPins(app) {
		return s.Rollback(ctx, r)
	}
	if err := s.require(ctx, rbac.Applications, rbac.Update, s.appObject(app)); err != nil {
		return nil, err
	}
	entry, _, err := s.checkRollback(ctx, subject, r)
	if err != nil {
		return nil, err
	}
	// The sync is asked for, and not left to auto-sync, so that no gate holds it.
	operation := rollbackTo(entry, app, r)
	operation.InitiatedBy.Username = userName(ctx)
	operation.Sync.Prune = r.Prune || app.Spec.AutoPrunes()
	what := "rollback to " + strings.Join(entry.AllRevisions(), ", ")
	if r.DryRun {
		return s.start(ctx, app, operation, what, r.Reviewed)
	}
	app, err = s.changeApp(ctx, app, func(app *api.Application) error {
		if r.Reviewed != "" && syncBasis(app) != syncBasis(subject.App) {
			return errReviewAgain
		}
		return pin(app, r.ID, operation)
	})
	if err != nil {
		return nil, err
	}
	s.audit(ctx, kube.Applications, app, reasonOperation, "initiated %s, and pinned the application to history entry %d",
		what, r.ID)
	return app, nil
}

// pin stops an automatic sync that is running, since that is often the very deployment to be undone.
func pin(app *api.Application, id int64, operation *api.Operation) error {
	if _, err := historyEntry(app, id); err != nil {
		return err
	}
	switch {
	case app.Operation != nil && !app.Operation.InitiatedBy.Automated:
		return errBusy
	case app.Status.OperationState.InProgress():
		app.Status.OperationState.Phase = api.PhaseTerminating
	default:
		app.Status.OperationState = nil
	}
	metav1.SetMetaDataAnnotation(&app.ObjectMeta, api.AnnotationPinned, strconv.FormatInt(id, 10))
	app.Operation = operation
	return nil
}

// PreviewRollback returns what Restore would do, or why Restore would refuse.
func (s Operations) PreviewRollback(ctx context.Context, r rpc.RollbackRequest) (*SyncPreview, error) {
	subject, err := s.subject(ctx, r.AppRef, rbac.Sync)
	if err != nil {
		return nil, err
	}
	if RollbackPins(subject.App) {
		if err := s.require(ctx, rbac.Applications, rbac.Update, s.appObject(subject.App)); err != nil {
			return nil, err
		}
	}
	_, preview, err := s.checkRollback(ctx, subject, r)
	return preview, err
}

// checkRollback refuses a rollback that cannot be rendered, so that nothing is pinned to what never becomes live.
func (s Operations) checkRollback(
	ctx context.Context, subject *resolve.Subject, r rpc.RollbackRequest,
) (*api.HistoryEntry, *SyncPreview, error) {
	entry, err := historyEntry(subject.App, r.ID)
	if err := cmp.Or(err, maySync(subject)); err != nil {
		return nil, nil, err
	}
	version := resolve.VersionOf(entry)
	if err := subject.Refresh(ctx, version); err != nil {
		return nil, nil, Errorf(FailedPrecondition, "cannot roll back: %v", err)
	}
	preview, err := s.previewSync(ctx, subject, version)
	if err != nil {
		return nil, nil, Errorf(FailedPrecondition, "cannot roll back: %v", err)
	}
	preview.Hooks = nil // A rollback only applies.
	return entry, preview, checkReviewed(r.Reviewed, preview.Reviewed)
}
