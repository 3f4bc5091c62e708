// Package store keeps the objects that configure gitopsd (Applications,
// projects, settings) in memory, fed by watches, and writes them back without
// losing fields that gitopsd does not know.
package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	"github.com/gitopsd/gitopsd/internal/kube"
)

// outageGrace is how long a watch may be down before its objects count as out of date. It outlasts a reconnection.
const outageGrace = 10 * time.Second

// Collection holds all objects of one kind, decoded as T, by namespace/name.
// The values that it hands out are shared: never change one, use Update.
type Collection[T any] struct {
	client *kube.Client
	res    kube.Resource
	watch  kube.WatchOptions

	// changing is held across a change and its listeners, so that they hear changes in order.
	changing  sync.Mutex
	listeners []func(before, after *T)
	// seen is the resource version that the watch has reached.
	seen string

	mu      sync.RWMutex
	entries map[string]*entry[T]
	// keys are those of entries, sorted.
	keys []string
	// failure is why the watch is down, which it has been since failingSince.
	failure      error
	failingSince time.Time
	loaded       chan struct{}
	failed       chan struct{}
}

type entry[T any] struct {
	value           *T
	json            []byte
	resourceVersion string
	problems        DecodeProblems
}

// DecodeProblems is what did not fit T when an object was decoded.
type DecodeProblems struct {
	// UnknownFields are paths such as spec.source.helm.foo.
	UnknownFields []string
	// Err is set when a field has the wrong type. The value is incomplete then.
	Err error
}

// NewCollection returns an empty collection, which Run fills. T embeds metav1.ObjectMeta.
func NewCollection[T any](client *kube.Client, res kube.Resource, watch kube.WatchOptions) *Collection[T] {
	return &Collection[T]{
		client: client, res: res, watch: watch,
		entries: map[string]*entry[T]{}, loaded: make(chan struct{}), failed: make(chan struct{}),
	}
}

// Run watches until the context ends. If the kind is not served yet, it keeps trying.
func (c *Collection[T]) Run(ctx context.Context) { c.client.Watch(ctx, c.res, c.watch, sink[T]{c}) }

// Loaded is closed once the collection holds the server's objects.
func (c *Collection[T]) Loaded() <-chan struct{} { return c.loaded }

// Wait returns when the collection is loaded, or with the cause when the first attempt has failed.
func (c *Collection[T]) Wait(ctx context.Context) error {
	select {
	case <-c.loaded:
	case <-c.failed:
	case <-ctx.Done():
		return ctx.Err()
	}
	if isClosed(c.loaded) {
		return nil
	}
	return c.Err()
}

// Err says why the collection cannot be trusted: its first load has failed, or its watch has been down for long.
func (c *Collection[T]) Err() error {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.failure == nil || isClosed(c.loaded) && time.Since(c.failingSince) < outageGrace {
		return nil
	}
	return fmt.Errorf("reading %s: %w", c.res.Plural, c.failure)
}

// Get returns the object with this namespace/name, or nil.
func (c *Collection[T]) Get(key string) *T {
	if e := c.entry(key); e != nil {
		return e.value
	}
	return nil
}

// JSON returns the object as the server sent it, or nil.
func (c *Collection[T]) JSON(key string) []byte {
	if e := c.entry(key); e != nil {
		return e.json
	}
	return nil
}

// DecodeProblems returns what did not fit when the object was decoded.
func (c *Collection[T]) DecodeProblems(key string) DecodeProblems {
	if e := c.entry(key); e != nil {
		return e.problems
	}
	return DecodeProblems{}
}

// List returns all objects, sorted by namespace/name.
func (c *Collection[T]) List() []*T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	values := make([]*T, 0, len(c.entries))
	for _, key := range c.keys {
		values = append(values, c.entries[key].value)
	}
	return values
}

// OnChange registers a listener and calls it for the objects already there.
// Before is nil for a new object, and after for a deleted one. The listener may
// read the collection, and must neither block nor write to it.
func (c *Collection[T]) OnChange(listener func(before, after *T)) {
	c.changing.Lock()
	defer c.changing.Unlock()
	c.listeners = append(c.listeners, listener)
	for _, value := range c.List() {
		listener(nil, value)
	}
}

func (c *Collection[T]) entry(key string) *entry[T] {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.entries[key]
}

// set stores an entry, or with nil removes one. The caller holds c.changing.
func (c *Collection[T]) set(key string, next *entry[T]) {
	var before, after *T
	c.mu.Lock()
	if old := c.entries[key]; old != nil {
		before = old.value
	}
	if next == nil {
		delete(c.entries, key)
	} else {
		c.entries[key] = next
		after = next.value
	}
	if before == nil || after == nil {
		if at, found := slices.BinarySearch(c.keys, key); found {
			c.keys = slices.Delete(c.keys, at, at+1)
		} else if after != nil {
			c.keys = slices.Insert(c.keys, at, key)
		}
	}
	c.mu.Unlock()
	if before == nil && after == nil {
		return
	}
	for _, listener := range c.listeners {
		listener(before, after)
	}
}

// learn takes in the reply to a request, so that a reader sees its own write
// before the watch brings it, and returns the decoded reply.
func (c *Collection[T]) learn(obj *kube.Object) *entry[T] {
	c.changing.Lock()
	defer c.changing.Unlock()
	key := keyOf(obj)
	old := c.entry(key)
	if old != nil && old.resourceVersion == obj.ResourceVersion {
		return old
	}
	fresh := decode[T](obj)
	// A reply that the watch has passed could bring a deleted object back.
	passed := kube.NotNewer(obj.ResourceVersion, c.seen)
	if !passed && (old == nil || !kube.NotNewer(obj.ResourceVersion, old.resourceVersion)) {
		c.set(key, fresh)
	}
	return fresh
}

// Decode reads an object's JSON as a collection does.
func Decode[T any](data []byte) (*T, DecodeProblems) {
	value := new(T)
	if json.Unmarshal(data, value, kube.JSONOptions, json.RejectUnknownMembers(true)) == nil {
		return value, DecodeProblems{}
	}
	// This decoder takes three times as long, but goes on after a problem and names them all.
	value = new(T)
	unknown, err := kjson.UnmarshalStrict(data, value, kjson.DisallowUnknownFields)
	problems := DecodeProblems{Err: err}
	for _, problem := range unknown {
		if field := kjson.FieldError(nil); errors.As(problem, &field) {
			problems.UnknownFields = append(problems.UnknownFields, field.FieldPath())
		}
	}
	return value, problems
}

func decode[T any](obj *kube.Object) *entry[T] {
	e := &entry[T]{json: obj.JSON, resourceVersion: obj.ResourceVersion}
	e.value, e.problems = Decode[T](obj.JSON)
	// Decoding may have stopped early, and even a broken object needs its name.
	*any(e.value).(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta) = obj.ObjectMeta
	return e
}

func keyOf(obj *kube.Object) string { return obj.Namespace + "/" + obj.Name }

func isClosed(signal chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
