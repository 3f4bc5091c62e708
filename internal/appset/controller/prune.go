package controller

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/record"
	"github.com/gitopsd/gitopsd/internal/app/deletion"
	"github.com/gitopsd/gitopsd/internal/app/gate"
	"github.com/gitopsd/gitopsd/internal/appset"
	"github.com/gitopsd/gitopsd/internal/kube"
	"github.com/gitopsd/gitopsd/internal/platform/humanize"
	"github.com/gitopsd/gitopsd/internal/platform/redact"
)

// prune deletes the Applications that no element stands for any more.
func (r *run) prune(ctx context.Context) {
	members := r.members()
	maps.DeleteFunc(r.state.deleted, func(uid types.UID, _ bool) bool {
		return !slices.ContainsFunc(members, func(app *api.Application) bool { return app.UID == uid })
	})
	unwanted := r.unwanted(members)
	toDelete := slices.DeleteFunc(slices.Clone(unwanted), r.leaving)
	// A confirmation ends for an Application that is wanted again.
	maps.DeleteFunc(r.state.approved, func(uid types.UID, _ bool) bool {
		return !slices.ContainsFunc(toDelete, func(app *api.Application) bool { return app.UID == uid })
	})
	if len(toDelete) == 0 || !r.policy.delete {
		r.spendApproval()
		return
	}
	if !r.sureOfNames() {
		err := fmt.Errorf("until that is mended, these are not deleted: %s", humanize.List(names(toDelete), 5))
		r.problems = append(r.problems, appset.Problem{Err: err})
		return
	}
	held := r.hold(ctx, toDelete, len(members)-(len(unwanted)-len(toDelete)))
	r.deleteAll(ctx, unwanted, held)
}

// sureOfNames reports whether an Application that no element names is unwanted. It may instead be that of a
// broken element: one whose name is unknown, or one that the same mistake has both renamed and kept from being made.
func (r *run) sureOfNames() bool {
	return r.generation.Complete() && !slices.ContainsFunc(r.problems, func(problem appset.Problem) bool {
		live := r.store.Apps.Get(r.keyOf(problem.App))
		return live == nil || !r.controls(live)
	})
}

func (r *run) unwanted(members []*api.Application) []*api.Application {
	wanted := map[string]bool{}
	for _, app := range r.generation.Apps {
		wanted[app.Name] = true
	}
	for _, problem := range r.generation.Problems {
		wanted[problem.App] = true
	}
	return slices.DeleteFunc(slices.Clone(members), func(app *api.Application) bool { return wanted[app.Name] })
}

func (r *run) leaving(app *api.Application) bool {
	return app.DeletionTimestamp != nil || r.state.deleted[app.UID]
}

// hold returns the deletions that wait for a person, and notes them for the status.
func (r *run) hold(ctx context.Context, toDelete []*api.Application, existing int) []record.HeldDeletion {
	unconfirmed := slices.DeleteFunc(slices.Clone(toDelete), func(app *api.Application) bool { return r.state.approved[app.UID] })
	held := r.askGuards(ctx, unconfirmed, existing)
	if len(held) == 0 {
		r.spendApproval()
		return nil
	}
	set, same := record.HoldDeletions(record.OfSet(r.set).HeldDeletions, held, time.Now())
	if same && gate.ConfirmedSince(r.set.Annotations, set.Since) {
		r.state.approved = map[types.UID]bool{}
		for _, app := range toDelete {
			r.state.approved[app.UID] = true
		}
		r.spendApproval()
		return nil
	}
	r.heldDeletions = set
	r.held = fmt.Sprintf("waiting for confirmation to delete %s: %s; to go on: "+
		"kubectl -n %s annotate --overwrite applicationset %s %s=$(date -u +%%FT%%TZ)",
		humanize.Count(len(held), "Application"), redact.Text(humanize.List(held, 20)),
		r.set.Namespace, r.set.Name, api.AnnotationDeletionApproved)
	return held
}

func (r *run) askGuards(ctx context.Context, toDelete []*api.Application, existing int) []record.HeldDeletion {
	guards := gate.PolicyOfSet(r.set, r.settings).Prune
	pruning := gate.Pruning{Existing: existing, OfSet: true}
	for _, app := range toDelete {
		pruning.Deletions = append(pruning.Deletions, gate.Deletion{Key: deletion.KeyOf(app)})
	}
	// If their number alone holds them all, there is no need to look into each one's cluster.
	if held := gate.HoldPrunes(guards, pruning); len(held) > 0 || r.preservesResources() {
		return held
	}
	pruning.Deletions = r.config.Deletions.Applications(ctx, toDelete)
	return gate.HoldPrunes(guards, pruning)
}

// preservesResources is asked at the deletion, since the edit that removes an element may be the one that turns it on.
func (r *run) preservesResources() bool {
	spec := &r.set.Spec
	hasOwnFinalizer := strings.Contains(string(spec.Template.Raw)+spec.TemplatePatch, api.FinalizerResources)
	return spec.SyncPolicy.PreserveResourcesOnDeletion && !hasOwnFinalizer
}

// spendApproval has an approval removed together with the hold that it could answer.
func (r *run) spendApproval() {
	if r.set.Status.Condition(api.PruneHeld) != nil {
		r.spent = append(r.spent, api.AnnotationDeletionApproved)
	}
}

func (r *run) reverse() bool {
	return len(r.steps) > 0 && strings.EqualFold(r.set.Spec.Strategy.DeletionOrder, api.DeletionReverse)
}

// deleteAll deletes Applications at once, or in reverse order only those of the last step that has any left.
func (r *run) deleteAll(ctx context.Context, apps []*api.Application, held []record.HeldDeletion) {
	rank := func(app *api.Application) int {
		if step := r.steps.Of(app); r.reverse() && step > 0 {
			return step
		}
		return len(r.steps) + 1
	}
	last := 0
	for _, app := range apps {
		last = max(last, rank(app))
	}
	for _, app := range apps {
		isHeld := slices.ContainsFunc(held, func(h record.HeldDeletion) bool { return h.Key.Name == app.Name })
		if rank(app) == last && !r.leaving(app) && !isHeld {
			r.fail(app.Name, kube.IgnoreNotFound(r.delete(ctx, app)))
		}
	}
}

func (r *run) delete(ctx context.Context, app *api.Application) error {
	if r.preservesResources() {
		_, err := r.store.Apps.Update(ctx, app.Key(), func(app *api.Application) error {
			app.Finalizers = slices.DeleteFunc(app.Finalizers, api.IsResourcesFinalizer)
			return nil
		})
		if err != nil {
			return err
		}
	}
	if err := r.store.Apps.Delete(ctx, app.Key(), app.UID); err != nil {
		return err
	}
	r.state.deleted[app.UID] = true
	r.announce("deleted", app)
	return nil
}

func names(apps []*api.Application) []string {
	all := make([]string, len(apps))
	for i, app := range apps {
		all[i] = app.Name
	}
	return all
}
