package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/rpc"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
	"github.com/gitopsd/gitopsd/internal/appset/controller"
	"github.com/gitopsd/gitopsd/internal/kube"
	"github.com/gitopsd/gitopsd/internal/server/rbac"
)

// CreateSetRequest holds an ApplicationSet. Only its name, labels, annotations, finalizers and spec count.
type CreateSetRequest struct {
	ApplicationSet api.ApplicationSet `json:"applicationset"`
	// Upsert changes one that exists. Its other labels and annotations stay.
	Upsert bool `json:"upsert,omitempty"`
	// DryRun stores nothing, and lists in status.resources what the set would generate.
	DryRun bool `json:"dryRun,omitempty"`
}

// Create creates an ApplicationSet. That an equal one exists is no error.
func (s Sets) Create(ctx context.Context, r CreateSetRequest) (*api.ApplicationSet, error) {
	set, err := s.newSet(ctx, &r.ApplicationSet)
	if err != nil {
		return nil, err
	}
	if r.DryRun {
		return s.trySet(ctx, set)
	}
	if err := s.permitStoring(ctx, set); err != nil {
		return nil, err
	}
	existing, err := fresh(ctx, s.Service, s.store.Sets, set.Namespace, set.Name)
	if err != nil {
		return nil, err
	}
	if existing != nil {
		return s.upsertSet(ctx, existing, set, r.Upsert)
	}
	set, err = s.store.Sets.Create(ctx, set.Namespace, set)
	if err == nil {
		s.audit(ctx, kube.ApplicationSets, set, reasonCreated, "created ApplicationSet")
	}
	return set, err
}

// newSet returns the part of a set that a user may choose, if the caller may create it.
func (s Sets) newSet(ctx context.Context, given *api.ApplicationSet) (*api.ApplicationSet, error) {
	set := &api.ApplicationSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: api.APIVersion, Kind: kube.ApplicationSets.Kind},
		ObjectMeta: s.newMeta(given.ObjectMeta), Spec: given.Spec,
	}
	delete(set.Annotations, api.AnnotationRecord)
	if err := cmp.Or(s.require(ctx, rbac.ApplicationSets, rbac.Create, s.setObject(set)),
		s.checkName(set.Namespace, set.Name)); err != nil {
		return nil, err
	}
	// Rights are granted by project, so a set that can choose its Applications' project needs them in every one.
	if choosesProject(set) {
		if err := s.require(ctx, rbac.ApplicationSets, rbac.Create, "*/*"); err != nil {
			return nil, Errorf(PermissionDenied, "%v; the set's project is not fixed", err)
		}
	} else if _, err := s.store.Project(setProject(set)); err != nil {
		return nil, Errorf(InvalidArgument, "%v", err)
	}
	return set, nil
}

// confinement returns the project to whose things the set's generators
// are limited, or nil if the caller may create sets in every project.
func (s Sets) confinement(ctx context.Context, set *api.ApplicationSet) (*api.AppProject, error) {
	rights, err := s.rights(ctx)
	if err != nil || rights.Allows(rbac.ApplicationSets, rbac.Create, "*/*") {
		return nil, err
	}
	return resolve.EffectiveProject(s.store, setProject(set))
}

func (s Sets) permitStoring(ctx context.Context, set *api.ApplicationSet) error {
	within, err := s.confinement(ctx, set)
	if err != nil || within == nil {
		return err
	}
	if err := controller.PermitStoring(ctx, s.store, set, within); err != nil {
		return outsideProject(err)
	}
	return nil
}

func outsideProject(err error) error {
	return Errorf(PermissionDenied, "%v; that needs the right to create applicationsets in */*", err)
}

