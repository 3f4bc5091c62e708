package reconcile

import (
	"context"
	"slices"
	"strings"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/settings"
	"github.com/gitopsd/gitopsd/internal/app/gate"
)

// dependencyKey finds the Application that an entry of depends-on names: one in
// the same namespace, or failing that in the control namespace.
func (c *Controller) dependencyKey(app *api.Application, entry string) string {
	name := entry[strings.LastIndex(entry, "/")+1:]
	if key := app.Namespace + "/" + name; c.store.Apps.Get(key) != nil || c.store.Apps.Get(c.keyOf(name)) == nil {
		return key
	}
	return c.keyOf(name)
}

// dependency returns the Application that an entry names, if the dependent may see it.
func (c *Controller) dependency(app *api.Application, entry string) *api.Application {
	other := c.store.Apps.Get(c.dependencyKey(app, entry))
	project, _, qualified := strings.Cut(entry, "/")
	if !qualified {
		project = app.Spec.ProjectName()
	}
	if other == nil || other.Spec.ProjectName() != project {
		return nil
	}
	visibleTo := settings.ParseList(other.Annotations[api.AnnotationVisibleTo])
	if project != app.Spec.ProjectName() && !slices.Contains(visibleTo, app.Spec.ProjectName()) {
		return nil
	}
	return other
}

func (c *Controller) dependencyKeys(app *api.Application, policy gate.Policy) []string {
	var keys []string
	for _, entry := range policy.DependsOn {
		keys = append(keys, c.dependencyKey(app, entry))
	}
	return keys
}

func (c *Controller) dependencies(ctx context.Context, app *api.Application, policy gate.Policy) []gate.Dependency {
	var all []gate.Dependency
	for _, entry := range policy.DependsOn {
		d := gate.Dependency{Name: entry}
		// Missing and hidden look alike, so that a tenant learns nothing of another's Applications.
		switch other := c.dependency(app, entry); {
		case other == nil:
			d.Problem = "not there, or not visible to this project"
		case other.Syncing():
			d.Problem = "syncing"
		case other.Status.Sync.Status != api.Synced && other.Status.Sync.Status != "":
			d.Problem = string(other.Status.Sync.Status)
		case other.Status.Health.Status != api.Healthy && other.Status.Health.Status != "":
			d.Problem = string(other.Status.Health.Status)
		case !c.Observed(ctx, other.Key()) || c.store.Apps.Get(other.Key()) != other:
			d.Problem = "not compared with its newest revision yet"
		}
		all = append(all, d)
	}
	return all
}

// dependencyCycle returns a chain of dependencies from the Application back to itself, or nil.
func (c *Controller) dependencyCycle(start *api.Application) []string {
	seen := map[string]bool{}
	var follow func(app *api.Application, chain []string) []string
	follow = func(app *api.Application, chain []string) []string {
		for _, entry := range settings.ParseList(app.Annotations[api.AnnotationDependsOn]) {
			other := c.dependency(app, entry)
			if other == nil || seen[other.Key()] {
				continue
			}
			seen[other.Key()] = true
			if other.Key() == start.Key() {
				return append(chain, other.Name)
			}
			if found := follow(other, append(slices.Clip(chain), other.Name)); found != nil {
				return found
			}
		}
		return nil
	}
	return follow(start, []string{start.Name})
}
