package store

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/gitopsd/gitopsd/internal/kube"
)

// conflictTries bounds the rounds of one Update against other writers.
const conflictTries = 10

// Update lets change edit a copy of the object, and writes the result if it
// differs, on condition that nobody wrote in between. If someone did, change is
// called again on their version. It returns the object as it now stands.
func (c *Collection[T]) Update(ctx context.Context, key string, change func(*T) error) (*T, error) {
	return c.update(ctx, key, kube.WriteOptions{}, func(e *entry[T]) ([]byte, error) { return e.edited(change) })
}

// UpdateJSON is Update for a change that sets fields which T lacks. It is given the
// shared value and its JSON, and returns the whole new object, or nil for no change.
func (c *Collection[T]) UpdateJSON(
	ctx context.Context, key string, change func(*T, []byte) ([]byte, error),
) (*T, error) {
	return c.update(ctx, key, kube.WriteOptions{}, func(e *entry[T]) ([]byte, error) { return change(e.value, e.json) })
}

// UpdateStatus is Update for the status of a kind that has a status subresource.
func (c *Collection[T]) UpdateStatus(ctx context.Context, key string, change func(*T) error) (*T, error) {
	return c.update(ctx, key, kube.WriteOptions{Subresource: "status"},
		func(e *entry[T]) ([]byte, error) { return e.edited(change) })
}

func (c *Collection[T]) update(
	ctx context.Context, key string, options kube.WriteOptions, edit func(*entry[T]) ([]byte, error),
) (*T, error) {
	namespace, name, _ := strings.Cut(key, "/")
	current := c.entry(key)
	if current == nil {
		return nil, apierrors.NewNotFound(schema.GroupResource{Group: c.res.Group, Resource: c.res.Plural}, name)
	}
	for try := 1; ; try++ {
		body, err := edit(current)
		if err != nil {
			return nil, err
		}
		if body == nil {
			return current.value, nil
		}
		reply, err := c.client.Update(ctx, c.res, namespace, name, body, options)
		if err == nil {
			return c.learn(reply).value, nil
		}
		if apierrors.IsConflict(err) && try < conflictTries {
			reply, err = c.client.Get(ctx, c.res, namespace, name)
		}
		if err != nil {
			return nil, fmt.Errorf("updating %s %s: %w", c.res.Kind, key, err)
		}
		current = c.learn(reply)
	}
}

// edited returns the object's JSON after the change, or nil if that changed nothing.
func (e *entry[T]) edited(change func(*T) error) ([]byte, error) {
	before, err := json.Marshal(e.value)
	if err != nil {
		return nil, err
	}
	value := new(T)
	if err := jsonv2.Unmarshal(before, value, kube.JSONOptions); err != nil {
		return nil, err
	}
	if err := change(value); err != nil {
		return nil, err
	}
	after, err := json.Marshal(value)
	if err != nil || bytes.Equal(before, after) {
		return nil, err
	}
	return overlay(e.json, before, after)
}

// Fresh reads the object from the server in place of the cache.
func (c *Collection[T]) Fresh(ctx context.Context, key string) (*T, error) {
	namespace, name, _ := strings.Cut(key, "/")
	reply, err := c.client.Get(ctx, c.res, namespace, name)
	if err != nil {
		return nil, fmt.Errorf("reading %s %s: %w", c.res.Kind, key, err)
	}
	return c.learn(reply).value, nil
}

// Create creates an object from a *T, or from any value that marshals to a whole object of the kind.
func (c *Collection[T]) Create(ctx context.Context, namespace string, object any) (*T, error) {
	body, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	reply, err := c.client.Create(ctx, c.res, namespace, body, kube.WriteOptions{})
	if err != nil {
		return nil, fmt.Errorf("creating a %s in %s: %w", c.res.Kind, namespace, err)
	}
	return c.learn(reply).value, nil
}

// Delete deletes the object if it still has this UID. Its finalizers run as usual.
func (c *Collection[T]) Delete(ctx context.Context, key string, uid types.UID) error {
	namespace, name, _ := strings.Cut(key, "/")
	if err := c.client.Delete(ctx, c.res, namespace, name, uid, metav1.DeletePropagationBackground); err != nil {
		return fmt.Errorf("deleting %s %s: %w", c.res.Kind, key, err)
	}
	return nil
}
