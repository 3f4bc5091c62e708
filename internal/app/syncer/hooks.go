package syncer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/api/record"
	"github.com/gitopsd/gitopsd/internal/api/syncoptions"
	"github.com/gitopsd/gitopsd/internal/app/compare"
	"github.com/gitopsd/gitopsd/internal/app/fielddiff"
	"github.com/gitopsd/gitopsd/internal/kube"
	"github.com/gitopsd/gitopsd/internal/kube/cluster"
)

// runKinds do their work once, and may delete themselves afterwards.
var runKinds = []string{"Job", "Pod", "Workflow"}

// keptRun replaces the run of a hook that succeeded in a sync that did not. Such a hook stays until a sync succeeds.
const keptRun = "kept"

func (a *Attempt) hookRun(phase api.SyncPhase) string { return a.ID + "/" + string(phase) }

// markHook makes a hook recognisable after a crash, and keeps it until its result has been read.
func (a *Attempt) markHook(t task, manifest *unstructured.Unstructured) {
	if manifest.GetName() == "" {
		manifest.SetName(t.Key.Name)
		// The tracking mark holds the name. Marking has succeeded once for this Application, so it cannot fail.
		_ = a.comparison.Cluster.Marker.Mark(manifest, a.comparison.App, a.comparison.Spec.Destination.Namespace)
	}
	object.SetAnnotation(manifest, api.AnnotationHookRun, a.hookRun(t.Phase))
	if slices.Contains(runKinds, t.Key.Kind) {
		manifest.SetFinalizers(append(manifest.GetFinalizers(), api.FinalizerHook))
	}
}

func (a *Attempt) startHook(ctx context.Context, t task) report {
	if t.live == nil {
		return a.createHook(ctx, t)
	}
	// Deleting a Namespace or CRD to make it anew would take everything in it along.
	deletable := t.Key.GroupKind() != object.Namespace && t.Key.GroupKind() != object.CRD
	replaces := deletable && (t.object.Traits.Deletes(syncoptions.BeforeHookCreation) || t.live.HookRun == keptRun)
	switch {
	case t.live.HookRun == a.hookRun(t.Phase):
		return report{result: t.result(api.ResultSynced, api.PhaseRunning, t.did("created"))}
	case !replaces && !t.live.Live.Deleting:
		obj, err := a.write(ctx, t, t.live.Live, false)
		return t.written(obj, "configured", err)
	}
	if err := a.removeHook(ctx, t.live); err != nil {
		return t.failedWith(err)
	}
	return a.createHook(ctx, t)
}

func (a *Attempt) createHook(ctx context.Context, t task) report {
	r := a.create(ctx, t, "created")
	if r.result == nil {
		// If it was the cache that lagged, this brings the news that wakes the sync.
		_, _ = a.comparison.Cluster.Fetch(ctx, cluster.Ref{Resource: t.object.Target.Resource, Key: t.Key})
	}
	return r
}

func (a *Attempt) reviewHook(t task, result *api.ResourceResult) string {
	if t.live == nil || endByHealth(result, t.live.Health) {
		return ""
	}
	if t.live.Live.Deleting {
		failResult(result, deletedEarly)
		return ""
	}
	return "the hook " + t.Key.String() + " to end"
}

const deletedEarly = "it was deleted before it had ended"

func failResult(result *api.ResourceResult, message string) {
	result.HookPhase = api.PhaseFailed
	result.Message = message
}

// failLostHooks fails the running hooks that no longer exist.
func (a *Attempt) failLostHooks() {
	for i, result := range a.Result.Resources {
		if r := a.comparison.Resource(result.Key()); result.IsRunningHook() && (r == nil || r.Live == nil) {
			failResult(&a.Result.Resources[i], deletedEarly)
		}
	}
}

// runningHooks returns the hooks that have started and not ended, as far as the cluster shows.
func (a *Attempt) runningHooks() []object.Key {
	var running []object.Key
	for i, result := range a.Result.Resources {
		r := a.comparison.Resource(result.Key())
		if !result.IsRunningHook() || r == nil || r.Live == nil {
			continue
		}
		if ended := endByHealth(&a.Result.Resources[i], r.Health); !ended && !r.Live.Deleting {
			running = append(running, r.Key)
		}
	}
	// A crash may have come between a hook's creation and its record.
	for _, r := range a.comparison.Resources {
		atWork := a.owns(r) && !r.Live.Deleting && phaseOf(r.Health) == api.PhaseRunning
		if atWork && !a.hasHookResult(r.Key) {
			running = append(running, r.Key)
		}
	}
	return running
}

func (a *Attempt) hasHookResult(key object.Key) bool {
	return slices.ContainsFunc(a.Result.Resources, func(r api.ResourceResult) bool {
		return r.HookType != "" && r.Key() == key
	})
}

// Busy reports whether a hook is at work, which must be let finish.
func (a *Attempt) Busy(ctx context.Context) (bool, error) {
	err := a.compare(ctx)
	return err == nil && len(a.runningHooks()) > 0, err
}

