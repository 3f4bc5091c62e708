package reconcile

import (
	"context"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
	"github.com/gitopsd/gitopsd/internal/platform/fence"
	"github.com/gitopsd/gitopsd/internal/platform/queue"
	"github.com/gitopsd/gitopsd/reconcile/internal/schedule"
)

// classify tells the scheduler how urgent an Application's next run is.
func (c *Controller) classify(ctx context.Context, key string, prioritized bool) schedule.Class {
	s, app := c.stateOf(key), c.store.Apps.Get(key)
	if s == nil || app == nil {
		return schedule.Class{Priority: schedule.Urgent}
	}
	// Another replica may have had it in between, though no run came to see that.
	term := fence.Begun(ctx)
	if s.cache.term != 0 && s.cache.term != term {
		c.release(s, app)
	}
	s.cache.term = term

	personWaits := app.Annotations[api.AnnotationRefresh] != "" || app.Operation != nil && !app.Operation.Automatic()
	if personWaits || !c.Owns(app) {
		return schedule.Class{Priority: schedule.Urgent}
	}
	// After a start or a take-over all are rendered once, and a push must not wait behind those.
	if s.target.Load() == nil && !prioritized && c.likelyIdle(ctx, s, app) {
		return schedule.Class{Priority: schedule.Background}
	}
	// Those with the same cluster and repositories share a limit, since a slow server would delay them all anyway.
	servers := []string{app.Spec.Destination.Server, app.Spec.Destination.Name}
	for _, source := range app.Spec.AllSources() {
		servers = append(servers, source.RepoURL)
	}
	return schedule.Class{Group: strings.Join(servers, " "), Limit: 2 * syncsPerCluster(c.store.Settings.Current())}
}

// likelyIdle guesses whether a first run will find nothing to do. It waits for Git and the cluster, so that the run need not.
func (c *Controller) likelyIdle(ctx context.Context, s *appState, app *api.Application) bool {
	subject, err := c.inspector.Subject(app)
	if err != nil || c.skips(app) {
		return false
	}
	var warmUp errgroup.Group
	warmUp.Go(func() (err error) {
		defer queue.Recover(&err)
		return subject.WarmUp(ctx)
	})
	// The replica that had it may have deployed a commit that this one has not heard of. Here, all share one fetch.
	if s.ownedElsewhere.Load() && s.cache.unsaved == nil {
		s.ownedElsewhere.Store(false)
		subject.RefreshTarget(ctx)
	}
	syncOwed := app.Status.Sync.Status != api.Synced && app.Spec.AutoSync() != nil
	busy := app.Syncing() || app.DeletionTimestamp != nil
	idle := !syncOwed && !busy && resolve.DescribesSpec(app) && !subject.LikelyChanged(ctx)
	return warmUp.Wait() == nil && idle
}
