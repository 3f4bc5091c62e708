package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/api/rpc"
	"github.com/gitopsd/gitopsd/internal/app/compare"
	"github.com/gitopsd/gitopsd/internal/app/decision"
	"github.com/gitopsd/gitopsd/internal/app/deletion"
	"github.com/gitopsd/gitopsd/internal/app/explain"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
	"github.com/gitopsd/gitopsd/internal/server/rbac"
)

// SyncPreview is what a sync or a rollback would do.
type SyncPreview struct {
	Revisions []string `json:"revisions"`
	// Changes are the objects that would be created, changed or, with pruning, deleted.
	Changes []ResourceDiff `json:"changes,omitempty"`
	Hooks   []Hook         `json:"hooks,omitempty"`
	// Prunes counts the deletions among the changes. Guards may still hold them.
	Prunes int `json:"prunes,omitempty"`
	// PrunedAnyway says that auto-sync would make those deletions after a sync without pruning.
	PrunedAnyway bool `json:"prunedAnyway,omitempty"`
	// Reviewed, sent with the request and these revisions, has it refused if the preview is out of date.
	Reviewed string `json:"reviewed"`
}

// Hook is a hook that would run.
type Hook struct {
	explain.Object
	Phases []api.SyncPhase `json:"phases"`
	// Manifest is JSON, in which a Secret's values are masked.
	Manifest string `json:"manifest"`
}

// PreviewSync returns what a sync to the target would do.
func (s Operations) PreviewSync(ctx context.Context, ref rpc.AppRef) (*SyncPreview, error) {
	subject, err := s.subject(ctx, ref, rbac.Get)
	if err != nil {
		return nil, err
	}
	version, err := subject.Target()
	if err != nil {
		return nil, err
	}
	return s.previewSync(ctx, subject, version)
}

func (s Operations) previewSync(
	ctx context.Context, subject *resolve.Subject, version resolve.Version,
) (*SyncPreview, error) {
	app := subject.App
	scope, plan, err := s.planPrune(ctx, subject, version)
	if err != nil {
		return nil, err
	}
	preview := &SyncPreview{Revisions: scope.Target.Revisions}
	var pruned []object.Key
	var differences []string
	for _, r := range scope.Comparison.Resources {
		if plan.Deletes(r.Key) {
			pruned = append(pruned, r.Key)
		} else if r.Target == nil || r.Traits.Hook || r.Status != api.OutOfSync {
			continue
		}
		found, err := statesOf(ctx, scope.Comparison, r)
		if err != nil {
			return nil, fmt.Errorf("comparing %s: %w", r.Key, err)
		}
		preview.Changes = append(preview.Changes, s.Diffs().resourceDiff(found, r.Key, true))
		differences = append(differences, fmt.Sprint(r.Key, r.Live == nil, r.Changes))
	}
	slices.Sort(differences)
	deployed := decision.Version{SourceSet: version.SourceSet, Revisions: preview.Revisions}
	preview.Prunes = len(pruned)
	preview.PrunedAnyway = decision.PrunesAfterSync(app, deployed, pruned)
	preview.Reviewed = stateDigest(app, deployed, scope.Target.Extras, differences, syncBasis(app))
	preview.Hooks, err = s.hooksOf(scope.Comparison.Desired, api.PreSync, api.Sync, api.PostSync, api.SyncFail)
	return preview, err
}

// syncBasis is the part of an Application that decides what a sync replaces, and what follows the sync.
func syncBasis(app *api.Application) string {
	last, _ := decision.Facts{App: app, Operation: app.Status.OperationState}.LastFullSync()
	return stateDigest(app, last, app.Spec.SyncPolicy, app.Annotations[api.AnnotationPinned])
}

func (s Operations) planPrune(
	ctx context.Context, subject *resolve.Subject, version resolve.Version,
) (deletion.Scope, *deletion.Plan, error) {
	rendering, comparison, err := subject.Look(ctx, version)
	if err != nil {
		return deletion.Scope{}, nil, err
	}
	scope := deletion.Scope{Subject: subject, Comparison: comparison, Target: rendering}
	plan, err := s.config.Deletions.Prune(ctx, scope)
	return scope, plan, err
}

// hooksOf returns the hooks that run in any of the phases.
func (s Operations) hooksOf(desired *compare.Desired, phases ...api.SyncPhase) ([]Hook, error) {
	var hooks []Hook
	for _, target := range desired.Targets {
		runsIn := slices.DeleteFunc(slices.Clone(phases), func(phase api.SyncPhase) bool {
			return !slices.Contains(target.Traits.Phases, phase)
		})
		if !target.Traits.Hook || len(runsIn) == 0 {
			continue
		}
		manifest, err := s.maskedJSON(target.JSON)
		if err != nil {
			return nil, err
		}
		hook := Hook{Object: explain.Object(target.Key), Phases: runsIn, Manifest: manifest}
		hook.Name = cmp.Or(hook.Name, target.GenerateName)
		hooks = append(hooks, hook)
	}
	return hooks, nil
}

// checkPartial refuses a sync of some resources that self-heal would undo, since it approves nothing.
func checkPartial(app *api.Application, sync *api.SyncOperation) error {
	automation := app.Spec.AutoSync()
	if len(sync.Resources) == 0 || sync.DryRun || automation == nil || !automation.SelfHeal ||
		app.Status.Condition(api.ApprovalRequired) == nil {
		return nil
	}
	approved, found := decision.Facts{App: app, Operation: app.Status.OperationState}.LastFullSync()
	if !found || approved.Equal(decision.Version{SourceSet: app.Spec.SourceSet(), Revisions: sync.AllRevisions()}) {
		return nil
	}
	return Errorf(FailedPrecondition,
		"a change waits for approval, and self-heal would undo a sync of only some resources; sync all of them")
}

// TerminationPreview is the operation that Terminate would stop.
type TerminationPreview struct {
	// Operation is nil if none is running or asked for.
	Operation *api.Operation `json:"operation,omitempty"`
	Revisions []string       `json:"revisions,omitempty"`
	// Reviewed, sent with the request, has it refused if another operation has taken this one's place.
	Reviewed string `json:"reviewed"`
}

// PreviewTermination returns the operation that Terminate would stop.
func (s Operations) PreviewTermination(ctx context.Context, ref rpc.AppRef) (TerminationPreview, error) {
	app, err := s.app(ctx, ref, rbac.Get)
	if err != nil {
		return TerminationPreview{}, err
	}
	return terminationOf(app), nil
}

func terminationOf(app *api.Application) TerminationPreview {
	state := app.Status.OperationState
	if !state.InProgress() {
		return TerminationPreview{Operation: app.Operation, Reviewed: stateDigest(app, app.Operation)}
	}
	return TerminationPreview{
		Operation: &state.Operation, Revisions: cmp.Or(state.SyncResult, &api.SyncResult{}).AllRevisions(),
		Reviewed: stateDigest(app, state.ID()),
	}
}
