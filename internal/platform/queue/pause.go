package queue

import (
	"context"
	"time"
)

// Pause returns after the longest time, or sooner if the context ends or the signal comes. The signal may be nil.
func Pause(ctx context.Context, longest time.Duration, signal <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-signal:
	case <-time.After(longest):
	}
}
