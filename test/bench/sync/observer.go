package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/gitopsd/gitopsd/test/harness"
	"github.com/gitopsd/gitopsd/test/manifest"
)

// observer notes when one property of each object of a kind last changed. Every
// time that is reported ends at such a watch event, so polling adds nothing to it.
type observer struct {
	mu   sync.Mutex
	seen map[string]sighting
}

// deleted is the property of an object that is gone.
const deleted = "deleted"

type sighting struct {
	value string
	at    time.Time
}

type properties map[*observer]func(manifest.Object) string

// observe fills in an observer for each property, from one watch.
func observe(ctx context.Context, cluster *harness.Cluster, kind string, properties properties) error {
	objects, err := cluster.Resource(kind, "")
	if err != nil {
		return err
	}
	follow := func() error {
		// A new watch begins with every object, so the end of one loses no state.
		changes, err := objects.Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
		if err != nil {
			return err
		}
		for change := range changes.ResultChan() {
			object, isObject := change.Object.(*unstructured.Unstructured)
			for o, property := range properties {
				switch {
				case !isObject:
				case change.Type == watch.Deleted:
					o.note(object.GetName(), deleted)
				default:
					o.note(object.GetName(), property(object.Object))
				}
			}
		}
		return errors.New("the watch ended")
	}
	go func() { _ = harness.Poll(ctx, follow) }()
	return nil
}

func (o *observer) note(name, value string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.seen == nil {
		o.seen = map[string]sighting{}
	}
	if o.seen[name].value != value {
		o.seen[name] = sighting{value, time.Now()}
	}
}

// reached returns how long after since the last of the objects took the value, or an error while one has not.
func (o *observer) reached(since time.Time, value string, names ...string) (took time.Duration, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, name := range names {
		seen := o.seen[name]
		if seen.value != value || seen.at.Before(since) {
			return 0, fmt.Errorf("%s has not become %q: it is %q", name, value, seen.value)
		}
		took = max(took, seen.at.Sub(since))
	}
	return took, nil
}
