// Package reconcile takes each Application from revision to status.
//
// Events and watches only put an Application's key on a queue (triggers.go). Each run then has five parts:
//
//   - The record (package record) is the typed state that lasts.
//   - The observer gathers the facts about the Application afresh.
//   - The decision (package decision) is a pure function of the facts and the record.
//   - The operation (package operation) is a state machine, which goes as far as it can without waiting.
//   - The scheduler (package schedule) says when the next run is.
//
// The run ends with one write of the status, if that differs. reconcile.go shows it all on one page.
package reconcile

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/gitopsd/gitopsd/events"
	"github.com/gitopsd/gitopsd/internal/app/claims"
	"github.com/gitopsd/gitopsd/internal/app/deletion"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
	"github.com/gitopsd/gitopsd/internal/app/timeline"
	"github.com/gitopsd/gitopsd/internal/kube/cluster"
	"github.com/gitopsd/gitopsd/internal/kube/eventrecorder"
	"github.com/gitopsd/gitopsd/internal/kube/store"
	"github.com/gitopsd/gitopsd/internal/platform/queue"
	"github.com/gitopsd/gitopsd/internal/source/git"
	"github.com/gitopsd/gitopsd/internal/source/render"
	"github.com/gitopsd/gitopsd/reconcile/internal/schedule"
)

// Config is what a Controller needs.
type Config struct {
	Store    *store.Store
	Renderer *render.Renderer
	Git      *git.Store
	Bus      *events.Bus
	Recorder *eventrecorder.Recorder
	// Local reaches the cluster that gitopsd runs in.
	Local *rest.Config
	// Owns reports whether this replica works on the Applications with a destination.
	Owns func(destination string) bool
	// Shadow reports whether Argo CD runs, and leaves only the switched Applications to gitopsd.
	Shadow func() bool
}

// Controller reconciles all Applications.
type Controller struct {
	config    Config
	store     *store.Store
	inspector *resolve.Inspector
	deletions deletion.Planner
	journal   *timeline.Journal

	scheduler *schedule.Scheduler
	// fetched holds the repositories in which to find the Applications whose files changed.
	fetched *queue.Queue[string]
	// revisionOnlyWrites holds the repositories in which to find the Applications that only have a new revision to show.
	revisionOnlyWrites *queue.Queue[string]
	// trims has one key, and runs when the caches are to be brought in line with this replica's share.
	trims *queue.Queue[struct{}]
	// syncs bounds the syncs that are writing, in all clusters together.
	syncs queue.Limiter
	// syncsByNamespace bounds those in each namespace of each cluster.
	syncsByNamespace queue.Limiters
	// statusWrites is kept narrow, so that the applies go first when there is much to do.
	statusWrites queue.Limiter

	mu     sync.Mutex
	states map[string]*appState
	// causes holds the last event about each repository in fetched.
	causes map[string]string
}

// New returns a Controller. Its connections to clusters last until the context ends.
func New(ctx context.Context, config Config) *Controller {
	c := &Controller{
		config:  config,
		store:   config.Store,
		journal: timeline.NewJournal(),
		states:  map[string]*appState{},
		causes:  map[string]string{},
	}
	c.syncs.Name = "syncs"
	c.statusWrites.Name = "status-writes"
	c.scheduler = schedule.New(schedule.Config{Name: "applications", Classify: c.classify, Work: c.reconcile})
	c.fetched = queue.New("repositories", c.triage)
	c.revisionOnlyWrites = queue.New("moved-repositories", c.queueRevisionOnlyWrites)
	c.trims = queue.New("trims", c.trim)
	wake := func(instance string) { c.scheduler.Add(c.keyOf(instance)) }
	c.inspector = &resolve.Inspector{
		Store:    c.store,
		Renderer: config.Renderer,
		Clusters: cluster.NewSet(ctx, config.Local, c.store.Settings, cluster.Applications{Wake: wake, Keeps: c.keeps}),
	}
	c.deletions = deletion.Planner{Inspector: c.inspector, Claims: claims.New(c.inspector)}
	return c
}

// Inspector returns the means to look at Applications through the Controller's caches.
func (c *Controller) Inspector() *resolve.Inspector { return c.inspector }

// Deletions returns the means to find out what a deletion would take with it.
func (c *Controller) Deletions() deletion.Planner { return c.deletions }

// Journal returns the recent events from which the timelines of operations are made.
func (c *Controller) Journal() *timeline.Journal { return c.journal }

// Run reconciles until the context ends.
func (c *Controller) Run(ctx context.Context) {
	logHealthProblems(c.store.Settings.Current())
	var running sync.WaitGroup
	running.Go(func() { c.scheduler.Run(ctx) })
	running.Go(func() { c.fetched.Run(ctx) })
	running.Go(func() { c.revisionOnlyWrites.Run(ctx) })
	c.trims.AddAfter(struct{}{}, trimInterval)
	running.Go(func() { c.trims.Run(ctx) })
	running.Wait()
}

func (c *Controller) allStates() []*appState {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.AppendSeq(make([]*appState, 0, len(c.states)), maps.Values(c.states))
}

func (c *Controller) stateOf(key string) *appState {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.states[key]
}

// keyOf undoes Application.InstanceName. Neither a name nor a namespace can hold an underscore.
func (c *Controller) keyOf(instance string) string {
	if namespace, name, found := strings.Cut(instance, "_"); found {
		return namespace + "/" + name
	}
	return c.store.Namespace + "/" + instance
}
