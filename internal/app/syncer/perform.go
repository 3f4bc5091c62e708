package syncer

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/record"
)

// parallelWrites is how many objects of one kind are written at once.
const parallelWrites = 8

// report is what came of trying one task: a result, or else what it is blocked on.
type report struct {
	result  *api.ResourceResult
	blocked string
	// cause is why the task failed, if that is known.
	cause record.Cause
	// outage is set beside a failure that says nothing of the object, since the server was not there.
	outage error
	// reply is the object as a write has left it.
	reply []byte
}

// perform starts the tasks of one step, a kind at a time, and returns what those that could not start wait for.
func (a *Attempt) perform(ctx context.Context, todo []task, lastStep bool) (blocked []string, err error) {
	// A hook carries the attempt's ID, which must outlive a crash for the hook to be known again.
	if !a.Request.DryRun && slices.ContainsFunc(todo, func(t task) bool { return t.Action == RunHook }) {
		if err := a.Save(ctx); err != nil {
			return nil, err
		}
	}
	if !a.Request.DryRun && !lastStep {
		if err := a.expectStale(ctx, todo); err != nil {
			return nil, err
		}
	}
	for _, batch := range byKind(todo) {
		prunes := batch[0].Action == Prune
		if prunes && a.Request.Prune && !a.Request.DryRun && !a.ClaimsStillValid(ctx) {
			blocked = append(blocked, "the newest commit, to see whether "+batch[0].Key.String()+" is still wanted")
			continue
		}
		reports := inParallel(batch, func(t task) report { return a.try(ctx, t) })
		// A write that was cut short by a shutdown has not failed.
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		var outage error
		for i, r := range reports {
			switch {
			case r.outage != nil:
				// To fail the attempt for it would run its hooks a second time.
				outage = r.outage
			case r.result == nil:
				blocked = append(blocked, r.blocked)
				a.noteRecreation(batch[i])
			case r.reply != nil:
				a.confirmStale(batch[i], r.reply)
				a.addResult(r)
			default:
				a.addResult(r)
			}
		}
		// A failed prune ends the step. A failed write does not, since the rest may mend the rule that refused it.
		if outage != nil || prunes && a.failedOutcome("", api.Sync) != nil {
			return blocked, outage
		}
	}
	return blocked, nil
}

// noteRecreation remembers a blocked task that waits for its deleted object to be gone.
func (a *Attempt) noteRecreation(t task) {
	if t.Action == Apply && t.live != nil && !slices.Contains(a.Record.Recreating, t.Key) {
		a.Record.Recreating = append(a.Record.Recreating, t.Key)
	}
}

// byKind splits tasks into runs of one action on one kind.
func byKind(tasks []task) [][]task {
	var batches [][]task
	for i, t := range tasks {
		if i == 0 || t.Key.Kind != tasks[i-1].Key.Kind || t.Action != tasks[i-1].Action {
			batches = append(batches, nil)
		}
		batches[len(batches)-1] = append(batches[len(batches)-1], t)
	}
	return batches
}

func inParallel[T any](tasks []task, do func(task) T) []T {
	results := make([]T, len(tasks))
	if len(tasks) == 1 {
		results[0] = do(tasks[0])
		return results
	}
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	// A panic is handed to the caller's goroutine, whose queue recovers from it.
	for i, t := range tasks {
		group.Go(func() (err error) {
			defer func() {
				if cause := recover(); cause != nil {
					err = fmt.Errorf("%s: %v", t.Key, cause)
				}
			}()
			results[i] = do(t)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		panic(err)
	}
	return results
}
