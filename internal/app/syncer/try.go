package syncer

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/api/syncoptions"
	"github.com/gitopsd/gitopsd/internal/app/apply"
	"github.com/gitopsd/gitopsd/internal/kube"
	"github.com/gitopsd/gitopsd/internal/kube/cluster"
)

// conflictTries is how often a write is redone because another got in between.
const conflictTries = 5

func (a *Attempt) try(ctx context.Context, t task) report {
	switch {
	case t.Action == Prune:
		return a.prune(ctx, t)
	case t.object.Refused != nil:
		return t.notPermitted(t.object.Refused)
	case !a.writes(t):
		return report{result: t.result(api.ResultSynced, a.startedPhase(), t.did("unchanged"))}
	case a.Request.DryRun:
		return report{result: t.result(api.ResultSynced, api.PhaseSucceeded, t.did(verb(t))+" (dry run)")}
	case !t.object.Target.Served:
		return a.awaitKind(t)
	case t.Action == RunHook:
		return a.startHook(ctx, t)
	case t.live != nil && a.recreates(t):
		return a.recreate(ctx, t)
	}
	obj, err := a.write(ctx, t, t.liveObject(), false)
	if t.live != nil && apply.ClassOf(err) == apply.Immutable && a.forced(t) {
		return a.recreate(ctx, t)
	}
	return t.written(obj, verb(t), err)
}

func (a *Attempt) startedPhase() api.Phase {
	if a.Request.DryRun {
		return api.PhaseSucceeded
	}
	return api.PhaseRunning
}

// writes reports whether a task that is no prune has anything to write.
func (a *Attempt) writes(t task) bool {
	own := t.object.Traits.Options
	inSpec := syncoptions.Options(a.comparison.Spec.Policy().SyncOptions)
	switch {
	case t.Action == RunHook:
		return true
	case t.options.On(syncoptions.ApplyOutOfSyncOnly):
		return t.object.Status != api.Synced
	// Whoever asks for this in one sync wants to be rid of what others have added, which is no difference.
	case t.options.On(syncoptions.Replace) && !own.On(syncoptions.Replace) && !inSpec.On(syncoptions.Replace):
		return true
	}
	// Force with Replace on the object itself is the documented way to run a Job in every sync.
	return t.object.Differs || own.On(syncoptions.Force) && own.On(syncoptions.Replace) && a.recreates(t)
}

// forced reports whether the object may be deleted in order to change an immutable field.
func (a *Attempt) forced(t task) bool {
	switch t.Key.GroupKind() {
	case object.Namespace, object.CRD:
		// That would delete everything in or of it.
		return false
	case schema.GroupKind{Kind: "PersistentVolumeClaim"}, schema.GroupKind{Kind: "PersistentVolume"}:
		return a.forcedDirectly(t)
	}
	return a.forcedDirectly(t) || t.options.On(syncoptions.Force)
}

// forcedDirectly reports whether the object's annotation or the operation's strategy asks for force.
// Argo CD ignores Force among the other sync options, so people have it there without expecting deletions.
func (a *Attempt) forcedDirectly(t task) bool {
	s := a.Request.SyncStrategy
	byStrategy := s != nil && (s.Apply != nil && s.Apply.Force || s.Hook != nil && s.Hook.Force)
	return byStrategy || t.object.Traits.Options.On(syncoptions.Force)
}

// recreates reports whether the object is deleted for any change.
func (a *Attempt) recreates(t task) bool {
	return a.forced(t) && a.forcedDirectly(t) && t.options.On(syncoptions.Replace)
}

func (a *Attempt) recreate(ctx context.Context, t task) report {
	// The old object must not go unless the new one will be accepted.
	if err := a.dryRunCreation(ctx, t); err != nil {
		return t.failedWith(err)
	}
	if err := a.remove(ctx, t.live.Live, metav1.DeletePropagationBackground); err != nil {
		return t.failedWith(err)
	}
	return a.create(ctx, t, "deleted and created again")
}

// create makes an object whose predecessor has just been deleted, or waits if that is still there.
func (a *Attempt) create(ctx context.Context, t task, verb string) report {
	write, err := a.writeFor(ctx, t, nil)
	if err != nil {
		return t.failedWith(err)
	}
	obj, err := a.send(ctx, write.AsCreation())
	if apierrors.IsAlreadyExists(err) {
		return report{blocked: "the old " + t.Key.String() + " to be deleted"}
	}
	return t.written(obj, verb, err)
}

