package reconcile

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/api/record"
	"github.com/gitopsd/gitopsd/internal/app/claims"
	"github.com/gitopsd/gitopsd/internal/app/compare"
	"github.com/gitopsd/gitopsd/internal/app/decision"
	"github.com/gitopsd/gitopsd/internal/app/deletion"
	"github.com/gitopsd/gitopsd/internal/app/gate"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
	"github.com/gitopsd/gitopsd/internal/kube/cluster"
	"github.com/gitopsd/gitopsd/internal/source/render"
	"github.com/gitopsd/gitopsd/reconcile/internal/operation"
)

// observer looks at one Application during one run. It writes to no cluster.
type observer struct {
	controller *Controller
	state      *appState
	// app is the Application as the run found it. It is shared, and never changed.
	app     *api.Application
	machine *operation.Machine
	began   time.Time
	// takesOver says that another controller wrote the status last.
	takesOver bool
}

// observation is how an Application stood at one moment. It is never changed.
type observation struct {
	app *api.Application
	// rendering is of the target. It is never nil, and has no objects if it failed.
	rendering *render.Result
	// Each of these is nil if a step before it failed.
	subject    *resolve.Subject
	cluster    *cluster.Cluster
	comparison *compare.Comparison
	prune      *deletion.Plan
	// failure is why the Application could not be compared with its target.
	// The comparison, if there is one, then only lists what it owns.
	failure error

	policy gate.Policy
}

// observe resolves the Application, renders its target and compares it with the cluster.
func (o *observer) observe(ctx context.Context) *observation {
	subject, err := o.controller.inspector.Subject(o.app)
	if err != nil {
		o.state.target.Store(&render.Result{})
		return &observation{app: o.app, rendering: &render.Result{}, failure: err}
	}
	hard := o.hardRefreshDue(subject)
	asked := o.app.Operation != nil && !o.app.Operation.Automatic() && o.machine.State() == operation.Idle
	// The replica that had it may have deployed a commit that this one has not heard of.
	handedOver := o.state.ownedElsewhere.Swap(false)
	if hard || asked || handedOver || o.app.Annotations[api.AnnotationRefresh] != "" || o.machine.RefreshDue(o.began) {
		o.fetch(ctx, subject, hard)
	}
	observed := o.renderAndCompare(ctx, subject, hard)
	if o.newlyContested(observed) {
		o.fetch(ctx, subject, false)
		observed = o.renderAndCompare(ctx, subject, false)
	}
	return observed
}

func (o *observer) hardRefreshDue(subject *resolve.Subject) bool {
	last := &o.state.cache.lastHardRefresh
	interval := subject.Settings.Duration("timeout.hard.reconciliation", 0)
	overdue := interval > 0 && !last.IsZero() && o.began.Sub(*last) >= interval
	due := overdue || o.app.Annotations[api.AnnotationRefresh] == api.RefreshHard
	if due || last.IsZero() {
		*last = o.began
	}
	if interval > 0 {
		o.controller.scheduler.AddAt(o.state.key, last.Add(interval))
	}
	return due
}

// fetch brings the sources, and for a hard refresh the cluster's kinds, up to date. Failures show in the rendering that follows.
func (o *observer) fetch(ctx context.Context, subject *resolve.Subject, hard bool) {
	subject.RefreshTarget(ctx)
	if c := o.controller.inspector.Clusters.Opened(subject.Definition); hard && c != nil && c.State().Err == nil {
		_ = c.Rediscover()
	}
}

func (o *observer) renderAndCompare(ctx context.Context, subject *resolve.Subject, hard bool) *observation {
	manifests := claims.Manifests{Began: time.Now()}
	var err error
	o.state.rendering.Store(true)
	manifests.Rendering, manifests.Desired, err = subject.PrepareTarget(ctx, &o.state.cache.memory, hard)
	o.state.target.Store(manifests.Rendering)
	o.state.rendering.Store(false)
	o.controller.deletions.Claims.Update(o.app, manifests)

	return o.compare(ctx, &observation{
		app:       o.app,
		rendering: manifests.Rendering,
		subject:   subject,
		policy:    subject.Policy(),
		failure:   cmp.Or(err, o.controller.store.Apps.DecodeProblems(o.state.key).Err),
	})
}

