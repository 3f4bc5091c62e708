package handlers

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gitopsd/gitopsd/test/must"
)

func paddedPush(ctx context.Context, size int) *http.Request {
	request := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", strings.NewReader(hubPush+strings.Repeat(" ", size-len(hubPush))))
	request.Header.Set("X-GitHub-Event", "push")
	return request
}

func TestABodyMayHave25MiBByDefault(t *testing.T) {
	for size, want := range map[int]int{25 << 20: http.StatusOK, 25<<20 + 1: http.StatusRequestEntityTooLarge} {
		hook, published := newGitWebhook(nil)
		reply := httptest.NewRecorder()
		hook.ServeHTTP(reply, paddedPush(t.Context(), size))
		if reply.Code != want || (len(*published) > 0) != (want == http.StatusOK) {
			t.Errorf("%d bytes: status %d and %d events", size, reply.Code, len(*published))
		}
	}
}

func TestLargeBodiesTakeTurnsAndHoldUpNoSmallOne(t *testing.T) {
	hook, _ := newGitWebhook(nil)
	for range largeBodySlots {
		hook.slots <- struct{}{}
	}
	// A sender whose patience is already over shows who would have had to wait.
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	for size, want := range map[int]int{largeBody: http.StatusOK, largeBody + 1: http.StatusServiceUnavailable} {
		reply := httptest.NewRecorder()
		if hook.ServeHTTP(reply, paddedPush(impatient, size)); reply.Code != want {
			t.Errorf("%d bytes: got %d, want %d", size, reply.Code, want)
		}
	}
}

// hurried moves the read deadline that a handler sets into the past, and notes how far off it was.
type hurried struct {
	http.ResponseWriter
	allowed chan time.Duration
}

func (h hurried) SetReadDeadline(deadline time.Time) error {
	h.allowed <- time.Until(deadline)
	return http.NewResponseController(h.ResponseWriter).SetReadDeadline(time.Now())
}

func TestABodyThatNeverEndsIsRefused(t *testing.T) {
	hook, published := newGitWebhook(nil)
	allowed := make(chan time.Duration, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { hook.ServeHTTP(hurried{w, allowed}, r) }))
	defer server.Close()
	conn := must.Get(new(net.Dialer).DialContext(t.Context(), "tcp", server.Listener.Addr().String()))
	defer conn.Close()
	must.Get(fmt.Fprint(conn, "POST / HTTP/1.1\r\nHost: a\r\nX-GitHub-Event: push\r\nContent-Length: 100\r\n\r\n{"))
	status := must.Get(bufio.NewReader(conn).ReadString('\n'))
	if !strings.Contains(status, "400") || len(*published) > 0 || <-allowed > 30*time.Second {
		t.Errorf("got %q and %d events", status, len(*published))
	}
}