// write applies a task's manifest, starting again from the server's version whenever that has moved on.
func (a *Attempt) write(ctx context.Context, t task, live *cluster.Object, dryRun bool) (*kube.Object, error) {
	for try := 1; ; try++ {
		write, err := a.writeFor(ctx, t, live)
		if err != nil {
			return nil, err
		}
		write.DryRun = dryRun
		// A write may have left this process long ago, if that was frozen since, and must not land on a newer
		// one. The last try has no guard, or an object whose status never rests could not be synced.
		write.Guarded = !dryRun && try < conflictTries
		obj, err := a.send(ctx, write)
		if !apply.Outdated(err, live != nil) {
			return obj, err
		}
		if try == conflictTries {
			return nil, fmt.Errorf("others kept changing it, and %d tries met a conflict: %w", try, err)
		}
		live, err = a.comparison.Cluster.Fetch(ctx, cluster.Ref{Resource: write.Resource, Key: t.Key})
		if err != nil {
			return nil, err
		}
	}
}

func (a *Attempt) writeFor(ctx context.Context, t task, live *cluster.Object) (apply.Write, error) {
	var liveJSON []byte
	if live != nil {
		liveJSON = live.JSON
	}
	write, err := a.comparison.Write(ctx, t.object, liveJSON)
	if err == nil && t.Action == RunHook {
		a.markHook(t, write.Manifest)
	}
	return write, err
}

func (a *Attempt) send(ctx context.Context, write apply.Write) (*kube.Object, error) {
	obj, err := write.Do(ctx, a.Client)
	if err == nil && !write.DryRun {
		a.comparison.Cluster.Learn(write.Resource, obj)
	}
	return obj, err
}

func (t task) liveObject() *cluster.Object {
	if t.live == nil {
		return nil
	}
	return t.live.Live
}

func verb(t task) string {
	if t.live == nil || t.Action == RunHook {
		return "created"
	}
	return "configured"
}

// did words a write as kubectl does, such as "deployment.apps/web created", since scripts look for that.
func (t task) did(verb string) string {
	return strings.ToLower(t.Key.GroupKind().String()) + "/" + t.Key.Name + " " + verb
}

// written turns the end of a write into a report.
func (t task) written(obj *kube.Object, verb string, err error) report {
	if err != nil {
		return t.failedWith(err)
	}
	notes := []string{t.did(verb)}
	if dropped := t.object.Target.Dropped; len(dropped) > 0 {
		notes = append(notes, "ignored metadata that only the server sets, which can be removed from the manifest: "+
			strings.Join(dropped, ", "))
	}
	for _, warning := range obj.Warnings {
		notes = append(notes, "warning: "+warning)
	}
	return report{result: t.result(api.ResultSynced, api.PhaseRunning, strings.Join(notes, "; ")), reply: obj.JSON}
}

// awaitKind handles a manifest whose kind the cluster did not serve when last asked.
func (a *Attempt) awaitKind(t task) report {
	c := a.comparison
	if err := c.Cluster.Rediscover(); err != nil {
		return t.failure("", err.Error())
	}
	catalog := c.Cluster.Catalog()
	_, served := catalog.Find(t.Key.GroupKind(), t.object.Version)
	if served || c.Desired.Defines(t.Key.GroupKind()) {
		return report{blocked: "the kind " + t.Key.Kind + " to be served"}
	}
	return t.missingKind(catalog)
}

func (a *Attempt) prune(ctx context.Context, t task) report {
	if reason := a.reasonToKeep(t); reason != "" {
		return report{result: t.result(api.ResultPruneSkipped, api.PhaseSucceeded, reason)}
	}
	switch {
	case a.Request.DryRun:
		return report{result: t.result(api.ResultPruned, api.PhaseSucceeded, "pruned (dry run)")}
	case t.options.Confirm(syncoptions.Prune) && !a.Confirmed && !t.live.Live.Deleting:
		return report{blocked: "confirmation to prune " + t.Key.String() + " (gitopsd app confirm-deletion)"}
	}
	if err := a.remove(ctx, t.live.Live, t.options.Propagation()); err != nil {
		return t.failedWith(err)
	}
	return report{result: t.result(api.ResultPruned, api.PhaseSucceeded, "pruned")}
}

func (a *Attempt) reasonToKeep(t task) string {
	switch {
	case !a.Request.Prune:
		return "ignored (requires pruning)"
	case t.options.Off(syncoptions.Prune):
		return "ignored (no prune)"
	}
	return a.Spare(t.Key)
}

func (a *Attempt) remove(ctx context.Context, obj *cluster.Object, propagation metav1.DeletionPropagation) error {
	return a.comparison.Cluster.Delete(ctx, a.Client, obj, propagation)
}
