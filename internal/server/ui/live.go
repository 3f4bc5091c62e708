package ui

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/gitopsd/gitopsd/internal/platform/queue"
	"github.com/gitopsd/gitopsd/internal/server/service"
)

const (
	eventStream = "text/event-stream"
	// leastPause is between two renderings for one browser. A slow page pauses for longer.
	leastPause = 200 * time.Millisecond
	// calm is how often a page is looked at when nothing says that it has changed. It also keeps proxies from hanging up.
	calm = 10 * time.Second
	// sendTimeout ends the stream of a browser that has stopped reading.
	sendTimeout = time.Minute
)

// stream sends server-sent events.
type stream struct {
	w http.ResponseWriter
}

func openStream(w http.ResponseWriter) stream {
	w.Header().Set("Content-Type", eventStream)
	w.Header().Set("X-Accel-Buffering", "no") // For nginx.
	return stream{w}
}

// send writes the value as JSON, which has no line break that could start another event.
func (s stream) send(event string, value any) error {
	control := http.NewResponseController(s.w)
	// Not every ResponseWriter has deadlines. Under HTTP/2, one that is left standing ends an idle stream.
	_ = control.SetWriteDeadline(time.Now().Add(sendTimeout))
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	fmt.Fprintf(s.w, "event: %s\ndata: ", event)
	encoder := json.NewEncoder(s.w)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	fmt.Fprintln(s.w)
	return control.Flush()
}

// follow sends a page's main part whenever it differs. Each look checks the session and its rights anew.
func (u *ui) follow(w http.ResponseWriter, r *http.Request, look func(*http.Request) (*http.Request, *page, error)) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	out := openStream(w)
	var changed <-chan struct{}
	var shown []byte
	for ctx.Err() == nil {
		began := time.Now()
		request, p, err := look(r)
		if err != nil && service.Classify(err).Code == service.Unauthenticated || err == nil && p.Live == nil {
			_ = out.send("reload", nil) // The stream ends either way.
			return
		} else if err != nil {
			p = errorPage(r, err)
			p.Live = &live{every: calm}
		}
		html, err := u.render(request, p, "main")
		if err != nil {
			return
		}
		if bytes.Equal(html, shown) {
			err = out.send("same", nil)
		} else {
			shown, err = html, out.send("page", string(html))
		}
		if err != nil {
			return
		}
		if changed == nil {
			changed = u.changes(ctx, p.Live.app)
		}
		queue.Pause(ctx, max(leastPause, min(3*time.Since(began), time.Second)), nil)
		queue.Pause(ctx, p.Live.every, changed)
	}
}

// changes holds a signal from the start, since something may have changed during the first look.
func (u *ui) changes(ctx context.Context, app string) <-chan struct{} {
	changed := make(chan struct{}, 1)
	go u.Service.Apps().OnAppChange(ctx, app, func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	return changed
}
