package cluster

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/kube"
)

// outageGrace keeps an API server's restart from turning every Application Unknown and back.
const outageGrace = 10 * time.Second

// Object is a live object. It never changes; the cache replaces it.
type Object struct {
	Resource        *kube.Resource
	Key             object.Key
	UID             types.UID
	ResourceVersion string
	// Owner is the instance name of the Application that marked it, or "".
	Owner string
	// Dependent is set when another object owns it, and so Kubernetes deletes it.
	Dependent bool
	Deleting  bool
	// JSON is always set in a View. The cache leaves it out where no Application of this process cares.
	JSON []byte
}

// scope is what one watch covers. The namespace is empty for the whole cluster.
type scope struct {
	res       kube.Resource
	namespace string
}

// watch is the kube.Sink that holds one scope's objects. Cluster.mu guards it.
type watch struct {
	scope
	cluster *Cluster
	stop    context.CancelFunc
	objects map[types.NamespacedName]*Object
	// seen is the resource version that the watch has reached.
	seen string
	// firstList is closed when the first list has arrived or failed.
	firstList chan struct{}
	// lastHeard is when the watch began or last brought an object, in Unix nanoseconds. It needs no lock.
	lastHeard   atomic.Int64
	loaded      bool
	err         error
	failedSince time.Time
	// scaled maps each autoscaler to its workload, in the watch of autoscalers.
	scaled map[types.NamespacedName]scaling
}

// reaches returns an error if the cluster's Secret puts the kind or namespace out of bounds.
func (c *Cluster) reaches(res kube.Resource, namespace string) error {
	switch {
	case len(c.def.Namespaces) == 0:
		return nil
	case !res.Namespaced && !c.def.ClusterResources:
		return c.failure(fmt.Errorf("%s is cluster-wide, and the Secret %s lists namespaces without clusterResources",
			res.Kind, c.def.Secret))
	case res.Namespaced && !slices.Contains(c.def.Namespaces, namespace):
		return c.failure(fmt.Errorf("the namespace %s is not among those in the Secret %s", namespace, c.def.Secret))
	}
	return nil
}

func (c *Cluster) scopeOf(res kube.Resource, namespace string) scope {
	if len(c.def.Namespaces) == 0 || !res.Namespaced {
		namespace = ""
	}
	return scope{res, namespace}
}

// watchOf returns the watch that covers a kind in a namespace, and starts it if need be. The caller holds c.mu.
func (c *Cluster) watchOf(res kube.Resource, namespace string) *watch {
	scope := c.scopeOf(res, namespace)
	if w := c.watches[scope]; w != nil {
		return w
	}
	ctx, stop := context.WithCancel(c.ctx)
	w := &watch{
		scope: scope, cluster: c, stop: stop, firstList: make(chan struct{}),
		objects: map[types.NamespacedName]*Object{}, scaled: map[types.NamespacedName]scaling{},
	}
	w.lastHeard.Store(time.Now().UnixNano())
	c.watches[scope] = w
	go c.Client.Watch(ctx, res, kube.WatchOptions{Namespace: scope.namespace, Trim: w.trim}, w)
	return w
}

// stopUnservedWatches is called with c.mu held.
func (c *Cluster) stopUnservedWatches() {
	for scope, w := range c.watches {
		if res, _ := c.catalog.Find(scope.res.GroupKind(), scope.res.Version); res != scope.res {
			w.stop()
			for name := range w.objects {
				w.set(name, nil)
			}
			w.err = fmt.Errorf("the kind %s is no longer served", scope.res.Kind)
			w.endFirstList()
			delete(c.watches, scope)
		}
	}
}

