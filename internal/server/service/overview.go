package service

import (
	"cmp"
	"context"
	"fmt"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/rpc"
	"github.com/gitopsd/gitopsd/internal/kube/cluster"
	"github.com/gitopsd/gitopsd/internal/server/auth"
	"github.com/gitopsd/gitopsd/internal/server/rbac"
	"github.com/gitopsd/gitopsd/internal/server/service/appindex"
)

// indexApps keeps the index that FindApps reads.
func (s *Service) indexApps() {
	s.store.Apps.OnChange(s.index.Changed)
	s.store.Projects.OnChange(func(_, _ *api.AppProject) { s.index.ForgetRights() })
}

// Find returns a page of the Applications that the caller may see, with counts by state.
func (s Apps) Find(ctx context.Context, q appindex.Query) (appindex.Result, error) {
	// Read before the rights, so that older rights are never kept under newer settings.
	policy := s.store.Settings.Current()
	rights, err := s.rights(ctx)
	if err != nil {
		return appindex.Result{}, err
	}
	identity, _ := auth.FromContext(ctx)
	result := s.index.Find(appindex.Viewer{
		ID: fmt.Sprintf("%q %q %q", identity.Issuer, identity.Subject, identity.Groups), Policy: policy,
		Sees: func(app *api.Application) bool { return rights.Allows(rbac.Applications, rbac.Get, s.appObject(app)) },
		ClusterNames: func() map[string]string {
			names := map[string]string{}
			for _, definition := range cluster.Definitions(policy) {
				names[definition.Server] = cmp.Or(names[definition.Server], definition.Name)
			}
			return names
		},
	}, q)
	atNewest := s.atNewest()
	for i, entry := range result.Entries {
		result.Entries[i].App = atNewest(entry.App)
	}
	return result, nil
}

// OnAppChange calls changed at once, and then after each change to the Application with this
// namespace/name, or with "" to any. It tells nothing, so it needs no rights. It ends with the context.
func (s Apps) OnAppChange(ctx context.Context, key string, changed func()) {
	_ = s.apps.follow(ctx, key, func([]string) (bool, error) { changed(); return false, nil }) // Only the context ends it.
}

// AppRights is what the caller may do to an Application, for a client that offers no more than that.
type AppRights struct {
	Sync, Update, Delete, Logs bool
	// Action reports on one of an object's actions, such as restart.
	Action func(group, kind, name string) bool
	// DeleteResource reports on deleting one object.
	DeleteResource func(group, kind, namespace, name string) bool
}

// Rights returns what the caller may do to an Application. Its functions are not safe for concurrent use.
func (s Apps) Rights(ctx context.Context, ref rpc.AppRef) (AppRights, error) {
	app, err := s.app(ctx, ref, rbac.Get)
	if err != nil {
		return AppRights{}, err
	}
	rights, err := s.rights(ctx)
	if err != nil {
		return AppRights{}, err
	}
	object := s.appObject(app)
	may := func(action string) bool { return rights.Allows(rbac.Applications, action, object) }
	return AppRights{
		Sync: may(rbac.Sync), Update: may(rbac.Update), Delete: may(rbac.Delete),
		Logs:   rights.Allows(rbac.Logs, rbac.Get, object),
		Action: func(group, kind, name string) bool { return may(rbac.ResourceAction(group, kind, name)) },
		DeleteResource: func(group, kind, namespace, name string) bool {
			return rights.AllowsOnResource(rbac.Delete, object, group, kind, namespace, name)
		},
	}, nil
}
