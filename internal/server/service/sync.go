package service

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/rpc"
	"github.com/gitopsd/gitopsd/internal/api/syncoptions"
	"github.com/gitopsd/gitopsd/internal/app/project"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
	"github.com/gitopsd/gitopsd/internal/kube"
	"github.com/gitopsd/gitopsd/internal/server/rbac"
)

// Sync starts a sync to what the sources hold at this moment.
func (s Operations) Sync(ctx context.Context, r rpc.SyncRequest) (*api.Application, error) {
	subject, err := s.subject(ctx, r.AppRef, rbac.Sync)
	if err != nil {
		return nil, err
	}
	app := subject.App
	operation, err := requestedOperation(app, r)
	if err != nil {
		return nil, err
	}
	if syncoptions.Options(operation.Sync.SyncOptions).On(syncoptions.Replace) &&
		subject.Settings.Param("server.sync.replace.allowed") == "false" {
		return nil, Errorf(FailedPrecondition, "a sync with Replace=true is turned off by server.sync.replace.allowed")
	}
	target, err := subject.Target()
	if err != nil {
		return nil, err
	}
	version, err := withRevisions(target, r.RevisionChoice)
	if err := cmp.Or(err, maySync(subject), s.checkOverride(ctx, subject, r, target, version)); err != nil {
		return nil, err
	}
	what := "locally"
	if len(r.Manifests) == 0 {
		revisions, err := resolveRevisions(ctx, subject, version)
		if err != nil {
			return nil, err
		}
		operation.Sync.Revision, operation.Sync.Revisions = version.Record(revisions)
		what = "to " + strings.Join(revisions, ", ")
		version.Revisions = revisions
	}
	if r.Reviewed != "" {
		preview, err := s.previewSync(ctx, subject, version)
		if err != nil {
			return nil, err
		}
		if err := checkReviewed(r.Reviewed, preview.Reviewed); err != nil {
			return nil, err
		}
	}
	if err := checkPartial(app, operation.Sync); err != nil {
		return nil, err
	}
	if len(r.Resources) > 0 {
		what = "of some resources " + what
	}
	if _, pinned := app.Annotations[api.AnnotationPinned]; pinned {
		operation.Sync.SourceSet = target.SourceSet
	}
	return s.start(ctx, app, operation, "sync "+what, r.Reviewed)
}

// requestedOperation returns the operation that a request asks for, without its revisions.
func requestedOperation(app *api.Application, r rpc.SyncRequest) (*api.Operation, error) {
	if slices.ContainsFunc(r.Infos, func(entry api.NameValue) bool { return entry.Name == api.InfoID }) {
		return nil, Errorf(InvalidArgument, "the info entry %q is the controller's own; choose another name", api.InfoID)
	}
	policy := app.Spec.Policy()
	options := policy.SyncOptions
	if r.SyncOptions != nil {
		options = keepConfirmation(policy.SyncOptions, r.SyncOptions.Items)
	}
	return &api.Operation{
		Info: r.Infos, Retry: *cmp.Or(r.RetryStrategy, policy.Retry, &api.Retry{}),
		Sync: &api.SyncOperation{
			Prune: r.Prune, DryRun: r.DryRun, SyncStrategy: r.Strategy, SyncOptions: options,
			Resources: r.Resources, Manifests: r.Manifests,
		},
	}, nil
}

// keepConfirmation lets no request lift the Application's Prune=confirm: confirming needs more than the right to sync.
func keepConfirmation(own, requested syncoptions.Options) []string {
	if !own.Confirm(syncoptions.Prune) || requested.Off(syncoptions.Prune) {
		return requested
	}
	others := slices.DeleteFunc(slices.Clone(requested), func(option string) bool {
		name, _, _ := strings.Cut(option, "=")
		return strings.EqualFold(strings.TrimSpace(name), "Prune")
	})
	return append(others, "Prune=confirm")
}

// withRevisions returns the version with the chosen revisions.
func withRevisions(version resolve.Version, c rpc.RevisionChoice) (resolve.Version, error) {
	count := len(version.AllSources())
	revisions := make([]string, count)
	copy(revisions, version.Revisions)
	switch {
	case c.Revision != "" && count != 1:
		return version, Errorf(InvalidArgument, "the Application has %d sources: give revisions and their source positions",
			count)
	case c.Revision != "":
		revisions[0] = c.Revision
	case len(c.Revisions) != len(c.SourcePositions):
		return version, Errorf(InvalidArgument, "give one source position for each revision")
	case len(c.Revisions) == 0:
		return version, nil
	}
	for i, position := range c.SourcePositions[:min(len(c.SourcePositions), len(c.Revisions))] {
		if position < 1 || position > int64(count) {
			return version, Errorf(InvalidArgument, "the source position %d is not between 1 and %d", position, count)
		}
		revisions[position-1] = c.Revisions[i]
	}
	version.Revisions = revisions
	return version, nil
}

