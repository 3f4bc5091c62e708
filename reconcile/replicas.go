package reconcile

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/giturl"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
	"github.com/gitopsd/gitopsd/internal/kube/cluster"
	"github.com/gitopsd/gitopsd/reconcile/internal/operation"
)

const (
	// handOverTime outlasts a change of the shares, during which a replica owns nothing.
	handOverTime = 2 * time.Second
	// trimInterval is also how long the manifests of another replica's Application stay after someone has looked at it.
	trimInterval = 5 * time.Minute
)

// Owns reports whether this replica reconciles the Application. They are divided
// by cluster and namespace, so that those which may trade objects stay together.
func (c *Controller) Owns(app *api.Application) bool {
	if !app.Switched() && c.config.Shadow() {
		return false
	}
	return c.config.Owns(cluster.ServerOf(c.store.Settings.Current(), app) + " " + app.Spec.Destination.Namespace)
}

// Rebalance has every Application looked at, after this replica's share of them has changed.
func (c *Controller) Rebalance() {
	for _, s := range c.allStates() {
		c.scheduler.RequeueNow(s.key)
	}
	c.trims.AddAfter(struct{}{}, handOverTime)
}

// keeps reports whether an Application's manifests and live objects stay in memory. A shadow compares them all.
func (c *Controller) keeps(instance string) bool {
	app := c.store.Apps.Get(c.keyOf(instance))
	return app != nil && (c.config.Shadow() || c.Owns(app))
}

func (c *Controller) trim(ctx context.Context, key struct{}) error {
	c.trims.AddAfter(key, trimInterval)
	c.inspector.Renderer.Trim(trimInterval, c.keeps)
	return c.inspector.Clusters.Trim(ctx)
}

// followPeer learns of new commits from the status of another replica's Application. A poll or
// a refresh there sends no hint, and this replica would go on reading an older commit.
func (c *Controller) followPeer(before, after *api.Application) {
	revisions, sources := after.Status.Sync.AllRevisions(), after.Status.Sync.ComparedTo.AllSources()
	moved := !slices.Equal(before.Status.Sync.AllRevisions(), revisions) && len(revisions) == len(sources)
	if !moved || c.config.Git == nil || after.Annotations[api.AnnotationPinned] != "" || c.Owns(after) {
		return
	}
	for i, source := range sources {
		if source.InGit() && revisions[i] != "" {
			revision := giturl.WithTagPrefix(source.TargetRevision, source.TagPrefix)
			c.config.Git.Expect(giturl.Normalize(source.RepoURL), revision, revisions[i])
		}
	}
}

// release drops what is remembered of an Application that this replica does not
// work on now. If it comes back, it goes on from its status, as after a restart.
func (c *Controller) release(s *appState, app *api.Application) {
	if !s.ownedElsewhere.Swap(true) {
		c.inspector.Clusters.Forget(app.InstanceName(c.store.Namespace))
		c.scheduler.Forget(s.key)
		// From here on each change of it is tracked, and one may have come since the run began.
		c.deletions.Claims.Track(cmp.Or(c.store.Apps.Get(s.key), app))
	}
	cache := &s.cache
	// Most Applications come back when the shares have been divided again, and need not be compared anew.
	if s.target.Swap(nil) != nil {
		cache.releasedAt = time.Now()
	}
	if end := cache.releasedAt.Add(handOverTime); time.Now().Before(end) {
		c.scheduler.AddAt(s.key, end)
	} else {
		cache.memory = resolve.Memory{}
	}
	s.lastPublished.Store(nil)
	cache.attempt, cache.hooks, cache.contested = nil, nil, nil
	cache.cacheMayBeStale = true
	// The record of a sync that has ended is still owed, unless another replica has synced since.
	if cache.unsaved != nil && cache.unsaved.machine.State() != operation.Idle {
		cache.unsaved = nil
	}
}
