package service

import (
	"cmp"
	"slices"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/server/service/wait"
)

// Badge is all that a status badge tells.
type Badge struct {
	Health   api.HealthCode
	Sync     api.SyncCode
	Revision string
}

// Badge describes one Application or, without a name, all those of some projects. It needs no token,
// so everything is Unknown unless statusbadge.enabled is set.
func (s Reports) Badge(namespace, name string, projects []string) Badge {
	unknown := Badge{Health: "Unknown", Sync: "Unknown"}
	if !s.store.Settings.Current().Bool("statusbadge.enabled", false) {
		return unknown
	}
	if name != "" {
		app := s.store.Apps.Get(cmp.Or(namespace, s.store.Namespace) + "/" + name)
		if app == nil {
			return unknown
		}
		status := wait.Presented(s.atNewest()(app)).Status
		return Badge{
			Health: cmp.Or(status.Health.Status, unknown.Health), Sync: cmp.Or(status.Sync.Status, unknown.Sync),
			Revision: cmp.Or(status.Sync.AllRevisions()...),
		}
	}
	apps := slices.DeleteFunc(s.store.Apps.List(), func(app *api.Application) bool {
		return !slices.Contains(projects, app.Spec.ProjectName())
	})
	if len(apps) == 0 {
		return unknown
	}
	badge := Badge{Health: api.Healthy, Sync: api.Synced}
	for _, app := range apps {
		status := wait.Presented(app).Status
		if status.Health.Status != api.Healthy {
			badge.Health = api.Degraded
		}
		if status.Sync.Status != api.Synced {
			badge.Sync = api.OutOfSync
		}
	}
	return badge
}
