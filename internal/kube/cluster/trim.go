package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gitopsd/gitopsd/internal/kube"
)

// fewToFetch is how many objects of a kind may lack their content before one list costs less than a request for each.
const fewToFetch = 100

// trim drops the content of an object that no Application of this process has marked or wants.
func (w *watch) trim(obj *kube.Object) {
	w.lastHeard.Store(time.Now().UnixNano())
	c := w.cluster
	key := w.keyOf(obj)
	owner := c.Marker.Owner(key, obj.Labels, obj.Annotations)
	if w.res == autoscalers || owner != "" && c.keeps(owner) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.followers[key]) == 0 {
		obj.JSON = nil
		obj.Labels, obj.Annotations = c.Marker.Marks(obj.Labels, obj.Annotations)
	}
}

// Trim brings the caches in line with Applications.Keeps. It drops the content of
// the objects that are no longer kept, and reads that of those which are kept now.
func (s *Set) Trim(ctx context.Context) error {
	s.mu.Lock()
	clusters := slices.Collect(maps.Values(s.open))
	s.mu.Unlock()
	var wg sync.WaitGroup
	failures := make([]error, len(clusters))
	for i, c := range clusters {
		wg.Go(func() {
			for _, w := range c.dropUnkept() {
				failures[i] = errors.Join(failures[i], w.fillIn(ctx))
			}
		})
	}
	wg.Wait()
	return errors.Join(failures...)
}

// dropUnkept returns the watches that lack the content of many objects which are kept.
func (c *Cluster) dropUnkept() (incomplete []*watch) {
	c.mu.Lock()
	owners := slices.Collect(maps.Keys(c.owned))
	c.mu.Unlock()
	kept := make(map[string]bool, len(owners))
	for _, owner := range owners {
		kept[owner] = c.keeps(owner)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range c.watches {
		lacking := 0
		var unkept []Object
		for _, obj := range w.objects {
			switch isKept, asked := kept[obj.Owner]; {
			case isKept && obj.JSON == nil:
				lacking++
			case asked && !isKept && obj.JSON != nil && w.res != autoscalers && len(c.followers[obj.Key]) == 0:
				unkept = append(unkept, *obj)
			}
		}
		for _, obj := range unkept {
			obj.JSON = nil
			w.store(nameOf(obj.Key), &obj)
		}
		if lacking > fewToFetch {
			incomplete = append(incomplete, w)
		}
	}
	return incomplete
}

// fillIn adds content to the versions that the cache has. It leaves all news to the watch.
func (w *watch) fillIn(ctx context.Context) error {
	c := w.cluster
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		items, page, err := c.Client.List(ctx, w.res, w.namespace, options)
		if err != nil {
			return c.failure(fmt.Errorf("listing %s: %w", w.res.Plural, err))
		}
		for _, item := range items {
			w.trim(item)
			next := w.convert(item)
			c.mu.Lock()
			old := w.objects[nameOf(next.Key)]
			if old != nil && old.JSON == nil && old.ResourceVersion == next.ResourceVersion {
				next.Deleting = old.Deleting
				w.store(nameOf(next.Key), next)
			}
			c.mu.Unlock()
		}
		if page.Continue == "" {
			return nil
		}
		options.Continue = page.Continue
	}
}
