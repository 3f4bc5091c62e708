// Package schedule decides when work on a key runs. It has queues, priorities and limits, and knows nothing of syncing.
package schedule

import (
	"context"
	"runtime"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/util/workqueue"

	"github.com/gitopsd/gitopsd/internal/platform/queue"
)

const (
	// A run keeps its slot no longer than this, so that one which is stuck holds up the others only briefly.
	backgroundSlotTime = 250 * time.Millisecond
	normalSlotTime     = time.Second
	// burst is the number of runs at work above which those that have done theirs yield.
	burst = 4
	// longestYield is how long a run lets others go first, so that constant work elsewhere cannot starve it.
	longestYield = 2 * time.Second
	// AddAtLowRate lets this many keys run in a second, or as many more as it takes to get through all in lowRateRound.
	lowRatePerSecond = 2
	lowRateRound     = 10 * time.Minute
	longestBackoff   = 2 * time.Minute
)

// Priority orders runs when there are many.
type Priority int

// The priorities.
const (
	// Normal runs are limited within their group.
	Normal Priority = iota
	// Urgent runs start at once.
	Urgent
	// Background runs share a narrow limit of their own, and let the others go first.
	Background
)

// Class says how a run waits for its start.
type Class struct {
	Priority Priority
	// Group names the Normal runs that share Limit.
	Group string
	Limit int
}

// Run is one run of a key.
type Run struct {
	Key string
	// LowRate says that the key's turn from AddAtLowRate has come.
	LowRate bool
	// ReleaseSlot lets another run start before this one returns.
	ReleaseSlot func()
	// Yield is for after ReleaseSlot. It lets a burst of other runs go first, unless this one is Urgent.
	Yield func()
}

// Config is what a Scheduler needs.
type Config struct {
	// Name appears in logs and metrics.
	Name string
	// Classify is called before each run. Prioritized says that Background is not to be had.
	Classify func(ctx context.Context, key string, prioritized bool) Class
	Work     func(ctx context.Context, run Run) error
}

// Scheduler runs work by key. Repeats merge, and one key never runs twice at once. No method blocks, except Run.
type Scheduler struct {
	config  Config
	queue   *queue.Queue[string]
	lowRate workqueue.TypedDelayingInterface[string]
	// A run holds far more memory than a wait does, and what outlives a thousand runs at once lies scattered
	// over all their pages. Hence the limits.
	backgroundLimit queue.Limiter
	limitByGroup    queue.Limiters
	// foreground counts the runs that are at work and not in the background, and those that may turn out to be.
	foreground queue.Activity

	mu   sync.Mutex
	keys map[string]*keyState
	// dependents holds, for each key, those that run again when it changes.
	dependents map[string]map[string]bool
}

type keyState struct {
	// interrupt is set while a run waits for its slot.
	interrupt    context.CancelFunc
	prioritized  bool
	lowRateTurn  bool
	failures     int
	dependencies []string
}

// New returns a Scheduler that holds keys until Run is called.
func New(config Config) *Scheduler {
	s := &Scheduler{
		config:     config,
		lowRate:    workqueue.NewTypedDelayingQueue[string](),
		keys:       map[string]*keyState{},
		dependents: map[string]map[string]bool{},
	}
	s.backgroundLimit.Name = "warm-ups"
	s.limitByGroup.Name = "runs"
	s.queue = queue.New(config.Name, s.run)
	return s
}

// Run works until the context ends and every run has returned.
func (s *Scheduler) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { s.queue.Run(ctx) })
	running.Go(func() { s.runLowRate(ctx) })
	running.Wait()
}

// Add asks for a run.
func (s *Scheduler) Add(key string) { s.queue.Add(key) }

// AddAt asks for a run at this time. The zero time asks for none.
func (s *Scheduler) AddAt(key string, moment time.Time) {
	if !moment.IsZero() {
		s.queue.AddAfter(key, time.Until(moment))
	}
}

// AddAtLowRate asks for a run after the delay, and then only as one of a few each second.
func (s *Scheduler) AddAtLowRate(key string, delay time.Duration) { s.lowRate.AddAfter(key, delay) }

// AddWithBackoff asks for a run after a pause that doubles with each call, until ResetBackoff.
func (s *Scheduler) AddWithBackoff(key string) {
	s.with(key, func(k *keyState) {
		s.queue.AddAfter(key, min(time.Second<<min(k.failures, 8), longestBackoff))
		k.failures++
	})
}

// ResetBackoff makes the next pause of AddWithBackoff the shortest.
func (s *Scheduler) ResetBackoff(key string) { s.with(key, func(k *keyState) { k.failures = 0 }) }

