package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/rpc"
	"github.com/gitopsd/gitopsd/internal/server/rbac"
)

// SetQuery chooses ApplicationSets. An empty field chooses all.
type SetQuery struct {
	Name            string   `json:"name,omitempty"`
	AppsetNamespace string   `json:"appsetNamespace,omitempty"`
	Projects        []string `json:"projects,omitempty"`
	Selector        string   `json:"selector,omitempty"`
}

// SetEvent is a change to an ApplicationSet.
type SetEvent struct {
	Type           string              `json:"type"`
	ApplicationSet *api.ApplicationSet `json:"applicationSet"`
}

// List returns the chosen ApplicationSets that the caller may see.
func (s Sets) List(ctx context.Context, q SetQuery) (rpc.List[*api.ApplicationSet], error) {
	rights, err := s.rights(ctx)
	visible, invalid := s.setFilter(q)
	if err := cmp.Or(err, invalid); err != nil {
		return rpc.List[*api.ApplicationSet]{}, err
	}
	return listOf(slices.DeleteFunc(s.store.Sets.List(), func(set *api.ApplicationSet) bool {
		return !visible(rights, set)
	})), nil
}

// Watch sends the chosen ApplicationSets and then their changes, until the context ends.
func (s Sets) Watch(ctx context.Context, q SetQuery, send func(SetEvent) error) error {
	visible, err := s.setFilter(q)
	if err != nil {
		return err
	}
	w := watch[api.ApplicationSet]{
		visible: visible,
		send:    func(eventType string, set *api.ApplicationSet) error { return send(SetEvent{eventType, set}) },
	}
	return s.whileAllowed(ctx, nil, func(ctx context.Context) error { return s.sets.stream(ctx, s.Service, w) })
}

func (s Sets) setFilter(q SetQuery) (func(*rbac.Rights, *api.ApplicationSet) bool, error) {
	chosen, err := chooser(q.Name, q.AppsetNamespace, q.Selector, q.Projects)
	return func(rights *rbac.Rights, set *api.ApplicationSet) bool {
		return chosen(&set.ObjectMeta, setProject(set)) && rights.Allows(rbac.ApplicationSets, rbac.Get, s.setObject(set))
	}, err
}

// Get returns the ApplicationSet that the query names.
func (s Sets) Get(ctx context.Context, q SetQuery) (*api.ApplicationSet, error) {
	return s.set(ctx, q, rbac.Get)
}

// set returns an ApplicationSet on which the caller may take the action. The argocd
// program looks for one before it creates it, and goes on only if it is told NotFound.
func (s Sets) set(ctx context.Context, q SetQuery, action string) (*api.ApplicationSet, error) {
	rights, err := s.rights(ctx)
	if err != nil {
		return nil, err
	}
	set, err := fresh(ctx, s.Service, s.store.Sets, cmp.Or(q.AppsetNamespace, s.store.Namespace), q.Name)
	switch {
	case err != nil:
		return nil, err
	case set != nil && rights.Allows(rbac.ApplicationSets, action, s.setObject(set)):
		return set, nil
	case set != nil && rights.Allows(rbac.ApplicationSets, rbac.Get, s.setObject(set)):
		return nil, denied(rbac.ApplicationSets, action, s.setObject(set))
	}
	return nil, Errorf(NotFound, "applicationsets.argoproj.io %q not found", q.Name)
}

func (s Sets) setObject(set *api.ApplicationSet) string {
	return rbac.AppObject(s.store.Namespace, setProject(set), set.Namespace, set.Name)
}

// setProject returns the template's project as it is written.
func setProject(set *api.ApplicationSet) string {
	template, _ := loose(set.Spec.Template).(map[string]any)
	spec, _ := template["spec"].(map[string]any)
	project, _ := spec["project"].(string)
	return cmp.Or(project, api.DefaultProject)
}
