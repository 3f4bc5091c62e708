package review

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/settings"
	"github.com/gitopsd/gitopsd/internal/app/deletion"
	"github.com/gitopsd/gitopsd/internal/app/effect"
	"github.com/gitopsd/gitopsd/internal/kube"
	"github.com/gitopsd/gitopsd/internal/source/render"
)

const (
	// longestReview bounds the time for which one pull request keeps the others waiting.
	longestReview = 10 * time.Minute
	// deepestNesting bounds the levels of an app of apps, and so ends parents that declare each other.
	deepestNesting = 16
)

var errTooLong = errors.New("the review took longer than " + longestReview.String())

// assessment is one review. It starts at the Applications and sets that read a changed file, follows what they declare
// level by level, and then judges every Application that it has met, knowing what all the others would claim.
type assessment struct {
	*Reviewer
	pull      *pull
	visible   Filter
	settings  *settings.Snapshot
	renderer  *render.Renderer
	deletions deletion.Planner
	merges    map[follower]*merge
	report    *effect.Report

	// apps and sets are by namespace/name.
	apps map[string]*appNode
	sets map[string]*setNode
	// untouched holds the Applications that follow the branch and read no changed file.
	untouched map[string]bool
}

// assess fails only if the context ends. Any other failure is in the report.
func (r *Reviewer) assess(ctx context.Context, p *pull, visible Filter) (*effect.Report, time.Duration, error) {
	if err := r.turn.Acquire(ctx, 1); err != nil {
		return nil, 0, err
	}
	defer r.turn.Release()
	began := time.Now()
	inspector := r.config.Deletions.Inspector
	a := &assessment{
		Reviewer: r, pull: p, visible: visible, settings: r.store.Settings.Current(), report: effect.NewReport(p.Base),
		renderer:  inspector.Renderer.Apart(),
		deletions: deletion.Planner{Inspector: inspector, Claims: r.config.Deletions.Claims.Draft()},
		merges:    map[follower]*merge{}, apps: map[string]*appNode{}, sets: map[string]*setNode{},
		untouched: map[string]bool{},
	}
	defer a.renderer.Close()
	bounded, cancel := context.WithTimeoutCause(ctx, longestReview, errTooLong)
	defer cancel()
	if err := cmp.Or(a.run(bounded), context.Cause(bounded)); err != nil {
		a.report.Errorf("%v", err)
	}
	a.report.Sort()
	return a.report, time.Since(began), ctx.Err()
}

func (a *assessment) run(ctx context.Context) error {
	if err := a.findTouched(ctx); err != nil {
		return err
	}
	for depth := range deepestNesting {
		for _, key := range slices.Sorted(maps.Keys(a.apps)) {
			if n := a.apps[key]; n.depth == depth && ctx.Err() == nil {
				n.err = a.look(ctx, n)
			}
		}
		for _, key := range slices.Sorted(maps.Keys(a.sets)) {
			if n := a.sets[key]; n.depth == depth && ctx.Err() == nil {
				if err := a.expand(ctx, n); err != nil {
					a.report.Errorf("%s: %v", n.title(), err)
				}
			}
		}
	}
	nodes := slices.SortedFunc(maps.Values(a.apps), func(x, y *appNode) int { return x.depth - y.depth })
	for _, n := range nodes {
		delete(a.untouched, n.app().Key())
		if n.comparison != nil && n.err == nil {
			a.deletions.Claims.Assume(n.app().Key(), n.after, n.comparison.Desired)
		}
	}
	a.report.Unchanged = len(a.untouched)
	for _, n := range nodes {
		if n.depth >= deepestNesting {
			n.err = errors.New("it is declared too many levels deep")
		}
		n.err = cmp.Or(n.err, context.Cause(ctx))
		if err := a.judge(ctx, n); err != nil {
			a.report.Fail(a.nameOf(n.app()), err)
		}
	}
	return nil
}

// findTouched renders no Application that is up to date: its last rendering tells which files it read.
func (a *assessment) findTouched(ctx context.Context) error {
	m, err := a.mergeFor(ctx, "")
	if err != nil {
		return err
	}
	change := render.FileChange{Reaches: a.pull.reaches, Paths: m.changes, Other: m.merged.tree}
	apps := a.store.Apps.List()
	declarers := declarersOf(apps)
	for _, app := range apps {
		_, own := a.pull.follower(app.Spec.ProjectName())
		if !own || !a.visible(app) || app.DeletionTimestamp != nil || !a.mayRead(app) {
			continue
		}
		if a.deletions.Inspector.Touches(ctx, change, app) {
			depth := declarers.depth(declared{kube.Applications.Kind, app.Key()})
			a.apps[app.Key()] = &appNode{before: app, after: app, from: "project " + app.Spec.ProjectName(), depth: depth}
		} else {
			a.untouched[app.Key()] = true
		}
	}
	for _, set := range a.store.Sets.List() {
		if a.touchesSet(set, m) {
			depth := declarers.depth(declared{kube.ApplicationSets.Kind, set.Key()})
			a.sets[set.Key()] = &setNode{before: set, after: set, depth: depth}
		}
	}
	return nil
}

// mayRead reports whether an Application follows the branch, or may do so through a kustomization's remote base.
func (a *assessment) mayRead(app *api.Application) bool {
	follows := func(s api.Source) bool { return s.InGit() && a.pull.reaches(s.RepoURL, s.TargetRevision) }
	types := append([]api.SourceType{app.Status.SourceType}, app.Status.SourceTypes...)
	return slices.Contains(types, api.SourceKustomize) || slices.ContainsFunc(app.Spec.AllSources(), follows)
}

func (a *assessment) nameOf(app *api.Application) string { return app.CommandName(a.store.Namespace) }

// declared is an Application or a set, by its kind and its namespace/name.
type declared struct{ kind, key string }

// declarers holds the parent or set that each Application or set has now.
type declarers map[declared]declared

func declarersOf(apps []*api.Application) declarers {
	all := declarers{}
	for _, app := range apps {
		self := declared{kube.Applications.Kind, app.Key()}
		if owner := metav1.GetControllerOfNoCopy(app); owner != nil {
			all[self] = declared{owner.Kind, app.Namespace + "/" + owner.Name}
		}
		for _, res := range app.Status.Resources {
			if child := (declared{res.Kind, res.Namespace + "/" + res.Name}); res.Group == api.Group && child != self {
				all[child] = self
			}
		}
	}
	return all
}

// depth counts the distinct declarers above one, so that a parent has its turn before its children.
func (d declarers) depth(of declared) int {
	seen := map[declared]bool{}
	for found := true; found && !seen[of]; of, found = d[of] {
		seen[of] = true
	}
	return len(seen) - 1
}
