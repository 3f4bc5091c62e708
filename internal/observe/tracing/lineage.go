package tracing

import (
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/gitopsd/gitopsd/events"
	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/platform/cache"
	"github.com/gitopsd/gitopsd/internal/platform/metrics"
)

// This file joins events into chains of cause and effect, from a push to each Application that it makes Healthy.

const (
	// settling is how long an event waits for its cause, since the bus keeps no order.
	settling = 500 * time.Millisecond
	// mostSteps and mostRollouts bound what is remembered for effects yet to come.
	mostSteps    = 4096
	mostRollouts = 20_000
)

// Step is an event in its chain.
type Step struct {
	events.Meta
	Event events.Event
	// App is the Application that the event is about, if any.
	App string
	// Parent is nil at the start of a chain.
	Parent *Step

	// healthy says that the Application was already Healthy at the end of a sync.
	healthy bool
}

// Root returns the start of the chain.
func (s *Step) Root() *Step {
	for s.Parent != nil {
		s = s.Parent
	}
	return s
}

// FollowerConfig is what a Follower needs.
type FollowerConfig struct {
	// App returns an Application by namespace/name, or nil.
	App func(key string) *api.Application
	// Owns, if set, picks the Applications that this replica accounts for.
	Owns func(*api.Application) bool
	// Export, if set, is given each step that is about an Application, causes first. It must not block.
	Export func(*Step)
}

// Follower listens to events. It is safe for concurrent use.
type Follower struct {
	config FollowerConfig

	mu      sync.Mutex
	waiting []*Step
	steps   *lru.Cache[string, *Step]
	// rollouts holds the last sync step of each Application that has not been Healthy since.
	rollouts *lru.Cache[string, *Step]
}

// NewFollower returns a Follower, which has no goroutine or timer while no event waits.
func NewFollower(config FollowerConfig) *Follower {
	steps := cache.New[string, *Step](mostSteps)
	rollouts := cache.New[string, *Step](mostRollouts)
	return &Follower{config: config, steps: steps, rollouts: rollouts}
}

// Hear takes in an event. The key names the Application that the event is about, and is empty if there is none.
func (f *Follower) Hear(event events.Event, meta events.Meta, key string) {
	step := &Step{Meta: meta, Event: event, App: key}
	if app := f.config.App(key); app != nil {
		step.healthy = app.Status.Health.Status == api.Healthy
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.waiting = append(f.waiting, step)
	if len(f.waiting) == 1 {
		time.AfterFunc(settling, f.settle)
	}
}

// settle links the steps that have waited long enough, in the order in which they happened.
func (f *Follower) settle() {
	f.mu.Lock()
	defer f.mu.Unlock()
	slices.SortStableFunc(f.waiting, func(a, b *Step) int { return a.Time.Compare(b.Time) })
	// A time far ahead comes from a replica whose clock is off, and is not waited for.
	for len(f.waiting) > 0 && time.Since(f.waiting[0].Time).Abs() >= settling {
		f.link(f.waiting[0])
		f.waiting = f.waiting[1:]
	}
	if len(f.waiting) > 0 {
		time.AfterFunc(settling, f.settle)
	} else {
		f.waiting = nil
	}
}

func (f *Follower) link(step *Step) {
	step.Parent, _ = f.steps.Get(step.Cause)
	f.steps.Add(step.ID, step)
	if step.App == "" {
		return
	}
	if app := f.config.App(step.App); app != nil && f.config.Owns != nil && !f.config.Owns(app) {
		return
	}
	f.followRollout(step)
	if f.config.Export != nil {
		f.config.Export(step)
	}
}

// followRollout carries a chain across the waits of a sync, where a watch and no event is the cause of the next step.
func (f *Follower) followRollout(step *Step) {
	last, following := f.rollouts.Get(step.App)
	syncing := false
	if following {
		_, syncing = last.Event.(*events.SyncStarted)
	}
	switch event := step.Event.(type) {
	case *events.SyncStarted:
		f.rollouts.Add(step.App, step)
	case *events.SyncFinished:
		f.rollouts.Remove(step.App)
		if !syncing {
			return
		}
		step.Parent = last
		metrics.Sync.Took(step.Time.Sub(last.Time))
		succeeded := event.Phase == string(api.PhaseSucceeded)
		if succeeded && step.healthy {
			arrive(step)
		} else if succeeded {
			f.rollouts.Add(step.App, step)
		}
	case *events.HealthChanged:
		if last == nil {
			return
		}
		step.Parent = last
		if !syncing && event.To == string(api.Healthy) {
			f.rollouts.Remove(step.App)
			arrive(step)
		}
	}
}

// arrive records the end of a chain, if a push began it.
func arrive(end *Step) {
	switch root := end.Root(); root.Event.(type) {
	case *events.GitPushed:
		metrics.RolledOut("git", end.Time.Sub(root.Time))
	case *events.ImagePushed:
		metrics.RolledOut("image", end.Time.Sub(root.Time))
	}
}
