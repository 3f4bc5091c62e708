package kube

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// Sink receives one watch's news. Put, Remove and Replace are never called at the same time.
type Sink interface {
	// Replace gives the whole collection as of a resource version: first, and after each gap.
	Replace(objects []*Object, resourceVersion string)
	Put(obj *Object)
	Remove(obj *Object)
	// Failed says why the watch is not running, or with nil that it is.
	Failed(err error)
}

// WatchOptions narrows a watch.
type WatchOptions struct {
	// Namespace is empty for all namespaces.
	Namespace     string
	LabelSelector string
	FieldSelector string
	// MetadataOnly asks for objects without their spec and status.
	MetadataOnly bool
	// Keep, if set, hides the objects for which it is false. Its answer must never change for an object.
	Keep func(*Object) bool
	// Trim may drop the parts of each object that the sink will not keep, before a whole list piles up.
	Trim func(*Object)
}

// reconnect is shorter than client-go's 30 s at most: a stale cache hides drift.
var reconnect = wait.Backoff{Duration: 200 * time.Millisecond, Cap: 5 * time.Second, Steps: 30, Factor: 2, Jitter: 0.5}

// Watch feeds the sink until the context ends, and reconnects by itself.
func (c *Client) Watch(ctx context.Context, res Resource, options WatchOptions, sink Sink) {
	source := &source{client: c, res: res, options: options, sink: sink}
	backoff := reconnect
	cache.NewReflectorWithOptions(
		&cache.ListWatch{ListWithContextFunc: source.list, WatchFuncWithContext: source.watch},
		&Object{}, sinkStore{sink: sink, keep: options.Keep},
		cache.ReflectorOptions{Name: res.Plural, TypeDescription: res.GroupKind().String(), Backoff: &backoff},
	).RunWithContext(ctx)
}

type source struct {
	client  *Client
	res     Resource
	options WatchOptions
	sink    Sink
}

func (s *source) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	options.LabelSelector = s.options.LabelSelector
	options.FieldSelector = s.options.FieldSelector
	objects, meta, err := s.client.list(ctx, s.res, s.options, options)
	if err != nil {
		// The reflector recovers from an expired version by itself.
		if !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
			s.sink.Failed(err)
		}
		return nil, err
	}
	list := &internalversion.List{ListMeta: meta}
	for _, obj := range objects {
		list.Items = append(list.Items, obj)
	}
	return list, nil
}

func (s *source) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	options.LabelSelector = s.options.LabelSelector
	options.FieldSelector = s.options.FieldSelector
	request := withListOptions(s.client.Request("GET", s.res, s.options.Namespace, ""), options)
	if s.options.MetadataOnly {
		request = request.SetHeader("Accept", acceptMetadata)
	}
	body, err := request.Stream(ctx)
	// A server that refuses to stream the initial list is asked for an ordinary one next.
	var refusal apierrors.APIStatus
	if streaming := options.SendInitialEvents != nil; !streaming || (err != nil && !errors.As(err, &refusal)) {
		s.sink.Failed(err)
	}
	if err != nil {
		return nil, err
	}
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, "GET", "ClientWatchDecoding")
	events := &eventDecoder{source: s, body: body, json: jsontext.NewDecoder(body, JSONOptions)}
	return watch.NewStreamWatcher(events, reporter), nil
}

type eventDecoder struct {
	source *source
	body   io.Closer
	json   *jsontext.Decoder
}

func (d *eventDecoder) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType `json:"type"`
		Object jsontext.Value  `json:"object"`
	}
	if err := json.UnmarshalDecode(d.json, &event); errors.Is(err, io.ErrUnexpectedEOF) {
		return "", nil, io.ErrUnexpectedEOF // The watcher knows a cut connection only by this very value.
	} else if err != nil {
		return "", nil, err
	}
	if event.Type == watch.Error {
		status := &metav1.Status{}
		return event.Type, status, json.Unmarshal(event.Object, status, JSONOptions)
	}
	obj, err := decodeObject(event.Object)
	if err != nil {
		return "", nil, err
	}
	if trim := d.source.options.Trim; trim != nil && event.Type != watch.Bookmark {
		trim(obj)
	}
	return event.Type, obj, nil
}

func (d *eventDecoder) Close() { _ = d.body.Close() }

// sinkStore lets a reflector write to a Sink.
type sinkStore struct {
	sink Sink
	keep func(*Object) bool
}

func (s sinkStore) pass(item any, to func(*Object)) error {
	if obj := item.(*Object); s.keep == nil || s.keep(obj) {
		to(obj)
	}
	return nil
}

func (s sinkStore) Add(item any) error    { return s.pass(item, s.sink.Put) }
func (s sinkStore) Update(item any) error { return s.pass(item, s.sink.Put) }
func (s sinkStore) Delete(item any) error { return s.pass(item, s.sink.Remove) }
func (s sinkStore) Resync() error         { return nil }

func (s sinkStore) Replace(items []any, resourceVersion string) error {
	objects := make([]*Object, 0, len(items))
	for _, item := range items {
		_ = s.pass(item, func(obj *Object) { objects = append(objects, obj) })
	}
	s.sink.Replace(objects, resourceVersion)
	s.sink.Failed(nil)
	return nil
}
