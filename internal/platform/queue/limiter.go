package queue

import (
	"container/list"
	"context"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/gitopsd/gitopsd/internal/platform/metrics"
)

// Limiter lets a bounded number of callers proceed at once, in order of arrival.
// Each caller states the bound, so a changed setting applies straight away. The
// zero value is ready to use.
type Limiter struct {
	// Name, if set, has the waits appear in metrics.
	Name string

	mu      sync.Mutex
	limit   int
	active  int
	waiting list.List
}

// Acquire waits for a turn. Unless it fails, Release must follow.
func (l *Limiter) Acquire(ctx context.Context, limit int) error {
	if l.Name != "" {
		defer metrics.Waited(l.Name, time.Now())
	}
	turn := make(chan struct{})
	l.mu.Lock()
	l.limit = max(limit, 1)
	place := l.waiting.PushBack(turn)
	l.admit()
	l.mu.Unlock()

	select {
	case <-turn:
		return nil
	case <-ctx.Done():
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case <-turn:
		l.active--
		l.admit()
	default:
		l.waiting.Remove(place)
	}
	return ctx.Err()
}

// AcquireFor is Acquire for a turn that ends by itself after some time, so that a caller which is
// stuck holds up the others only that long. Release may be called more than once.
func (l *Limiter) AcquireFor(ctx context.Context, limit int, longest time.Duration) (release func(), err error) {
	if err := l.Acquire(ctx, limit); err != nil {
		return nil, err
	}
	return within(longest, l.Release), nil
}

// within has end called once: by the function that it returns, or else after the longest time.
func within(longest time.Duration, end func()) func() {
	endOnce := sync.OnceFunc(end)
	timer := time.AfterFunc(longest, endOnce)
	return func() {
		timer.Stop()
		endOnce()
	}
}

// Release ends a turn.
func (l *Limiter) Release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.active--
	l.admit()
}

func (l *Limiter) admit() {
	for l.active < l.limit && l.waiting.Len() > 0 {
		l.active++
		close(l.waiting.Remove(l.waiting.Front()).(chan struct{}))
	}
}

// mostLimiters bounds a Limiters. One that is dropped while in use only lets a few more callers through.
const mostLimiters = 4096

// Limiters holds a Limiter for each key in recent use. The zero value is ready.
type Limiters struct {
	// Name is that of each Limiter.
	Name string

	mu    sync.Mutex
	byKey *simplelru.LRU[string, *Limiter]
}

// Of returns the key's Limiter.
func (l *Limiters) Of(key string) *Limiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byKey == nil {
		l.byKey, _ = simplelru.NewLRU[string, *Limiter](mostLimiters, nil) // The size is positive.
	}
	limiter, found := l.byKey.Get(key)
	if !found {
		limiter = &Limiter{Name: l.Name}
		l.byKey.Add(key, limiter)
	}
	return limiter
}
