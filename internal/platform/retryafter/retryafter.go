// Package retryafter remembers which servers have asked for a pause, so that every caller in the process keeps to it.
package retryafter

import (
	"crypto/sha256"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/gitopsd/gitopsd/internal/platform/cache"
)

// longest keeps one wrong header from silencing a server for days.
const longest = time.Hour

var (
	mu sync.Mutex
	// pauses holds keys as digests, since keys contain tokens.
	pauses = cache.New[[sha256.Size]byte, time.Time](1024)
)

// Error is returned in place of a call that a server has asked not to get yet.
type Error struct{ Until time.Time }

func (e *Error) Error() string {
	return "the server's rate limit lasts until " + e.Until.UTC().Format(time.RFC3339)
}

// Of returns the end of the pause that a failed reply asks for, or zero.
func Of(header http.Header) time.Time {
	if seconds, err := strconv.ParseInt(header.Get("Retry-After"), 10, 32); err == nil {
		return time.Now().Add(time.Duration(seconds) * time.Second)
	}
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return date
	}
	for _, prefix := range []string{"X-RateLimit-", "RateLimit-"} {
		reset, err := strconv.ParseInt(header.Get(prefix+"Reset"), 10, 64)
		if err == nil && header.Get(prefix+"Remaining") == "0" {
			return time.Unix(reset, 0)
		}
	}
	return time.Time{}
}

// Pause makes Check fail for a key until the given time. A pause is never shortened.
func Pause(key string, until time.Time) {
	if time.Until(until) > longest {
		until = time.Now().Add(longest)
	}
	mu.Lock()
	defer mu.Unlock()
	digest := sha256.Sum256([]byte(key))
	if current, _ := pauses.Get(digest); until.After(current) {
		pauses.Add(digest, until)
	}
}

// Check returns an *Error while a key is paused.
func Check(key string) error {
	if until, _ := pauses.Get(sha256.Sum256([]byte(key))); time.Now().Before(until) {
		return &Error{until}
	}
	return nil
}
