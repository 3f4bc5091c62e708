// Package sandbox runs jobs in long-lived child processes of this program. Go can
// neither stop a goroutine nor survive running out of memory, so only a process
// gives a tenant's template or expression a deadline and a memory cap.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	// retireAfter is how long a child other than the last one stays idle.
	retireAfter = 2 * time.Second
	// heavyTraffic ends a child after its job, since both ends of its pipes keep buffers of the largest size they met.
	heavyTraffic = 8 << 20
)

var (
	// ErrLimit marks a job that was stopped for the time or memory it took.
	ErrLimit = errors.New("stopped")
	// ErrUnavailable marks a failure that says nothing about the job.
	ErrUnavailable = errors.New("no child process is available")

	errTooSlow = errors.New("the job must wait for the slow lane")
)

// Limits bounds one job.
type Limits struct {
	Time   time.Duration
	Memory int64
	// Errors name the activity, such as "rendering", and the setting of the limit that it met.
	Activity, TimeSetting, MemorySetting string
}

// Exchange sends a message to the other process and decodes its answer. Both travel as gob.
type Exchange func(message, answer any) error

// Pool has two lanes of equal width. A job starts in the quick one and moves to
// the slow one when it outlasts patience; if that is full, the job is ended and
// waits its turn there. So stuck jobs, however many, never hold up quick ones for long.
type Pool struct {
	argument    string
	patience    time.Duration
	quick, slow lane
	closed      context.Context //nolint:containedctx // It ends the running jobs on Close.
	close       context.CancelFunc

	mu   sync.Mutex
	idle []*child
}

type lane chan struct{}

// New returns a pool whose lanes run `width` jobs at once. Children start when they
// are needed, with the argument that the program has given to ServeIfChild.
func New(argument string, width int, patience time.Duration) *Pool {
	p := &Pool{argument: argument, patience: patience, quick: make(lane, width), slow: make(lane, width)}
	p.closed, p.close = context.WithCancel(context.Background())
	return p
}

// Close ends all children.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.close()
	for _, c := range p.idle {
		c.end()
	}
	p.idle = nil
}

// Run calls talk to send a job to a child and see it through. It may start the job a second
// time. Talk runs on the caller's goroutine, and returns no error but the exchange's.
func (p *Pool) Run(ctx context.Context, limits Limits, talk func(Exchange) error) error {
	err := p.runIn(ctx, p.quick, limits, talk)
	switch {
	case errors.Is(err, errTooSlow):
		return p.runIn(ctx, p.slow, limits, talk)
	case errors.Is(err, ErrUnavailable): // The child may have been killed while it was idle.
		return p.runIn(ctx, p.quick, limits, talk)
	}
	return err
}

func (p *Pool) runIn(ctx context.Context, first lane, limits Limits, talk func(Exchange) error) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	defer context.AfterFunc(p.closed, func() { abort(ErrUnavailable) })()
	select {
	case first <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer p.hold(first, abort)()

	c, err := p.take()
	if err != nil {
		return fmt.Errorf("%w: starting one: %w", ErrUnavailable, err)
	}
	spare := context.AfterFunc(ctx, c.kill)
	err = c.converse(limits, talk, abort)
	if spare() && err == nil {
		p.put(c)
		return nil
	}
	c.end()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return c.causeOfDeath(limits)
}

// hold looks after a place in a lane, moving it out of the quick lane in time, until leave is called.
func (p *Pool) hold(place lane, abort context.CancelCauseFunc) (leave func()) {
	if place == p.slow {
		return func() { <-p.slow }
	}
	moved := make(chan bool, 1)
	timer := time.AfterFunc(p.patience, func() {
		select {
		case p.slow <- struct{}{}:
			moved <- true
		default:
			abort(errTooSlow)
			moved <- false
		}
		<-p.quick
	})
	return func() {
		if timer.Stop() {
			<-p.quick
		} else if <-moved {
			<-p.slow
		}
	}
}

// take prefers the child that worked last, so that the others can retire.
func (p *Pool) take() (*child, error) {
	p.mu.Lock()
	if len(p.idle) == 0 {
		p.mu.Unlock()
		return startChild(p.argument)
	}
	defer p.mu.Unlock()
	c := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	c.retire.Stop()
	return c, nil
}

func (p *Pool) put(c *child) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed.Err() != nil || c.traffic > heavyTraffic || c.large {
		go c.end()
		return
	}
	p.idle = append(p.idle, c)
	c.retire = time.AfterFunc(retireAfter, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		switch i := slices.Index(p.idle, c); {
		case i < 0:
		case len(p.idle) > 1:
			p.idle = slices.Delete(p.idle, i, i+1)
			go c.end()
		case len(p.quick) > 0: // It may not be the last one for long.
			c.retire.Reset(retireAfter)
		}
	})
}
