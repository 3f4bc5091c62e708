package queue

import (
	"context"
	"sync"
	"time"
)

// Activity counts the work that is going on, so that other work can let it go first. The zero value is ready.
type Activity struct {
	mu     sync.Mutex
	active int
	// quiet holds, for each count that someone waits for, a channel that is closed on reaching it.
	quiet map[int]chan struct{}
}

// Begin counts one piece of work until end is called, or for the longest time if it is stuck. End may be called again.
func (a *Activity) Begin(longest time.Duration) (end func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.active++
	return within(longest, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.active--
		if quiet := a.quiet[a.active]; quiet != nil {
			close(quiet)
			delete(a.quiet, a.active)
		}
	})
}

// Yield returns when at most this many pieces of work are going on, or after the longest time.
func (a *Activity) Yield(ctx context.Context, atMost int, longest time.Duration) {
	a.mu.Lock()
	if a.active <= atMost {
		a.mu.Unlock()
		return
	}
	if a.quiet == nil {
		a.quiet = map[int]chan struct{}{}
	}
	if a.quiet[atMost] == nil {
		a.quiet[atMost] = make(chan struct{})
	}
	quiet := a.quiet[atMost]
	a.mu.Unlock()
	Pause(ctx, longest, quiet)
}
