package cluster

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/kube"
)

// Ref is an object's key and the version in which to read it.
type Ref struct {
	Resource kube.Resource
	Key      object.Key
}

// Query asks for an Application's live objects.
type Query struct {
	App string
	// Wanted are the objects that its manifests name. A change to one wakes it.
	Wanted []Ref
	// Known are objects that it had before. Their kinds are searched for its marks too.
	Known []Ref
	// Replaces says that objects wanted by earlier queries no longer matter.
	Replaces bool
	// Search, if set, looks for its marks in all other kinds too.
	Search *Search
}

// View returns those of the wanted objects that exist, and all others that bear
// the Application's mark. If any of their kinds cannot be read, it fails.
func (c *Cluster) View(ctx context.Context, query Query) (map[object.Key]*Object, error) {
	watches, err := c.follow(query)
	if err != nil {
		return nil, err
	}
	if err := waitForAll(ctx, watches); err != nil {
		return nil, err
	}
	if query.Search != nil {
		if err := c.search(ctx, *query.Search); err != nil {
			return nil, err
		}
	}
	if err := c.watchFound(ctx, query.App); err != nil {
		return nil, err
	}
	view := c.collect(query)
	for key, obj := range view {
		if obj.JSON != nil {
			continue
		}
		// Only its name was kept, since nobody here had use for more.
		view[key], err = c.Fetch(ctx, Ref{*obj.Resource, key})
		if err != nil {
			return nil, err
		}
		// It may have been marked by another Application meanwhile.
		wanted := slices.ContainsFunc(query.Wanted, func(ref Ref) bool { return ref.Key == key })
		if view[key] == nil || !wanted && view[key].Owner != query.App {
			delete(view, key)
		}
	}
	return view, nil
}

// Expect starts the watches that a View of these objects will need. It does not wait for them.
func (c *Cluster) Expect(refs []Ref) {
	_, _ = c.follow(Query{Known: refs}) // Only a wanted object can be an error.
}

func waitForAll(ctx context.Context, watches []*watch) error {
	for _, w := range watches {
		if err := w.wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

// watchFound watches the kinds in which a search has found the Application's mark.
func (c *Cluster) watchFound(ctx context.Context, app string) error {
	c.mu.Lock()
	var watches []*watch
	for _, where := range c.searches.found[app] {
		if _, served := c.catalog.Find(where.res.GroupKind(), where.res.Version); served {
			watches = append(watches, c.watchOf(where.res, where.namespace))
		}
	}
	delete(c.searches.found, app)
	c.mu.Unlock()
	return waitForAll(ctx, watches)
}

func (c *Cluster) follow(query Query) ([]*watch, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if query.Replaces {
		c.unfollow(query.App)
	}
	var watches []*watch
	need := func(ref Ref) {
		if w := c.watchOf(ref.Resource, ref.Key.Namespace); !slices.Contains(watches, w) {
			watches = append(watches, w)
		}
	}
	for _, ref := range query.Wanted {
		if err := c.reaches(ref.Resource, ref.Key.Namespace); err != nil {
			return nil, fmt.Errorf("%s: %w", ref.Key, err)
		}
		need(ref)
		if !slices.Contains(c.followers[ref.Key], query.App) {
			c.followers[ref.Key] = append(c.followers[ref.Key], query.App)
			c.follows[query.App] = append(c.follows[query.App], ref.Key)
		}
	}
	for _, ref := range query.Known {
		if c.reaches(ref.Resource, ref.Key.Namespace) == nil {
			need(ref)
		}
	}
	return watches, nil
}

// unfollow is called with c.mu held.
func (c *Cluster) unfollow(app string) {
	for _, key := range c.follows[app] {
		c.followers[key] = slices.DeleteFunc(c.followers[key], func(other string) bool { return other == app })
		if len(c.followers[key]) == 0 {
			delete(c.followers, key)
		}
	}
	c.follows[app] = nil
}

func (c *Cluster) collect(query Query) map[object.Key]*Object {
	c.mu.Lock()
	defer c.mu.Unlock()
	view := make(map[object.Key]*Object, len(query.Wanted))
	for obj := range c.owned[query.App] {
		// A kind may be watched in two versions; always take the same one.
		if other := view[obj.Key]; other == nil || other.Resource.Version < obj.Resource.Version {
			view[obj.Key] = obj
		}
	}
	for _, ref := range query.Wanted {
		delete(view, ref.Key)
		if obj := c.cached(ref); obj != nil {
			view[ref.Key] = obj
		}
	}
	return view
}

// cached is called with c.mu held.
func (c *Cluster) cached(ref Ref) *Object {
	if w := c.watches[c.scopeOf(ref.Resource, ref.Key.Namespace)]; w != nil {
		return w.objects[nameOf(ref.Key)]
	}
	return nil
}

// Fetch reads an object from the server and updates the cache. It returns nil if there is none.
func (c *Cluster) Fetch(ctx context.Context, ref Ref) (*Object, error) {
	obj, err := c.Client.Get(ctx, ref.Resource, ref.Key.Namespace, ref.Key.Name)
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, c.failure(fmt.Errorf("reading %s: %w", ref.Key, err))
	}
	return c.Learn(ref.Resource, obj), nil
}

// Learn takes in the reply to a write, so that the next View shows it even if
// the watch has not brought it yet.
func (c *Cluster) Learn(res kube.Resource, obj *kube.Object) *Object {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.watches[c.scopeOf(res, obj.Namespace)]
	if w == nil {
		return (&watch{scope: scope{res: res}, cluster: c}).convert(obj)
	}
	next := w.convert(obj)
	old := w.objects[nameOf(next.Key)]
	// The cache may have kept only the name. And just after a CRD's upgrade, a watch still drops the new fields.
	fillsIn := old != nil && old.ResourceVersion == next.ResourceVersion && len(old.JSON) < len(bytes.TrimSpace(next.JSON))
	// A reply that the watch has passed could bring a deleted object back.
	isNews := !kube.NotNewer(next.ResourceVersion, w.seen) &&
		(old == nil || !kube.NotNewer(next.ResourceVersion, old.ResourceVersion))
	if fillsIn || isNews {
		w.set(nameOf(next.Key), next)
	}
	return next
}

// Delete deletes this very object with the given client. That it is gone or replaced already is no error.
func (c *Cluster) Delete(
	ctx context.Context, client *kube.Client, obj *Object, propagation metav1.DeletionPropagation,
) error {
	if obj.Deleting {
		return nil
	}
	err := client.Delete(ctx, *obj.Resource, obj.Key.Namespace, obj.Key.Name, obj.UID, propagation)
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("deleting %s: %w", obj.Key, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.cached(Ref{*obj.Resource, obj.Key}); old != nil && old.UID == obj.UID && !old.Deleting {
		next := *old
		next.Deleting = true
		c.watches[c.scopeOf(*obj.Resource, obj.Key.Namespace)].set(nameOf(obj.Key), &next)
	}
	return nil
}
