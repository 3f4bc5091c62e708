// Package tracing sends chains of events to an OpenTelemetry collector, one trace for each root cause.
package tracing

import (
	"context"
	"log/slog"
	"reflect"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/gitopsd/gitopsd/internal/platform/cache"
	"github.com/gitopsd/gitopsd/internal/platform/queue"
)

const (
	// mostWaiting bounds the spans that are kept for a collector that is away. Newer ones are dropped.
	mostWaiting = 20_000
	batchSize   = 1000
	batchDelay  = 200 * time.Millisecond
)

// Exporter sends spans in the background. It is safe for concurrent use.
type Exporter struct {
	target  func() Target
	sending *queue.Queue[string]

	mu      sync.Mutex
	waiting []*otlp.Span
	// exported holds the IDs of recent steps, since many effects share one cause.
	exported *lru.Cache[string, struct{}]
	// uploadingTo is the target of the last upload, which cancelUpload ends.
	uploadingTo  Target
	cancelUpload context.CancelFunc
}

// NewExporter returns an Exporter that asks for its target anew each time, and does nothing while that has no address.
func NewExporter(target func() Target) *Exporter {
	e := &Exporter{target: target, cancelUpload: func() {}}
	e.exported = cache.New[string, struct{}](8192)
	e.sending = queue.New("traces", e.send)
	return e
}

// Run sends until the context ends.
func (e *Exporter) Run(ctx context.Context) { e.sending.Run(ctx) }

// Export queues a step and those of its causes that have not been sent. It never blocks.
func (e *Exporter) Export(step *Step) {
	target := e.target()
	if target.Address == "" {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	// The exporter would go on trying a collector that has been replaced.
	if !reflect.DeepEqual(target, e.uploadingTo) {
		e.cancelUpload()
	}
	idle := len(e.waiting) == 0
	for ; step != nil && len(e.waiting) < mostWaiting; step = step.Parent {
		if _, sent := e.exported.Get(step.ID); sent {
			break
		}
		e.exported.Add(step.ID, struct{}{})
		e.waiting = append(e.waiting, spanOf(step))
	}
	// With spans waiting, a run or its retry is already due.
	if idle {
		e.sending.AddAfter("spans", batchDelay)
	}
}

func (e *Exporter) send(ctx context.Context, _ string) error {
	for batch := e.next(0); len(batch) > 0; batch = e.next(len(batch)) {
		err := e.upload(ctx, batch)
		if unreachable(err) {
			return err
		}
		if err != nil {
			slog.Warn("spans were dropped", "count", len(batch), "error", err)
		}
	}
	return nil
}

func (e *Exporter) upload(ctx context.Context, batch []*otlp.Span) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	target := e.target()
	e.mu.Lock()
	e.uploadingTo = target
	e.cancelUpload = cancel
	e.mu.Unlock()
	err := target.upload(ctx, batch)
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// next drops the spans that are done with, and returns the batch after them.
func (e *Exporter) next(done int) []*otlp.Span {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.waiting = e.waiting[done:]
	if len(e.waiting) == 0 {
		e.waiting = nil
	}
	return e.waiting[:min(len(e.waiting), batchSize)]
}
