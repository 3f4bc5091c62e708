package claims

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/giturl"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
	"github.com/gitopsd/gitopsd/internal/platform/queue"
	"github.com/gitopsd/gitopsd/internal/source/render"
)

// groupKey names the Applications that deploy from one repository to one cluster.
// One commit can move an object between them.
type groupKey struct{ server, repository string }

// group is guarded by Index.mu.
type group struct {
	members map[*entry]bool
	// unchecked are the members whose claims come from a status that has not been looked at.
	unchecked map[*entry]bool
	// checked holds the revisions at which all members have been looked at since the last fetch.
	checked map[string]bool
	// refreshing lets one caller do the work for all.
	refreshing sync.Mutex
}

func groupsOf(app *api.Application, server string) []groupKey {
	var keys []groupKey
	for _, source := range app.Spec.AllSources() {
		keys = append(keys, groupKey{server, giturl.Normalize(source.RepoURL)})
	}
	return keys
}

func (x *Index) setGroups(e *entry, keys []groupKey) {
	for _, key := range e.groups {
		if g := x.groups[key]; g != nil && !slices.Contains(keys, key) {
			delete(g.members, e)
			delete(g.unchecked, e)
			if len(g.members) == 0 {
				delete(x.groups, key)
			}
		}
	}
	e.groups = keys
	for _, key := range keys {
		g := x.groups[key]
		if g == nil {
			g = &group{members: map[*entry]bool{}, unchecked: map[*entry]bool{}, checked: map[string]bool{}}
			x.groups[key] = g
		}
		g.members[e] = true
		if e.rendering == nil {
			g.unchecked[e] = true
		} else {
			delete(g.unchecked, e)
		}
	}
}

// RevisionChanged notes that a fetch has moved a ref of the repository.
func (x *Index) RevisionChanged(repository string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for key, g := range x.groups {
		if key.repository == repository {
			clear(g.checked)
		}
	}
}

// Refresh brings up to date the claims of the Applications that read one of a rendering's repositories: the push
// that took an object from one may have put it into another. Those of other repositories are not waited for,
// since their servers may be slow. The work is done once for each push, however many ask.
func (x *Index) Refresh(ctx context.Context, server string, rendering *render.Result) error {
	for _, repository := range rendering.Repositories {
		x.mu.Lock()
		g := x.groups[groupKey{server, repository}]
		x.mu.Unlock()
		if g == nil {
			continue
		}
		if err := x.refresh(ctx, g, strings.Join(rendering.Revisions, " ")); err != nil {
			return err
		}
	}
	return nil
}

func (x *Index) refresh(ctx context.Context, g *group, revisions string) error {
	g.refreshing.Lock()
	defer g.refreshing.Unlock()

	x.mu.Lock()
	candidates := g.members
	if g.checked[revisions] {
		candidates = g.unchecked
	}
	g.checked[revisions] = true
	entries := slices.Collect(maps.Keys(candidates))
	x.mu.Unlock()

	var renders errgroup.Group
	renders.SetLimit(runtime.GOMAXPROCS(0))
	survey := x.inspector.Renderer.Survey()
	for _, e := range entries {
		if !x.current(survey, g, e) {
			renders.Go(func() (err error) {
				defer queue.Recover(&err)
				x.render(ctx, e.key)
				return ctx.Err()
			})
		}
	}
	err := renders.Wait()
	if err != nil {
		x.mu.Lock()
		defer x.mu.Unlock()
		delete(g.checked, revisions)
	}
	return err
}

// current reports whether an entry's claims hold at the newest commits, as far as that is known without rendering.
func (x *Index) current(survey *render.Survey, g *group, e *entry) bool {
	x.mu.Lock()
	rendering, footprint := e.rendering, e.footprint
	x.mu.Unlock()
	if rendering != nil {
		_, unchanged := survey.Advance(rendering)
		return unchanged
	}
	_, unchanged := survey.Follow(footprint)
	x.mu.Lock()
	defer x.mu.Unlock()
	if unchanged && e.footprint == footprint {
		delete(g.unchecked, e)
	}
	return unchanged
}

// render leaves errors to the Application's own reconcile, which finds the rendering in the cache.
func (x *Index) render(ctx context.Context, key string) {
	app := x.inspector.Store.Apps.Get(key)
	if app == nil {
		return
	}
	m := Manifests{Began: time.Now(), Rendering: &render.Result{}}
	if subject, err := x.inspector.Subject(app); err == nil {
		m.Rendering, m.Desired, _ = subject.PrepareTarget(ctx, &resolve.Memory{}, false)
	}
	if ctx.Err() == nil {
		x.Update(app, m)
	}
}
