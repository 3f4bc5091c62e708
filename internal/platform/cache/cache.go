// Package cache keeps the most recently used values, up to a number of entries or of bytes.
package cache

import (
	"math"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// New returns a cache for a constant, positive number of entries.
func New[K comparable, V any](entries int) *lru.Cache[K, V] {
	c, _ := lru.New[K, V](entries) // It refuses only a size below one.
	return c
}

// Sized is a cache that is bounded by the total size of its values. It is safe for concurrent use.
type Sized[K comparable, V any] struct {
	mu          sync.Mutex
	entries     *simplelru.LRU[K, entry[V]]
	used, limit int
}

type entry[V any] struct {
	value V
	size  int
}

// NewSized returns an empty cache.
func NewSized[K comparable, V any](limit int) *Sized[K, V] {
	c := &Sized[K, V]{limit: limit}
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ K, evicted entry[V]) { c.used -= evicted.size })
	return c
}

// Get returns the value of a key, or the zero value.
func (c *Sized[K, V]) Get(key K) (value V, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	kept, found := c.entries.Get(key)
	return kept.value, found
}

// Add replaces the value of a key. A value above the limit is not kept.
func (c *Sized[K, V]) Add(key K, value V, size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(key)
	if size > c.limit {
		return
	}
	c.entries.Add(key, entry[V]{value, size})
	c.used += size
	for c.used > c.limit {
		c.entries.RemoveOldest()
	}
}

// Remove forgets a key.
func (c *Sized[K, V]) Remove(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(key)
}

// RemoveFunc forgets the values that match. The function must not use the cache.
func (c *Sized[K, V]) RemoveFunc(match func(V) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range c.entries.Keys() {
		if kept, _ := c.entries.Peek(key); match(kept.value) {
			c.entries.Remove(key)
		}
	}
}
