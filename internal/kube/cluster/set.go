// Package cluster connects to the clusters that Applications deploy to, and
// keeps a watch-fed copy of the objects that they manage there.
//
// Applications are named by their instance name throughout, since that is what
// tracking marks hold.
package cluster

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/gitopsd/gitopsd/internal/api/settings"
	"github.com/gitopsd/gitopsd/internal/kube/tracking"
)

// idleLifetime is how long a connection stays open after its last Application has left.
const idleLifetime = time.Minute

// Set holds one connection for each cluster in use. It is safe for concurrent use.
type Set struct {
	ctx      context.Context
	local    *rest.Config
	settings *settings.Live
	apps     Applications

	mu sync.Mutex
	// open is keyed by the name of the cluster's Secret.
	open map[string]*Cluster
	// destinations holds the name of the Secret of the cluster that each Application deploys to.
	destinations map[string]string
}

// Applications is how clusters reach those who use them. Neither function may block, and either may be nil.
type Applications struct {
	// Wake is called when something has changed for an Application that has used a cluster.
	Wake func(app string)
	// Keeps reports whether the content of the objects with an Application's mark is cached before it asks for them.
	// By default it is. Call Set.Trim when the answers have changed.
	Keeps func(app string) bool
}

// NewSet connects to nothing yet; connections last until the context ends. Local reaches gitopsd's own cluster.
func NewSet(ctx context.Context, local *rest.Config, live *settings.Live, apps Applications) *Set {
	if apps.Wake == nil {
		apps.Wake = func(string) {}
	}
	if apps.Keeps == nil {
		apps.Keeps = func(string) bool { return true }
	}
	s := &Set{
		ctx: ctx, local: local, settings: live, apps: apps,
		open: map[string]*Cluster{}, destinations: map[string]string{},
	}
	live.OnChange(func(_, after *settings.Snapshot) { s.closeOutdated(after) })
	return s
}

// Connect returns the cluster once it has answered. While it is unreachable,
// only the first callers wait; the others get the last error at once, and all
// are woken when it is back.
func (s *Set) Connect(ctx context.Context, def *Definition, app string) (*Cluster, error) {
	c, err := s.join(def, app)
	if err != nil {
		return nil, err
	}
	return c, c.waitForCatalog(ctx)
}

func (s *Set) join(def *Definition, app string) (*Cluster, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The caller's definition may be from before a rotation. Under the lock, closeOutdated sees every later change.
	now := s.settings.Current()
	current := bySecret(now)[def.Secret]
	if current == nil || current.Server != def.Server {
		return nil, fmt.Errorf("destination %s: %w", def.Server, ErrUnknown)
	}
	marker, err := tracking.For(now)
	if err != nil {
		return nil, err
	}
	c := s.open[def.Secret]
	if c == nil || !c.serves(current, marker) {
		s.close(def.Secret)
		c, err = connect(s.ctx, current, s.local, marker, s.apps)
		if err != nil {
			return nil, err
		}
		s.open[def.Secret] = c
	}
	c.join(app)
	return c, nil
}

// close is called with s.mu held.
func (s *Set) close(secret string) {
	if c := s.open[secret]; c != nil {
		c.close()
		delete(s.open, secret)
	}
}

// SetDestination says which cluster an Application deploys to. It leaves the one that it had before.
func (s *Set) SetDestination(app string, c *Cluster) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before, known := s.destinations[app]
	s.destinations[app] = c.def.Secret
	if old := s.open[before]; known && before != c.def.Secret && old != nil {
		s.leave(old, app)
	}
}

// leave is called with s.mu held.
func (s *Set) leave(c *Cluster, app string) {
	if c.unused() {
		return
	}
	c.leave(app)
	if !c.unused() {
		return
	}
	time.AfterFunc(idleLifetime, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.open[c.def.Secret] == c && c.unused() {
			s.close(c.def.Secret)
		}
	})
}

// Probe checks that a cluster, which need not be registered, answers and accepts the credentials.
func (s *Set) Probe(def *Definition) error {
	config, err := def.restConfig(s.local)
	if err != nil {
		return err
	}
	client, err := newDiscoveryClient(config)
	if err == nil {
		_, err = client.ServerGroups()
	}
	return err
}

// Opened returns the connection to a cluster, or nil if nothing has used it.
func (s *Set) Opened(def *Definition) *Cluster {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open[def.Secret]
}

// Forget drops what is kept on behalf of an Application.
func (s *Set) Forget(app string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.destinations, app)
	for _, c := range s.open {
		s.leave(c, app)
	}
}

// closeOutdated ends the connections whose Secret was changed or removed, which
// wakes their Applications to connect afresh.
func (s *Set) closeOutdated(now *settings.Snapshot) {
	marker, _ := tracking.For(now)
	current := bySecret(now)
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, c := range s.open {
		if def := current[name]; def == nil || !c.serves(def, marker) {
			s.close(name)
		}
	}
}
