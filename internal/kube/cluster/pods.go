package cluster

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/kube"
	"github.com/gitopsd/gitopsd/internal/kube/health"
)

// Workload is an unhealthy workload and the way to its pods.
type Workload struct {
	Key  object.Key
	Pods labels.Selector
}

// mostPodWatches is how many watches with a selector a namespace gets. Beyond that, one watch of all its pods costs less.
const mostPodWatches = 8

// podWatch holds the troubled pods of some workloads, or of a whole namespace. Cluster.mu guards it.
type podWatch struct {
	cluster   *Cluster
	namespace string
	// selectors are those of the workloads that it was started for. It is empty for the whole namespace.
	selectors []string
	stop      context.CancelFunc
	// workloads holds each interested Application's workloads.
	workloads map[string][]Workload
	troubled  map[string]troubledPod
}

type troubledPod struct {
	labels labels.Set
	cause  string
}

// PodTrouble returns, for each workload that has one, a pod that is not working
// and why. It never waits: pods are watched for as long as an Application asks
// about them, and it is woken when the answer changes.
func (c *Cluster) PodTrouble(app string, workloads []Workload) map[object.Key]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.followPods(app, workloads)
	found := map[object.Key]string{}
	for i, workload := range workloads {
		troubled := c.podWatchesOf[app][i].troubled
		for _, name := range slices.Sorted(maps.Keys(troubled)) {
			if workload.Pods.Matches(troubled[name].labels) {
				found[workload.Key] = "pod " + name + ": " + troubled[name].cause
				break
			}
		}
	}
	return found
}

// followPods is called with c.mu held.
func (c *Cluster) followPods(app string, workloads []Workload) {
	before := c.podWatchesOf[app]
	delete(c.podWatchesOf, app)
	for _, w := range before {
		delete(w.workloads, app)
	}
	for i, workload := range workloads {
		w := c.podWatchFor(workload, workloads[i+1:])
		w.workloads[app] = append(w.workloads[app], workload)
		c.podWatchesOf[app] = append(c.podWatchesOf[app], w)
	}
	for _, w := range before {
		if len(w.workloads) > 0 {
			continue
		}
		w.stop()
		c.pods[w.namespace] = slices.DeleteFunc(c.pods[w.namespace], func(other *podWatch) bool { return other == w })
		if len(c.pods[w.namespace]) == 0 {
			delete(c.pods, w.namespace)
		}
	}
}

// podWatchFor returns the watch that covers a workload. A new one also covers those of the others
// that select by the same labels, as the workloads of one chart mostly do.
func (c *Cluster) podWatchFor(workload Workload, others []Workload) *podWatch {
	namespace, selector := workload.Key.Namespace, workload.Pods.String()
	for _, w := range c.pods[namespace] {
		if len(w.selectors) == 0 || slices.Contains(w.selectors, selector) {
			return w
		}
	}
	ctx, stop := context.WithCancel(c.ctx)
	w := &podWatch{
		cluster: c, namespace: namespace, stop: stop,
		workloads: map[string][]Workload{}, troubled: map[string]troubledPod{},
	}
	options := kube.WatchOptions{Namespace: namespace}
	if len(c.pods[namespace]) < mostPodWatches {
		pods := workload.Pods
		w.selectors = []string{selector}
		for _, other := range others {
			if both, found := eitherSelector(pods, other.Pods); found && other.Key.Namespace == namespace {
				pods = both
				w.selectors = append(w.selectors, other.Pods.String())
			}
		}
		options.LabelSelector = pods.String()
	}
	c.pods[namespace] = append(c.pods[namespace], w)
	go c.Client.Watch(ctx, kube.Pods, options, w)
	return w
}

// eitherSelector returns one that matches all that a or b does, if they ask for values of the same labels.
func eitherSelector(a, b labels.Selector) (either labels.Selector, found bool) {
	ofA, _ := a.Requirements()
	ofB, _ := b.Requirements()
	if len(ofA) != len(ofB) {
		return nil, false
	}
	listsValues := func(r labels.Requirement) bool {
		return r.Operator() == selection.Equals || r.Operator() == selection.In
	}
	either = labels.NewSelector()
	for i, r := range ofA {
		values := r.Values().Union(ofB[i].Values()).List()
		merged, err := labels.NewRequirement(r.Key(), selection.In, values)
		if err != nil || r.Key() != ofB[i].Key() || !listsValues(r) || !listsValues(ofB[i]) {
			return nil, false
		}
		either = either.Add(*merged)
	}
	return either, true
}

func troubleOf(obj *kube.Object) troubledPod {
	pod, err := object.Decode(obj.JSON)
	if err != nil || obj.DeletionTimestamp != nil {
		return troubledPod{}
	}
	return troubledPod{labels: obj.Labels, cause: health.PodCause(pod)}
}

func (w *podWatch) set(name string, next troubledPod) {
	w.cluster.mu.Lock()
	defer w.cluster.mu.Unlock()
	old := w.troubled[name]
	if old.cause == next.cause {
		return
	}
	delete(w.troubled, name)
	if next.cause != "" {
		w.troubled[name] = next
	}
	selects := func(l Workload) bool { return l.Pods.Matches(old.labels) || l.Pods.Matches(next.labels) }
	for app, workloads := range w.workloads {
		if slices.ContainsFunc(workloads, selects) {
			w.cluster.wake(app)
		}
	}
}

func (w *podWatch) Put(obj *kube.Object)    { w.set(obj.Name, troubleOf(obj)) }
func (w *podWatch) Remove(obj *kube.Object) { w.set(obj.Name, troubledPod{}) }

// Failed leaves health as it is: the cause only adds detail to it.
func (w *podWatch) Failed(error) {}

func (w *podWatch) Replace(objects []*kube.Object, _ string) {
	w.cluster.mu.Lock()
	gone := maps.Clone(w.troubled)
	w.cluster.mu.Unlock()
	for _, obj := range objects {
		delete(gone, obj.Name)
		w.Put(obj)
	}
	for name := range gone {
		w.set(name, troubledPod{})
	}
}