// Terminate stops the attempt where it is, and deletes the hooks that are at work. Those that have succeeded stay.
// After an error a hook may still be running, and calling again is safe.
func (a *Attempt) Terminate(ctx context.Context) error {
	if err := a.compare(ctx); err != nil {
		return err
	}
	var errs []error
	for _, key := range a.runningHooks() {
		errs = append(errs, a.remove(ctx, a.comparison.Resource(key).Live, metav1.DeletePropagationBackground))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	for i, result := range a.Result.Resources {
		if result.IsRunningHook() {
			failResult(&a.Result.Resources[i], "terminated")
		}
	}
	return a.finish(ctx, api.PhaseTerminating)
}

// finish saves the hooks' results, and only then releases the hooks.
func (a *Attempt) finish(ctx context.Context, ended api.Phase) error {
	*a.Record = record.Attempt{Failures: a.Record.Failures}
	for i, result := range a.Result.Resources {
		if result.HookType == "" && result.HookPhase == api.PhaseRunning {
			a.Result.Resources[i].HookPhase = api.PhaseSucceeded
		}
	}
	mustRelease := func(r *compare.Resource) bool { return a.owns(r) || a.wasKept(r) }
	if a.Request.DryRun || !slices.ContainsFunc(a.comparison.Resources, mustRelease) {
		return nil
	}
	if err := a.Save(ctx); err != nil {
		return err
	}
	return a.ReleaseHooks(ctx, ended)
}

func (a *Attempt) owns(r *compare.Resource) bool {
	return r.Live != nil && strings.HasPrefix(r.HookRun, a.ID+"/")
}

func (a *Attempt) wasKept(r *compare.Resource) bool {
	return r.HookRun == keptRun && r.Live.Owner == a.comparison.App && r.Traits.Deletes(syncoptions.HookSucceeded)
}

// releaseEndedHooks saves the results, and removes the finalizers of the hooks that have ended, ahead of a long wait.
func (a *Attempt) releaseEndedHooks(ctx context.Context) error {
	ended := slices.DeleteFunc(slices.Clone(a.comparison.Resources), func(r *compare.Resource) bool {
		return !a.owns(r) || !r.HookHeld || phaseOf(r.Health) == api.PhaseRunning || !a.hasHookResult(r.Key)
	})
	if len(ended) == 0 {
		return nil
	}
	if err := a.Save(ctx); err != nil {
		return err
	}
	var errs []error
	for _, r := range ended {
		errs = append(errs, Release(ctx, a.comparison.Cluster, a.Client, r))
	}
	return errors.Join(errs...)
}

// ReleaseHooks applies the delete policies of the attempt's hooks. That happens
// at its end and no sooner, since a hook may use another, as a Job does its account.
func (a *Attempt) ReleaseHooks(ctx context.Context, ended api.Phase) error {
	if err := a.compare(ctx); err != nil {
		return err
	}
	var errs []error
	for _, r := range a.comparison.Resources {
		// A termination is no failure of the hooks that had succeeded.
		failed := ended.Unsuccessful() || ended == api.PhaseTerminating && phaseOf(r.Health) != api.PhaseSucceeded
		switch {
		case ended == api.PhaseSucceeded && (a.wasKept(r) || a.owns(r) && DeletableHook(r)):
			errs = append(errs, a.removeHook(ctx, r))
		case !a.owns(r):
		case failed && r.Traits.Deletes(syncoptions.HookFailed):
			errs = append(errs, a.removeHook(ctx, r))
		case DeletableHook(r):
			errs = append(errs, a.keepHook(ctx, r))
		default:
			errs = append(errs, Release(ctx, a.comparison.Cluster, a.Client, r))
		}
	}
	return errors.Join(errs...)
}

// DeletableHook reports whether the object is a hook that has succeeded, asks to be deleted then, and has not been kept.
func DeletableHook(r *compare.Resource) bool {
	return r.Live != nil && r.Traits.Hook && r.HookRun != "" && r.HookRun != keptRun &&
		phaseOf(r.Health) == api.PhaseSucceeded && r.Traits.Deletes(syncoptions.HookSucceeded)
}

func (a *Attempt) keepHook(ctx context.Context, r *compare.Resource) error {
	if err := Release(ctx, a.comparison.Cluster, a.Client, r); err != nil {
		return err
	}
	path := fielddiff.Path{"metadata", "annotations", api.AnnotationHookRun}.String()
	return patchHook(ctx, a.comparison.Cluster, a.Client, r, patchOperation{Op: "add", Path: path, Value: keptRun})
}

func (a *Attempt) removeHook(ctx context.Context, r *compare.Resource) error {
	if err := Release(ctx, a.comparison.Cluster, a.Client, r); err != nil {
		return err
	}
	return a.remove(ctx, r.Live, metav1.DeletePropagationBackground)
}

// Release removes the finalizer that keeps a hook until its result has been read.
func Release(ctx context.Context, c *cluster.Cluster, client *kube.Client, r *compare.Resource) error {
	if !r.HookHeld {
		return nil
	}
	hook, err := object.Decode(r.Live.JSON)
	if err != nil {
		return err
	}
	at := fmt.Sprintf("/metadata/finalizers/%d", slices.Index(hook.GetFinalizers(), api.FinalizerHook))
	test := patchOperation{Op: "test", Path: at, Value: api.FinalizerHook}
	return patchHook(ctx, c, client, r, test, patchOperation{Op: "remove", Path: at})
}

type patchOperation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value string `json:"value,omitempty"`
}

func patchHook(
	ctx context.Context, c *cluster.Cluster, client *kube.Client, r *compare.Resource, operations ...patchOperation,
) error {
	patch, err := json.Marshal(operations)
	if err != nil {
		return err
	}
	resource := *r.Live.Resource
	var options kube.WriteOptions
	reply, err := client.Patch(ctx, resource, r.Key.Namespace, r.Key.Name, types.JSONPatchType, patch, options)
	if err == nil {
		c.Learn(resource, reply)
	} else if !apierrors.IsNotFound(err) {
		return fmt.Errorf("releasing the hook %s: %w", r.Key, err)
	}
	return nil
}