func (s Sets) upsertSet(
	ctx context.Context, existing, wanted *api.ApplicationSet, upsert bool,
) (*api.ApplicationSet, error) {
	metadata := mergedMeta(existing.ObjectMeta, wanted.ObjectMeta)
	switch {
	case sameContent(existing.Spec, wanted.Spec) && api.SameJSON(existing.ObjectMeta, metadata):
		return existing, nil
	case !upsert:
		return nil, Errorf(InvalidArgument, "existing ApplicationSet spec is different, use upsert flag to force update")
	}
	existing, err := s.set(ctx, SetQuery{Name: existing.Name, AppsetNamespace: existing.Namespace}, rbac.Update)
	if err != nil {
		return nil, err
	}
	set, err := s.store.Sets.Update(ctx, keyOf(existing), func(set *api.ApplicationSet) error {
		if set.UID != existing.UID || set.Generation != existing.Generation {
			return errChanged
		}
		set.Spec = wanted.Spec
		set.ObjectMeta = mergedMeta(set.ObjectMeta, wanted.ObjectMeta)
		return nil
	})
	if err == nil {
		s.audit(ctx, kube.ApplicationSets, set, reasonUpdated, "updated ApplicationSet")
	}
	return set, err
}

// sameContent is api.SameJSON for values with raw JSON inside, whose keys may come in any order.
func sameContent(a, b any) bool { return api.SameJSON(loose(a), loose(b)) }

func loose(value any) (decoded any) {
	if data, err := json.Marshal(value); err != nil || json.Unmarshal(data, &decoded) != nil {
		return value
	}
	return decoded
}

// choosesProject reports whether a generated Application could have another project than setProject.
func choosesProject(set *api.ApplicationSet) bool {
	project := setProject(set)
	var escapes func(value any, path string) bool
	escapes = func(value any, path string) bool {
		switch value := value.(type) {
		case []any:
			return slices.ContainsFunc(value, func(item any) bool { return escapes(item, path) })
		case map[string]any:
			for key, inner := range value {
				// A key that is a template could become spec or project.
				open := strings.Contains(key, "{{") &&
					(strings.HasSuffix(path, ".template") || strings.HasSuffix(path, ".template.spec"))
				if open || escapes(inner, path+"."+strings.ToLower(key)) {
					return true
				}
			}
		case string:
			return strings.HasSuffix(path, ".template.spec.project") && value != "" && value != project
		}
		return false
	}
	return strings.Contains(project, "{{") || escapes(loose(set.Spec), "")
}

// Generate returns the Applications that a set would generate, to a caller who may create it.
func (s Sets) Generate(ctx context.Context, r rpc.GenerateSetRequest) (rpc.Generated, error) {
	set, err := s.newSet(ctx, &r.ApplicationSet)
	if err != nil {
		return rpc.Generated{}, err
	}
	return s.generate(ctx, set)
}

func (s Sets) generate(ctx context.Context, set *api.ApplicationSet) (rpc.Generated, error) {
	within, err := s.confinement(ctx, set)
	if err != nil {
		return rpc.Generated{}, err
	}
	result := controller.Generate(ctx, s.store, s.config.Git, set, within)
	if errors.Is(result.Failure, controller.ErrOutsideProject) {
		return rpc.Generated{}, outsideProject(result.Failure)
	}
	if err := result.Err(); err != nil {
		return rpc.Generated{}, Errorf(InvalidArgument, "the set does not generate: %v", err)
	}
	generated := rpc.Generated{Applications: []*api.Application{}}
	for _, app := range result.Apps {
		generated.Applications = append(generated.Applications, app.Application)
	}
	return generated, nil
}

func (s Sets) trySet(ctx context.Context, set *api.ApplicationSet) (*api.ApplicationSet, error) {
	generated, err := s.generate(ctx, set)
	for _, app := range generated.Applications {
		set.Status.Resources = append(set.Status.Resources, api.ResourceStatus{
			Group: api.Group, Version: api.Version, Kind: kube.Applications.Kind, Namespace: app.Namespace, Name: app.Name,
		})
	}
	return set, err
}

// Delete deletes an ApplicationSet, and with it the Applications that it owns.
func (s Sets) Delete(ctx context.Context, q SetQuery) (rpc.Empty, error) {
	set, err := s.set(ctx, q, rbac.Delete)
	if err != nil {
		return rpc.Empty{}, err
	}
	err = s.store.Sets.Delete(ctx, keyOf(set), set.UID)
	if err == nil {
		s.audit(ctx, kube.ApplicationSets, set, reasonDeleted, "deleted ApplicationSet")
	}
	return rpc.Empty{}, err
}
