package schedule

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// start runs a Scheduler in virtual time. A key's prefix gives its priority, and each run takes this long.
func start(t *testing.T, takes time.Duration) (s *Scheduler, started func() []string) {
	var (
		mu    sync.Mutex
		log   []string
		began = time.Now()
	)
	s = New(Config{
		Classify: func(_ context.Context, key string, prioritized bool) Class {
			switch {
			case strings.HasPrefix(key, "urgent"):
				return Class{Priority: Urgent}
			case strings.HasPrefix(key, "idle") && !prioritized:
				return Class{Priority: Background}
			}
			return Class{Group: key[:1], Limit: 1}
		},
		Work: func(ctx context.Context, run Run) error {
			mu.Lock()
			log = append(log, strings.TrimSuffix(fmt.Sprint(run.Key, " ", time.Since(began), " ", run.LowRate), " false"))
			mu.Unlock()
			select {
			case <-time.After(takes):
			case <-ctx.Done():
			}
			return nil
		},
	})
	go s.Run(t.Context())
	return s, func() []string {
		time.Sleep(time.Hour)
		mu.Lock()
		defer mu.Unlock()
		return slices.Sorted(slices.Values(log))
	}
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAStuckRunHoldsUpItsGroupBrieflyAndNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, started := start(t, time.Minute)
		for _, key := range []string{"a1", "a2", "b1", "urgent1", "urgent2"} {
			s.Add(key)
			synctest.Wait()
		}
		expect(t, started(), "a1 0s", "a2 1s", "b1 0s", "urgent1 0s", "urgent2 0s")
	})
}

func TestAPrioritizedKeyLeavesTheBackground(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, started := start(t, time.Minute)
		for i := range 1000 {
			s.Add(fmt.Sprint("idle", i))
		}
		synctest.Wait()
		s.Add("idle-needed")
		synctest.Wait()
		s.Prioritize("idle-needed")
		expect(t, started()[:1], "idle-needed 0s")
	})
}

func TestTheBackgroundLetsOthersGoFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, started := start(t, 300*time.Millisecond)
		for _, key := range []string{"a1", "a2", "idle"} {
			s.Add(key)
			synctest.Wait()
		}
		expect(t, started(), "a1 0s", "a2 300ms", "idle 600ms")
	})
}

func TestLowRateRunsAreSpreadOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, started := start(t, 0)
		for _, key := range []string{"a", "b", "c"} {
			s.AddAtLowRate(key, 0)
		}
		expect(t, started(), "a 0s true", "b 500ms true", "c 1s true")
	})
}

func TestTheLowRateFollowsTheBacklogAlone(t *testing.T) {
	for backlog, want := range map[int]time.Duration{601: 5 * time.Minute, 3001: 10 * time.Minute, 6001: 10 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			var runs, last atomic.Int64
			s := New(Config{
				Classify: func(context.Context, string, bool) Class { return Class{Priority: Urgent} },
				Work: func(context.Context, Run) error {
					runs.Add(1)
					last.Store(int64(time.Since(began)))
					return nil
				},
			})
			for i := range 10_000 {
				s.ResetBackoff(fmt.Sprint("elsewhere", i))
			}
			for i := range backlog {
				s.AddAtLowRate(fmt.Sprint(i), 0)
			}
			go s.Run(t.Context())
			time.Sleep(time.Hour)
			if took := time.Duration(last.Load()).Round(time.Second); runs.Load() != int64(backlog) || took != want {
				t.Errorf("%d of %d keys ran in %v, want all in %v", runs.Load(), backlog, took, want)
			}
		})
	}
}

func TestOnlyPresentDependentsAreWoken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, started := start(t, 0)
		for _, key := range []string{"a", "b", "c"} {
			s.SetDependencies(key, []string{"db"})
		}
		s.SetDependencies("b", []string{"cache"})
		s.Forget("c")
		s.Changed("db")
		expect(t, started(), "a 0s")
	})
}
