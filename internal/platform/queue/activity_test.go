package queue_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/gitopsd/gitopsd/internal/platform/queue"
)

func TestYieldEndsWithTheWorkOrItsOwnTime(t *testing.T) {
	for name, test := range map[string]struct {
		atMost        int
		longest, want time.Duration
	}{
		"few enough already":     {3, time.Hour, 0},
		"one must end":           {2, time.Hour, time.Second},
		"stuck work has its end": {0, time.Hour, time.Minute},
		"the yield has its end":  {0, 5 * time.Second, 5 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			var activity queue.Activity
			time.AfterFunc(time.Second, activity.Begin(time.Minute))
			time.AfterFunc(2*time.Second, activity.Begin(time.Minute))
			activity.Begin(time.Minute)
			began := time.Now()
			activity.Yield(t.Context(), test.atMost, test.longest)
			if took := time.Since(began); took != test.want {
				t.Errorf("%s: took %v, want %v", name, took, test.want)
			}
		})
	}
}