// checkOverride guards syncs to something other than what the spec asks for.
func (s Operations) checkOverride(
	ctx context.Context, subject *resolve.Subject, r rpc.SyncRequest, target, version resolve.Version,
) error {
	app, other := subject.App, ""
	shown := app.Status.Sync.AllRevisions()
	for i, revision := range version.Revisions {
		is := func(list []string) bool { return i < len(list) && list[i] == revision }
		if revision != "" && revision != cmp.Or(version.AllSources()[i].TargetRevision, "HEAD") && !is(target.Revisions) &&
			!is(shown) {
			other = revision
		}
	}
	local := len(r.Manifests) > 0
	if local || (other != "" && subject.Settings.Bool("application.sync.requireOverridePrivilegeForRevisionSync", false)) {
		if err := s.require(ctx, rbac.Applications, rbac.Override, s.appObject(app)); err != nil {
			return err
		}
	}
	switch {
	case app.Spec.AutoSync() == nil || r.DryRun:
		return nil
	case local:
		return Errorf(FailedPrecondition, "cannot use local sync when Automatic Sync Policy is enabled unless for dry run")
	// An approval names the revision that was reviewed, which may no longer be the newest.
	case other == "" || app.Status.Condition(api.ApprovalRequired) != nil:
		return nil
	case r.Reviewed != "":
		return errReviewAgain
	}
	return Errorf(FailedPrecondition, "cannot sync to %s: auto-sync would go back to the target revision", other)
}

// resolveRevisions fetches, and returns the exact revision of each source.
func resolveRevisions(ctx context.Context, subject *resolve.Subject, version resolve.Version) ([]string, error) {
	c, err := subject.Connect(ctx)
	if err == nil {
		err = subject.Refresh(ctx, version)
	}
	if err == nil {
		// The sync finds this rendering in the cache, and reports it if it failed.
		rendering, failure := subject.Render(ctx, c, version, false)
		if failure == nil || (len(rendering.Revisions) > 0 && !slices.Contains(rendering.Revisions, "")) {
			return rendering.Revisions, nil
		}
		err = failure
	}
	return nil, Errorf(FailedPrecondition, "cannot sync: %v", err)
}

func maySync(subject *resolve.Subject) error {
	if subject.App.DeletionTimestamp != nil {
		return Errorf(FailedPrecondition, "application is deleting")
	}
	// A malformed window comes with a verdict that names it.
	if verdict, _ := project.Windows(subject.Project, subject.App, subject.Place(), time.Now()); !verdict.Manual {
		return Errorf(PermissionDenied, "cannot sync: blocked by sync window: %s", verdict.Reason)
	}
	return nil
}

// start sets the operation. It may take the place of an automatic one that has not begun.
func (s Operations) start(
	ctx context.Context, checked *api.Application, operation *api.Operation, what, reviewed string,
) (*api.Application, error) {
	operation.InitiatedBy.Username = userName(ctx)
	app, err := s.changeApp(ctx, checked, func(app *api.Application) error {
		if app.Operation != nil && (!app.Operation.InitiatedBy.Automated || app.Status.OperationState.InProgress()) {
			return errBusy
		}
		if reviewed != "" && syncBasis(app) != syncBasis(checked) {
			return errReviewAgain
		}
		if !api.SameJSON(app.Spec.SourceSet(), checked.Spec.SourceSet()) {
			return errChanged
		}
		// A script that polls the phase must not take the last operation's for this one's.
		app.Operation, app.Status.OperationState = operation, nil
		return nil
	})
	if err != nil {
		return nil, err
	}
	if operation.Sync.DryRun {
		what += " as a dry run"
	}
	s.audit(ctx, kube.Applications, app, reasonOperation, "initiated %s", what)
	return app, nil
}

// Terminate stops the running sync, or withdraws one that has not begun.
func (s Operations) Terminate(ctx context.Context, r rpc.ReviewedRef) (rpc.Empty, error) {
	app, err := s.app(ctx, r.AppRef, rbac.Sync)
	if err != nil {
		return rpc.Empty{}, err
	}
	_, err = s.changeApp(ctx, app, func(app *api.Application) error {
		if err := checkReviewed(r.Reviewed, terminationOf(app).Reviewed); err != nil {
			return err
		}
		switch now := metav1.Now(); {
		case app.Status.OperationState.InProgress():
			app.Status.OperationState.Phase = api.PhaseTerminating
		case app.Operation != nil:
			app.Operation, app.Status.OperationState = nil, &api.OperationState{
				Operation: *app.Operation, Phase: api.PhaseFailed, Message: "Operation terminated", StartedAt: now,
				FinishedAt: &now,
			}
		default:
			return Errorf(InvalidArgument, "unable to terminate operation: no operation is in progress")
		}
		return nil
	})
	if err == nil {
		s.audit(ctx, kube.Applications, app, reasonUpdated, "terminated running operation")
	}
	return rpc.Empty{}, err
}