// compare returns an observation of the same rendering and the cluster as it is now.
func (o *observer) compare(ctx context.Context, earlier *observation) *observation {
	next := *earlier
	if next.subject == nil {
		return &next
	}
	next.cluster, next.comparison, next.prune = nil, nil, nil
	c, err := next.subject.Connect(ctx)
	if err == nil {
		next.cluster = c
		next.comparison, err = o.compareWithTarget(ctx, &next)
	}
	if err == nil && next.failure == nil {
		next.prune, err = o.controller.deletions.Prune(ctx, o.scope(&next, next.comparison))
	}
	next.failure = cmp.Or(next.failure, err)
	return &next
}

func (o *observer) compareWithTarget(ctx context.Context, observed *observation) (*compare.Comparison, error) {
	rendering := observed.rendering
	if observed.failure != nil {
		rendering = &render.Result{}
	}
	options := resolve.CompareOptions{Main: true, SearchAllKinds: o.takesOver}
	return observed.subject.Compare(ctx, observed.cluster, &o.state.cache.memory, rendering, options)
}

// compareWith compares the cluster with something other than the target.
func (o *observer) compareWith(ctx context.Context, observed *observation, version resolve.Version) (*compare.Comparison, *deletion.Plan, error) {
	rendering, err := observed.subject.Render(ctx, observed.cluster, version, false)
	if err != nil {
		return nil, nil, err
	}
	c, err := observed.subject.Compare(ctx, observed.cluster, &o.state.cache.memory, rendering, resolve.CompareOptions{})
	if err != nil {
		return nil, nil, err
	}
	plan, err := o.controller.deletions.Prune(ctx, o.scope(observed, c))
	return c, plan, err
}

func (o *observer) scope(observed *observation, c *compare.Comparison) deletion.Scope {
	return deletion.Scope{Subject: observed.subject, Comparison: c, Target: observed.rendering, Since: o.began}
}

// newlyContested reports whether a desired object has just turned up with another Application's mark. That one may
// have it from a commit not fetched here yet, and a sync would take the object back with its old content.
func (o *observer) newlyContested(observed *observation) bool {
	if observed.failure != nil {
		return false
	}
	var contested []object.Key
	for _, res := range observed.comparison.Resources {
		if markedByAnother(observed.comparison, res) {
			contested = append(contested, res.Key)
		}
	}
	before := o.state.cache.contested
	o.state.cache.contested = contested
	return slices.ContainsFunc(contested, func(key object.Key) bool {
		_, known := slices.BinarySearchFunc(before, key, object.Key.Compare)
		return !known
	})
}

func markedByAnother(c *compare.Comparison, res *compare.Resource) bool {
	return res.Target != nil && res.Live != nil && !res.Traits.Hook && res.Live.Owner != "" && res.Live.Owner != c.App
}

// target is what the Application should run, at the revisions that were rendered.
func (obs *observation) target() decision.Version {
	version, _ := obs.subject.Target() // An error would be the observation's failure.
	return decision.Version{SourceSet: version.SourceSet, Revisions: obs.rendering.Revisions}
}

// summary is what the record keeps of the rendering.
func (obs *observation) summary() *record.Rendering {
	if obs.failure != nil {
		return nil
	}
	return resolve.Summarize(obs.app, obs.rendering, obs.comparison.Desired)
}

// isTarget reports whether the version is the one that was rendered and compared.
func (obs *observation) isTarget(version resolve.Version) bool {
	return obs.failure == nil && len(version.Manifests) == 0 && !obs.subject.RunsLocalManifests() &&
		decision.SameSources(version.SourceSet, obs.target().SourceSet) &&
		(len(version.Revisions) == 0 || slices.Equal(version.Revisions, obs.rendering.Revisions))
}

// requested returns what a sync would deploy: the target, except for what the request names.
func (obs *observation) requested(request *api.SyncOperation) (resolve.Version, error) {
	version := resolve.Version{SourceSet: request.SourceSet}
	if len(request.AllSources()) == 0 {
		var err error
		if version, err = obs.subject.Target(); err != nil {
			return version, err
		}
	}
	if revisions := request.AllRevisions(); len(revisions) > 0 {
		version.Revisions = revisions
	}
	version.Manifests = request.Manifests
	return version, nil
}
