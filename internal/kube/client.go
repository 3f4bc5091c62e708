// Package kube reads, writes and watches objects of any kind as JSON, on
// client-go's transport and reflector.
package kube

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/imageupdater"
	"github.com/gitopsd/gitopsd/internal/platform/queue"
)

const (
	// requestTimeout matches the API server's own limit, and so only ends requests to a silent server.
	requestTimeout = time.Minute
	mostInFlight   = 64
	// stalledRequest is when a request stops counting as in flight, since it may be waiting for a silent webhook.
	stalledRequest = 3 * time.Second
)

// Accept headers that ask for objects without their spec and status.
const (
	acceptMetadata     = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
	acceptMetadataList = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
)

// Resource is a kind and the place where a server offers it.
type Resource struct {
	Group, Version, Kind string
	// Plural is the name in URLs, such as "deployments".
	Plural     string
	Namespaced bool
}

// APIVersion returns group/version as manifests spell it.
func (r Resource) APIVersion() string {
	return schema.GroupVersion{Group: r.Group, Version: r.Version}.String()
}

// GroupKind returns the resource's group and kind.
func (r Resource) GroupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }

// Resources whose place is known without discovery.
var (
	Namespaces = Resource{Version: "v1", Kind: "Namespace", Plural: "namespaces"}

	ConfigMaps   = Namespaced("", "v1", "ConfigMap")
	Secrets      = Namespaced("", "v1", "Secret")
	Events       = Namespaced("", "v1", "Event")
	Pods         = Namespaced("", "v1", "Pod")
	Deployments  = Namespaced("apps", "v1", "Deployment")
	StatefulSets = Namespaced("apps", "v1", "StatefulSet")

	Applications    = Namespaced(api.Group, api.Version, "Application")
	AppProjects     = Namespaced(api.Group, api.Version, "AppProject")
	ApplicationSets = Namespaced(api.Group, api.Version, "ApplicationSet")
	ImageUpdaters   = Namespaced(imageupdater.Group, imageupdater.Version, "ImageUpdater")
)

// Namespaced returns the resource of a namespaced kind whose plural only adds an s.
func Namespaced(group, version, kind string) Resource {
	return Resource{Group: group, Version: version, Kind: kind, Plural: strings.ToLower(kind) + "s", Namespaced: true}
}

// Client talks to one API server. It is safe for concurrent use. Its errors are
// the server's own, for use with k8s.io/apimachinery/pkg/api/errors.
type Client struct {
	rest *rest.RESTClient
	// inFlight bounds the requests, watches aside.
	inFlight queue.Limiter
}

// NewClient connects lazily: it makes no request.
func NewClient(config *rest.Config) (*Client, error) {
	config = dynamic.ConfigFor(config)
	config.GroupVersion = nil
	// Requests in flight are bounded and the server has flow control; client-go's default is 5 requests a second.
	config.QPS = -1
	config.UserAgent = "gitopsd"
	config.WarningHandler = rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return fenced{next} })
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("configuring the client for %s: %w", config.Host, err)
	}
	return &Client{rest: client}, nil
}

// Request starts a request for a collection, or with a name for one object.
// It is for calls that the other methods do not cover, such as reading logs.
func (c *Client) Request(verb string, res Resource, namespace, name string) *rest.Request {
	prefix := "/apis"
	if res.Group == "" {
		prefix = "/api"
	}
	request := c.rest.Verb(verb).AbsPath(prefix, res.Group, res.Version).
		NamespaceIfScoped(namespace, res.Namespaced && namespace != "").Resource(res.Plural)
	if name != "" {
		request = request.Name(name)
	}
	return request
}

// WriteOptions tunes a create, update or patch.
type WriteOptions struct {
	DryRun bool
	// Force takes over other managers' fields in a server-side apply.
	Force bool
	// FieldValidation is Strict, Warn or Ignore. Empty leaves it to the server.
	FieldValidation string
	// FieldManager is api.FieldManager by default.
	FieldManager string
	Subresource  string
}

