package service

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gitopsd/gitopsd/internal/kube/store"
	"github.com/gitopsd/gitopsd/internal/server/rbac"
)

// The types of watch events.
const (
	Added    = "ADDED"
	Modified = "MODIFIED"
	Deleted  = "DELETED"
)

// feed tells watchers which objects of a collection have changed. A slow
// watcher skips versions, and so delays nobody and holds no backlog.
type feed[T any] struct {
	*store.Collection[T]

	mu       sync.Mutex
	watchers map[*watcher]struct{}
}

type watcher struct {
	// only is the one key of interest, or "" for all.
	only    string
	changed map[string]struct{}
	wake    chan struct{}
}

func meta[T any](obj *T) metav1.Object { return any(obj).(metav1.Object) }

func newFeed[T any](collection *store.Collection[T]) *feed[T] {
	f := &feed[T]{Collection: collection, watchers: map[*watcher]struct{}{}}
	collection.OnChange(func(before, after *T) { f.tell(cmp.Or(after, before)) })
	return f
}

func (f *feed[T]) tell(changed *T) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.watchers) == 0 {
		return
	}
	key := keyOf(meta(changed))
	for w := range f.watchers {
		if w.only == "" || w.only == key {
			w.changed[key] = struct{}{}
			select {
			case w.wake <- struct{}{}:
			default:
			}
		}
	}
}

// touch tells of the objects that match as if they had changed, because they are shown in another way now.
func (f *feed[T]) touch(match func(*T) bool) {
	f.mu.Lock()
	watched := len(f.watchers) > 0
	f.mu.Unlock()
	if !watched {
		return
	}
	for _, obj := range f.List() {
		if match(obj) {
			f.tell(obj)
		}
	}
}

// follow calls look with the keys that there are, and then with those that changed, until it is done or fails.
func (f *feed[T]) follow(ctx context.Context, only string, look func(keys []string) (done bool, err error)) error {
	w := &watcher{only: only, changed: map[string]struct{}{}, wake: make(chan struct{}, 1)}
	f.mu.Lock()
	f.watchers[w] = struct{}{}
	f.mu.Unlock()
	defer func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.watchers, w)
	}()
	for keys := f.keys(only); ; {
		if done, err := look(keys); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-w.wake:
		}
		f.mu.Lock()
		keys = slices.Sorted(maps.Keys(w.changed))
		clear(w.changed)
		f.mu.Unlock()
	}
}

func (f *feed[T]) keys(only string) []string {
	if only != "" {
		return []string{only}
	}
	var keys []string
	for _, obj := range f.List() {
		keys = append(keys, keyOf(meta(obj)))
	}
	return keys
}

// watch describes one stream of a feed's objects.
type watch[T any] struct {
	only string
	// known says which versions the client has from a list already. It may be nil.
	known func(*T) bool
	// visible is asked for every version, with the rights of that moment.
	visible func(*rbac.Rights, *T) bool
	send    func(eventType string, obj *T) error
	// show and same may be nil. Show returns a function that turns a stored object, or nil, into
	// what is sent. Same reports whether two such are alike.
	show func() func(*T) *T
	same func(a, b *T) bool
}

// stream sends an object's versions while it is visible, and then the last of those as deleted.
func (f *feed[T]) stream(ctx context.Context, s *Service, w watch[T]) error {
	shown, first := map[string]*T{}, true
	return f.follow(ctx, w.only, func(keys []string) (bool, error) {
		rights, err := s.rights(ctx)
		show := func(obj *T) *T { return obj }
		if w.show != nil {
			show = w.show()
		}
		for _, key := range keys {
			if err != nil {
				break
			}
			before, now := shown[key], show(f.Get(key))
			switch visible := now != nil && w.visible(rights, now); {
			case !visible && before != nil:
				delete(shown, key)
				err = w.send(Deleted, before)
			case !visible || now == before || w.same != nil && w.same(before, now):
			case before != nil:
				shown[key] = now
				err = w.send(Modified, now)
			default:
				shown[key] = now
				if !first || w.known == nil || !w.known(now) {
					err = w.send(Added, now)
				}
			}
		}
		first = false
		return false, err
	})
}
