package cluster

import (
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/kube"
	"github.com/gitopsd/gitopsd/internal/kube/tracking"
	"github.com/gitopsd/gitopsd/internal/platform/queue"
)

// Cluster is a connection to one cluster. It is safe for concurrent use.
type Cluster struct {
	// Client makes requests with the cluster's own credentials.
	Client *kube.Client
	// Marker is how objects are marked as an Application's own.
	Marker tracking.Marker
	// Syncs bounds the syncs that write to this cluster at once.
	Syncs queue.Limiter

	ctx       context.Context
	stop      context.CancelFunc
	def       *Definition
	config    *rest.Config
	discovery *discovery.DiscoveryClient
	wake      func(app string)
	keeps     func(app string) bool
	opened    time.Time

	discovering sync.Mutex
	// tried is closed when the first discovery has ended, well or not.
	tried chan struct{}
	// definitionsChanged has an item when a CRD has changed since the last discovery.
	definitionsChanged chan struct{}
	// podUsers holds a *podUsers by namespace, and podWaits the pods whose end is awaited.
	podUsers, podWaits sync.Map

	mu           sync.Mutex
	catalog      *Catalog
	catalogError error
	discoveries  int
	// awaitingDiscovery holds the Applications to wake after the next discovery.
	awaitingDiscovery map[string]bool
	watches           map[scope]*watch
	searches          searches
	listings          map[string]*namespaceListing
	// follows holds the Applications that use the cluster, each with the objects that it wants.
	follows   map[string][]object.Key
	followers map[object.Key][]string
	owned     map[string]map[*Object]struct{}
	inputs    map[object.Key]*inputWatch
	operated  *operated
	// pods holds the watches of pods by namespace, and podWatchesOf one for each workload of an Application.
	pods         map[string][]*podWatch
	podWatchesOf map[string][]*podWatch
	// impersonating holds a client for each service account that syncs act as.
	impersonating map[string]*kube.Client
}

func connect(
	ctx context.Context, def *Definition, local *rest.Config, marker tracking.Marker, apps Applications,
) (*Cluster, error) {
	config, err := def.restConfig(local)
	if err != nil {
		return nil, err
	}
	c := &Cluster{
		Marker: marker, def: def, config: config, wake: apps.Wake, keeps: apps.Keeps, opened: time.Now(),
		tried: make(chan struct{}), definitionsChanged: make(chan struct{}, 1),
		watches: map[scope]*watch{}, follows: map[string][]object.Key{}, followers: map[object.Key][]string{},
		owned: map[string]map[*Object]struct{}{},
		pods:  map[string][]*podWatch{}, podWatchesOf: map[string][]*podWatch{},
		impersonating: map[string]*kube.Client{}, listings: map[string]*namespaceListing{},
		awaitingDiscovery: map[string]bool{}, inputs: map[object.Key]*inputWatch{},
	}
	if c.Client, err = kube.NewClient(config); err != nil {
		return nil, err
	}
	if c.discovery, err = newDiscoveryClient(config); err != nil {
		return nil, err
	}
	c.ctx, c.stop = context.WithCancel(ctx)
	go c.keepCatalog()
	return c, nil
}

// Server is the cluster's URL as destinations spell it.
func (c *Cluster) Server() string { return c.def.Server }

// As returns a client that impersonates the user, or with "" the cluster's own client.
func (c *Cluster) As(user string) (*kube.Client, error) {
	if user == "" {
		return c.Client, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.impersonating[user] == nil {
		config := rest.CopyConfig(c.config)
		config.Impersonate.UserName = user
		client, err := kube.NewClient(config)
		if err != nil {
			return nil, err
		}
		c.impersonating[user] = client
	}
	return c.impersonating[user], nil
}

// State is what is known of a connection.
type State struct {
	// Err says why the cluster is out of reach, and is nil while it answers.
	Err            error
	Version        string
	Kinds, Objects int
	// Opened is when the connection was set up.
	Opened time.Time
}

// State reports on the connection without making a request.
func (c *Cluster) State() State {
	c.mu.Lock()
	defer c.mu.Unlock()
	state := State{Err: c.catalogError, Opened: c.opened, Kinds: len(c.watches)}
	if c.catalog != nil {
		state.Version = c.catalog.Version
	}
	var outage error
	answers := false
	for _, w := range c.watches {
		state.Objects += len(w.objects)
		err := w.problem()
		switch {
		case err == nil:
			answers = answers || w.loaded
		case apierrors.IsUnauthorized(err):
			state.Err = err
		case !apierrors.IsForbidden(err):
			outage = err
		}
	}
	// A kind that is forbidden or broken is a matter for the Applications that have it.
	if state.Err == nil && !answers {
		state.Err = outage
	}
	return state
}

func (c *Cluster) serves(def *Definition, marker tracking.Marker) bool {
	return c.def.sameAccess(def) && c.Marker == marker
}

func (c *Cluster) close() {
	c.stop()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wakeAll()
}

func (c *Cluster) join(app string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, known := c.follows[app]; !known {
		c.follows[app] = nil
	}
}

func (c *Cluster) unused() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.follows) == 0
}

func (c *Cluster) leave(app string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unfollow(app)
	delete(c.follows, app)
	delete(c.awaitingDiscovery, app)
	c.followPods(app, nil)
	c.leaveInputs(app)
	c.followOperated(app, nil)
}

// wakeAll is called with c.mu held.
func (c *Cluster) wakeAll() {
	for app := range c.follows {
		c.wake(app)
	}
}

func (c *Cluster) failure(err error) error { return fmt.Errorf("cluster %s: %w", c.def.Server, err) }