func (o WriteOptions) apply(request *rest.Request, contentType string, body []byte) *rest.Request {
	request = request.SetHeader("Content-Type", contentType).Body(body)
	request = request.Param("fieldManager", cmp.Or(o.FieldManager, api.FieldManager))
	if o.DryRun {
		request = request.Param("dryRun", metav1.DryRunAll)
	}
	if o.Force {
		request = request.Param("force", "true")
	}
	if o.FieldValidation != "" {
		request = request.Param("fieldValidation", o.FieldValidation)
	}
	if o.Subresource != "" {
		request = request.SubResource(o.Subresource)
	}
	return request
}

// Get reads one object.
func (c *Client) Get(ctx context.Context, res Resource, namespace, name string) (*Object, error) {
	return c.doObject(ctx, c.Request("GET", res, namespace, name))
}

// Create creates an object from its JSON.
func (c *Client) Create(
	ctx context.Context, res Resource, namespace string, body []byte, options WriteOptions,
) (*Object, error) {
	return c.doObject(ctx, options.apply(c.Request("POST", res, namespace, ""), runtime.ContentTypeJSON, body))
}

// Update replaces an object, on condition of the resourceVersion in its JSON.
func (c *Client) Update(
	ctx context.Context, res Resource, namespace, name string, body []byte, options WriteOptions,
) (*Object, error) {
	return c.doObject(ctx, options.apply(c.Request("PUT", res, namespace, name), runtime.ContentTypeJSON, body))
}

// Patch patches an object.
func (c *Client) Patch(
	ctx context.Context, res Resource, namespace, name string, kind types.PatchType, body []byte, options WriteOptions,
) (*Object, error) {
	return c.doObject(ctx, options.apply(c.Request("PATCH", res, namespace, name), string(kind), body))
}

// Delete deletes the object only if it still has this UID, so never a successor of the same name.
func (c *Client) Delete(
	ctx context.Context, res Resource, namespace, name string, uid types.UID, propagation metav1.DeletionPropagation,
) error {
	body, err := json.Marshal(metav1.DeleteOptions{
		TypeMeta:      metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		Preconditions: &metav1.Preconditions{UID: &uid}, PropagationPolicy: &propagation,
	})
	if err != nil {
		return err
	}
	request := c.Request("DELETE", res, namespace, name).SetHeader("Content-Type", runtime.ContentTypeJSON)
	_, _, err = c.do(ctx, request.Body(body))
	return err
}

// IgnoreNotFound is for a write to an object that may have been deleted meanwhile.
func IgnoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// begin waits until a request may be sent, and gives it its time limit.
func (c *Client) begin(ctx context.Context, request *rest.Request) (_ context.Context, done func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	release, err := c.inFlight.AcquireFor(ctx, mostInFlight, stalledRequest)
	if err != nil {
		cancel()
		return nil, nil, fmt.Errorf("waiting for earlier requests to %s: %w", request.URL().Host, err)
	}
	return ctx, func() {
		release()
		cancel()
	}, nil
}

func (c *Client) do(ctx context.Context, request *rest.Request) ([]byte, []net.WarningHeader, error) {
	ctx, done, err := c.begin(ctx, request)
	if err != nil {
		return nil, nil, err
	}
	defer done()
	result := request.Do(ctx)
	// Unlike Raw's error, this one is decoded from the server's Status.
	if err := result.Error(); err != nil {
		return nil, nil, err
	}
	data, err := result.Raw()
	return data, result.Warnings(), err
}

func (c *Client) doObject(ctx context.Context, request *rest.Request) (*Object, error) {
	data, warnings, err := c.do(ctx, request)
	if err != nil {
		return nil, err
	}
	// The reply's buffer has spare capacity, which a cache would hold on to.
	obj, err := decodeObject(bytes.Clone(data))
	if err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		obj.Warnings = append(obj.Warnings, warning.Text)
	}
	return obj, nil
}