// RequeueNow ends a run's wait for its slot, and asks for another, which is classified anew.
func (s *Scheduler) RequeueNow(key string) {
	s.with(key, func(k *keyState) {
		if k.interrupt != nil {
			k.interrupt()
		}
	})
	s.queue.Add(key)
}

// Prioritize keeps the key's runs out of the background from now on.
func (s *Scheduler) Prioritize(key string) {
	var already bool
	s.with(key, func(k *keyState) { already, k.prioritized = k.prioritized, true })
	if !already {
		s.RequeueNow(key)
	}
}

// SetDependencies has the key run whenever Changed is called for one of the others.
func (s *Scheduler) SetDependencies(key string, others []string) {
	s.with(key, func(k *keyState) {
		for _, other := range k.dependencies {
			delete(s.dependents[other], key)
			if len(s.dependents[other]) == 0 {
				delete(s.dependents, other)
			}
		}
		k.dependencies = others
		for _, other := range others {
			if s.dependents[other] == nil {
				s.dependents[other] = map[string]bool{}
			}
			s.dependents[other][key] = true
		}
	})
}

// Changed asks for a run of each key that depends on this one.
func (s *Scheduler) Changed(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for dependent := range s.dependents[key] {
		s.queue.Add(dependent)
	}
}

// Forget drops what is known of a key. Call it from the key's own run.
func (s *Scheduler) Forget(key string) {
	s.SetDependencies(key, nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	if interrupt := s.keys[key].interrupt; interrupt != nil {
		s.keys[key] = &keyState{interrupt: interrupt}
	} else {
		delete(s.keys, key)
	}
}

func (s *Scheduler) with(key string, change func(*keyState)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keys[key] == nil {
		s.keys[key] = &keyState{}
	}
	change(s.keys[key])
}

func (s *Scheduler) run(ctx context.Context, key string) error {
	priority, release, admitted := s.acquireSlot(ctx, key)
	if !admitted {
		return nil
	}
	defer release()
	run := Run{Key: key, ReleaseSlot: release, Yield: func() {
		if priority != Urgent {
			s.foreground.Yield(ctx, burst, longestYield)
		}
	}}
	s.with(key, func(k *keyState) { run.LowRate, k.lowRateTurn = k.lowRateTurn, false })
	return s.config.Work(ctx, run)
}

// acquireSlot waits until the run may start. If it is not admitted, another run is queued.
func (s *Scheduler) acquireSlot(ctx context.Context, key string) (_ Priority, release func(), admitted bool) {
	// This comes before Classify reads anything, since a change after that must end the wait.
	waiting, interrupt := context.WithCancel(ctx)
	defer interrupt()
	var prioritized bool
	s.with(key, func(k *keyState) { k.interrupt, prioritized = interrupt, k.prioritized })
	defer s.with(key, func(k *keyState) { k.interrupt = nil })

	classified := s.foreground.Begin(normalSlotTime)
	defer classified()
	class := s.config.Classify(ctx, key, prioritized)
	switch class.Priority {
	case Urgent:
		return Urgent, s.foreground.Begin(normalSlotTime), true
	case Background:
		classified()
		release, err := s.backgroundLimit.AcquireFor(waiting, 2*runtime.GOMAXPROCS(0), backgroundSlotTime)
		// The slot's time runs on meanwhile, so that constant work in the foreground cannot slow the background to a stop.
		s.foreground.Yield(waiting, 0, longestYield)
		return Background, release, err == nil
	}
	releaseSlot, err := s.limitByGroup.Of(class.Group).AcquireFor(waiting, class.Limit, normalSlotTime)
	if err != nil {
		return Normal, nil, false
	}
	end := s.foreground.Begin(normalSlotTime)
	return Normal, func() { releaseSlot(); end() }, true
}

func (s *Scheduler) runLowRate(ctx context.Context) {
	context.AfterFunc(ctx, s.lowRate.ShutDown)
	limiter := rate.NewLimiter(lowRatePerSecond, 1)
	// The rate follows the backlog, and not the number of keys, most of which may be other replicas' to run.
	var backlog int
	for limiter.Wait(ctx) == nil {
		key, closed := s.lowRate.Get()
		if closed {
			return
		}
		s.lowRate.Done(key)
		if waiting := s.lowRate.Len(); waiting == 0 || waiting > backlog {
			backlog = waiting
		}
		limiter.SetLimit(rate.Limit(max(lowRatePerSecond, float64(backlog)/lowRateRound.Seconds())))
		s.with(key, func(k *keyState) { k.lowRateTurn = true })
		s.queue.Add(key)
	}
}
