package switchover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/api/settings"
	"github.com/gitopsd/gitopsd/internal/api/syncoptions"
	"github.com/gitopsd/gitopsd/internal/kube"
)

// preserved are the annotations that Argo CD's controller of sets would remove from a switched Application.
var preserved = []string{
	api.AnnotationSwitched, api.AnnotationSkipReconcile, api.AnnotationRecord,
	api.AnnotationPaused, api.AnnotationPinned, api.AnnotationDeletionApproved,
}

func preservesMarks(set *api.ApplicationSet) bool {
	return !slices.ContainsFunc(preserved, func(key string) bool {
		return !slices.Contains(set.Spec.PreservedFields.Annotations, key)
	})
}

func (r *run) setsOf(apps []*api.Application) []*api.ApplicationSet {
	var sets []*api.ApplicationSet
	for _, app := range apps {
		set := r.store.SetOf(app)
		if set != nil && !slices.ContainsFunc(sets, func(known *api.ApplicationSet) bool { return known.UID == set.UID }) {
			sets = append(sets, set)
		}
	}
	return sets
}

// checkParents refuses a switch that the next sync of a parent Application would undo.
// An apply leaves alone the fields that its manifest lacks, so most parents need nothing.
func (r *run) checkParents(apps []*api.Application) error {
	parents := map[object.Key]*api.Application{}
	for _, parent := range r.store.Apps.List() {
		for _, res := range parent.Status.Resources {
			if res.Group == api.Group {
				parents[res.Key()] = parent
			}
		}
	}
	var problems []error
	check := func(res kube.Resource, obj metav1.Object, inManifest bool, remedy string) {
		key := object.Key{Group: res.Group, Kind: res.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}
		parent := parents[key]
		if parent == nil {
			return
		}
		own := syncoptions.Options(settings.ParseList(obj.GetAnnotations()[api.AnnotationSyncOptions]))
		if own.Over(parent.Spec.Policy().SyncOptions).On(syncoptions.Replace) {
			remedy = "turn the sync option Replace off for it"
		} else if !inManifest {
			return
		}
		problems = append(problems, fmt.Errorf("a sync of %s would undo the switch of the %s; %s",
			r.nameOf(parent), key, remedy))
	}
	for _, app := range apps {
		_, annotated := app.Annotations[api.AnnotationSkipReconcile]
		check(kube.Applications, app, annotated && ownerOf(app) == argoCD,
			"remove "+api.AnnotationSkipReconcile+" from its manifest")
	}
	for _, set := range r.setsOf(apps) {
		if !preservesMarks(set) {
			check(kube.ApplicationSets, set, len(set.Spec.PreservedFields.Annotations) > 0,
				"in its manifest, add to spec.preservedFields.annotations: "+strings.Join(preserved, ", "))
		}
	}
	if len(problems) > 0 {
		return fmt.Errorf("nothing was switched:\n%w", errors.Join(problems...))
	}
	return nil
}

// preserveMarks has the Applications' sets leave the marks in place.
func (r *run) preserveMarks(ctx context.Context, apps []*api.Application) error {
	for _, set := range r.setsOf(apps) {
		if preservesMarks(set) {
			continue
		}
		if r.DryRun {
			r.say("the ApplicationSet %s would get the marks in spec.preservedFields", set.Name)
			continue
		}
		err := r.editPreserved(ctx, set, func(keys []string) []string { return slices.Concat(keys, preserved) })
		if err != nil {
			return err
		}
		r.say("the ApplicationSet %s got the marks in spec.preservedFields", set.Name)
	}
	return nil
}

// restoreSets undoes preserveMarks for each set whose last Application has gone back.
func (r *run) restoreSets(ctx context.Context, moved []*api.Application) error {
	staying := slices.DeleteFunc(r.store.Apps.List(), func(app *api.Application) bool {
		isSame := func(other *api.Application) bool { return other.UID == app.UID }
		return app.Annotations[api.AnnotationSwitched] == "" || slices.ContainsFunc(moved, isSame)
	})
	needed := r.setsOf(staying)
	for _, set := range r.setsOf(moved) {
		if slices.ContainsFunc(needed, func(other *api.ApplicationSet) bool { return other.UID == set.UID }) {
			continue
		}
		err := r.editPreserved(ctx, set, func(keys []string) []string {
			if own := len(keys) - len(preserved); own >= 0 && slices.Equal(keys[own:], preserved) {
				return keys[:own]
			}
			return keys
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) editPreserved(ctx context.Context, set *api.ApplicationSet, edit func([]string) []string) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		set, err := r.store.Sets.Fresh(ctx, set.Key())
		if err != nil {
			return err
		}
		var fields any
		if keys := edit(set.Spec.PreservedFields.Annotations); len(keys) > 0 {
			fields = map[string]any{"annotations": keys}
		} else if len(set.Spec.PreservedFields.Labels) > 0 {
			fields = map[string]any{"annotations": nil}
		}
		return r.patch(ctx, kube.ApplicationSets, set, nil, map[string]any{"preservedFields": fields})
	})
}
