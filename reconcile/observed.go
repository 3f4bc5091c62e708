package reconcile

import (
	"context"
	"reflect"
	"slices"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
	"github.com/gitopsd/gitopsd/internal/source/render"
)

// Observed reports whether an Application's status describes its present spec and
// the newest fetched revisions. Only status.sync.revision may lag behind then,
// where a commit changed none of its manifests. The key is namespace/name.
func (c *Controller) Observed(ctx context.Context, key string) bool {
	s, app := c.stateOf(key), c.store.Apps.Get(key)
	if s == nil || app == nil {
		return false
	}
	if !c.Owns(app) {
		return c.observedElsewhere(ctx, app)
	}
	last := s.lastPublished.Load()
	if last == nil {
		c.scheduler.Prioritize(key)
		return false
	}
	if !last.describes(app) {
		return false
	}
	if _, unchanged := last.rendering.Advance(); unchanged {
		return true
	}
	// A failure has no digest, and so matches a status that tells of one.
	newest, _ := c.inspector.RenderTarget(ctx, app)
	return newest.Digest == last.rendering.Digest
}

// observedElsewhere is Observed for another replica's Application, of which only the status is known.
func (c *Controller) observedElsewhere(ctx context.Context, app *api.Application) bool {
	if !resolve.DescribesSpec(app) {
		return false
	}
	subject, err := c.inspector.Subject(app)
	if err != nil {
		return true
	}
	// With a footprint the guess errs only towards a change.
	if footprint, _ := resolve.Recorded(app); footprint != nil && !subject.LikelyChanged(ctx) {
		return true
	}
	revisions := app.Status.Sync.AllRevisions()
	newest, _ := c.inspector.RenderTarget(ctx, app)
	if slices.Equal(newest.Revisions, revisions) {
		return true
	}
	described, err := subject.ConnectAndRender(ctx, resolve.Version{SourceSet: app.Spec.SourceSet(), Revisions: revisions})
	return err == nil && described.Digest == newest.Digest
}

// NewestRevisions returns a function that tells the newest fetched revisions which an Application's status is true of,
// however late the stored ones are. It neither renders nor waits, and serves one goroutine, briefly.
func (c *Controller) NewestRevisions() func(*api.Application) []string {
	survey := c.inspector.Renderer.Survey()
	return func(app *api.Application) []string {
		s := c.stateOf(app.Key())
		if s == nil {
			return app.Status.Sync.AllRevisions()
		}
		if revisions, unchanged := advance(survey, s, app); unchanged {
			s.newest.Store(&newestRevisions{stored: app.Status.Sync, revisions: revisions})
			return revisions
		}
		// A commit that does change the manifests must not take the revision back to the stored one.
		if last := s.newest.Load(); last != nil && reflect.DeepEqual(last.stored, app.Status.Sync) {
			return last.revisions
		}
		return app.Status.Sync.AllRevisions()
	}
}

// advance goes by this replica's own rendering, or else by what the Application's owner has recorded.
func advance(survey *render.Survey, s *appState, app *api.Application) (revisions []string, unchanged bool) {
	if app.Syncing() || app.Skipped() {
		return nil, false
	}
	if last := s.lastPublished.Load(); last != nil && last.describes(app) {
		return survey.Advance(last.rendering)
	}
	footprint, _ := resolve.Recorded(app)
	return survey.Follow(footprint)
}

// describes reports whether the Application still has the target and the verdict that the run left it with.
func (p *published) describes(app *api.Application) bool {
	return p.app == app || resolve.SameTarget(p.app, app) && reflect.DeepEqual(p.app.Status.Sync, app.Status.Sync)
}