// wait returns nil once the watch holds the cluster's objects.
func (w *watch) wait(ctx context.Context) error {
	for !w.listed() {
		// A long list takes as long as it takes, provided that it keeps coming.
		patience := answerTimeout - time.Since(time.Unix(0, w.lastHeard.Load()))
		if patience <= 0 {
			w.Failed(fmt.Errorf("no complete answer within %s", answerTimeout))
		}
		select {
		case <-w.firstList:
		case <-time.After(patience):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	w.cluster.mu.Lock()
	defer w.cluster.mu.Unlock()
	return w.problem()
}

func (w *watch) problem() error {
	if w.err == nil || w.loaded && time.Since(w.failedSince) < outageGrace {
		return nil
	}
	return w.cluster.failure(fmt.Errorf("watching %s: %w", w.res.Plural, w.err))
}

func (w *watch) listed() bool {
	select {
	case <-w.firstList:
		return true
	default:
		return false
	}
}

func (w *watch) endFirstList() {
	if !w.listed() {
		close(w.firstList)
	}
}

func (s scope) keyOf(obj *kube.Object) object.Key {
	return object.Key{Group: s.res.Group, Kind: s.res.Kind, Namespace: obj.Namespace, Name: obj.Name}
}

func nameOf(key object.Key) types.NamespacedName {
	return types.NamespacedName{Namespace: key.Namespace, Name: key.Name}
}

func (w *watch) convert(obj *kube.Object) *Object {
	key := w.keyOf(obj)
	return &Object{
		Resource: &w.res, Key: key, UID: obj.UID, ResourceVersion: obj.ResourceVersion, JSON: obj.JSON,
		Owner:     w.cluster.Marker.Owner(key, obj.Labels, obj.Annotations),
		Dependent: len(obj.OwnerReferences) > 0, Deleting: obj.DeletionTimestamp != nil,
	}
}

// set stores an object, or with nil removes one, and wakes whoever cares.
func (w *watch) set(name types.NamespacedName, next *Object) {
	old := w.objects[name]
	w.store(name, next)
	if w.res == autoscalers {
		w.noteAutoscaler(name, next)
	}
	for _, obj := range []*Object{old, next} {
		if obj != nil {
			w.cluster.wakeFor(obj.Key, obj.Owner)
		}
	}
}

func (w *watch) store(name types.NamespacedName, next *Object) {
	c := w.cluster
	old := w.objects[name]
	if old != nil {
		delete(w.objects, name)
		delete(c.owned[old.Owner], old)
		if len(c.owned[old.Owner]) == 0 {
			delete(c.owned, old.Owner)
		}
	}
	if next != nil {
		w.objects[name] = next
		if next.Owner != "" {
			if c.owned[next.Owner] == nil {
				c.owned[next.Owner] = map[*Object]struct{}{}
			}
			c.owned[next.Owner][next] = struct{}{}
		}
	}
}

func (c *Cluster) wakeFor(key object.Key, owner string) {
	if _, uses := c.follows[owner]; uses {
		c.wake(owner)
	}
	for _, app := range c.followers[key] {
		if app != owner {
			c.wake(app)
		}
	}
}

// Put implements kube.Sink.
func (w *watch) Put(obj *kube.Object) {
	next := w.convert(obj)
	w.cluster.mu.Lock()
	defer w.cluster.mu.Unlock()
	w.seen = obj.ResourceVersion
	if old := w.objects[nameOf(next.Key)]; old == nil || !kube.NotNewer(next.ResourceVersion, old.ResourceVersion) {
		w.set(nameOf(next.Key), next)
	}
}

// Remove implements kube.Sink.
func (w *watch) Remove(obj *kube.Object) {
	w.cluster.mu.Lock()
	defer w.cluster.mu.Unlock()
	w.seen = obj.ResourceVersion
	if name := nameOf(w.keyOf(obj)); w.objects[name] != nil && w.objects[name].UID == obj.UID {
		w.set(name, nil)
	}
}

// Replace implements kube.Sink.
func (w *watch) Replace(objects []*kube.Object, resourceVersion string) {
	listed := make(map[types.NamespacedName]*Object, len(objects))
	for _, obj := range objects {
		listed[nameOf(w.keyOf(obj))] = w.convert(obj)
	}
	w.cluster.mu.Lock()
	defer w.cluster.mu.Unlock()
	for name := range w.objects {
		if listed[name] == nil {
			w.set(name, nil)
		}
	}
	for name, next := range listed {
		if old := w.objects[name]; old == nil || old.ResourceVersion != next.ResourceVersion {
			w.set(name, next)
		}
	}
	w.recover()
	w.seen = resourceVersion
	w.loaded = true
	w.endFirstList()
}

// Failed implements kube.Sink.
func (w *watch) Failed(err error) {
	c := w.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err == nil:
		if w.loaded {
			w.recover()
		}
	case w.err == nil:
		w.err = err
		w.failedSince = time.Now()
		w.endFirstList()
		time.AfterFunc(outageGrace, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			if w.loaded && w.problem() != nil {
				c.wakeAll()
			}
		})
	}
}

func (w *watch) recover() {
	if w.problem() != nil {
		w.cluster.wakeAll()
	}
	w.err = nil
}
