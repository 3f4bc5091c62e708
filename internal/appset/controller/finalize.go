package controller

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/kube"
)

// finalize sees a deleted set off. Without its finalizer, the garbage collector deletes the Applications all at once.
func (r *run) finalize(ctx context.Context) error {
	if !slices.ContainsFunc(r.set.Finalizers, api.IsResourcesFinalizer) {
		return nil
	}
	members := r.members()
	switch {
	// The collector may not have got to this yet, and --cascade=orphan means that they stay.
	case !r.policy.delete || slices.Contains(r.set.Finalizers, metav1.FinalizerOrphanDependents):
		for _, app := range members {
			if err := kube.IgnoreNotFound(r.release(ctx, app)); err != nil {
				return err
			}
		}
	case len(members) > 0:
		r.deleteAll(ctx, members, nil)
		if len(r.problems) > 0 {
			return errors.New(r.errorSummary())
		}
		return nil
	}
	return r.change(ctx, r.store.Sets.Update, func(set *api.ApplicationSet) {
		set.Finalizers = slices.DeleteFunc(set.Finalizers, api.IsResourcesFinalizer)
	})
}

func (r *run) release(ctx context.Context, app *api.Application) error {
	_, err := r.store.Apps.Update(ctx, app.Key(), func(app *api.Application) error {
		app.OwnerReferences = slices.DeleteFunc(app.OwnerReferences, func(owner metav1.OwnerReference) bool {
			return owner.UID == r.set.UID
		})
		return nil
	})
	return err
}
