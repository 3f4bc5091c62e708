// Package registry reads tags, digests and build dates from container
// registries, with as few requests as their limits call for.
package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/gitopsd/gitopsd/internal/api/imageref"
	"github.com/gitopsd/gitopsd/internal/api/settings"
	"github.com/gitopsd/gitopsd/internal/platform/cache"
)

// The number of entries that each cache holds.
const (
	cachedHosts        = 1000
	cachedRepositories = 10_000
	cachedManifests    = 100_000
)

// The causes that a caller tells apart with errors.Is. The first three say that
// a tag is no candidate; any other error means that the answer is unknown.
var (
	ErrNotFound   = errors.New("not found")
	ErrNotImage   = errors.New("not a container image")
	ErrNoPlatform = errors.New("not built for the wanted platform")
	ErrDenied     = errors.New("access denied")
)

// Options configure a Client. The zero value reaches public registries and those that Docker is logged in to.
type Options struct {
	// Settings returns the current ConfigMaps, for registries.conf and argocd-tls-certs-cm.
	Settings func() *settings.Snapshot
	// ConfigFile is read if the ConfigMap has no registries.conf. The default is DefaultConfigFile, which may be missing.
	ConfigFile string
	// Namespace is the control namespace, which a Secret's name in registries.conf may leave out.
	Namespace string
	// Secrets reads one Secret. It is called for each use, so that a rotation is seen at once.
	Secrets func(ctx context.Context, namespace, name string) (Secret, error)
	// Timeout limits one request, and one run of a program that prints a login. The default is 30 s.
	Timeout time.Duration
}

// Client holds what is shared between repositories: connections, tokens, rate
// limits and caches. It is safe for concurrent use.
type Client struct {
	options Options
	logins  *loginCache

	mu     sync.Mutex
	parsed parsedConfig

	paces      *lru.Cache[string, *rate.Limiter] // By API host.
	limiters   *lru.Cache[account, *limiter]
	transports *lru.Cache[trust, *http.Transport]
	sessions   *lru.Cache[string, *session]    // By Repository.Key.
	digests    *lru.Cache[string, *tagDigests] // By address.id.
	manifests  *lru.Cache[manifestKey, *manifest]
}

// New returns a Client. It makes no request.
func New(options Options) *Client {
	if options.Timeout <= 0 {
		options.Timeout = 30 * time.Second
	}
	if options.Settings == nil {
		none := &settings.Snapshot{}
		options.Settings = func() *settings.Snapshot { return none }
	}
	return &Client{
		options:    options,
		logins:     newLoginCache(options.Timeout),
		paces:      cache.New[string, *rate.Limiter](cachedHosts),
		limiters:   cache.New[account, *limiter](cachedRepositories),
		transports: cache.New[trust, *http.Transport](cachedHosts),
		sessions:   cache.New[string, *session](cachedRepositories),
		digests:    cache.New[string, *tagDigests](cachedRepositories),
		manifests:  cache.New[manifestKey, *manifest](cachedManifests),
	}
}

// PullSecret is a tenant's choice of credentials. The zero value leaves the choice to the administrator.
type PullSecret struct {
	// Reference is pullsecret:[NAMESPACE/]NAME or secret:[NAMESPACE/]NAME#FIELD.
	Reference string
	// Namespace is that of the object which holds the reference, and the only one that it may name.
	Namespace string
	// AnyHost says that the image's name comes from someone who can read the Secret anyway.
	AnyHost bool
}

// Repository is one image repository as one credential sees it, under the
// configuration of the moment it was opened. It is safe for concurrent use.
type Repository struct {
	client *Client
	config *config
	address
	trust       trust
	credentials credentialSource
	session     *session
	digests     *tagDigests
}

// Open finds the registry and the credentials for an image, whose tag and
// digest do not matter. It makes no request; call it again for each scan, so
// that changed settings apply.
func (c *Client) Open(image imageref.Ref, pull PullSecret) (*Repository, error) {
	image = imageref.Ref{Name: image.Name}
	if err := image.Validate(); err != nil {
		return nil, err
	}
	snapshot := c.options.Settings()
	config, err := c.config(snapshot)
	if err != nil {
		return nil, err
	}
	r := &Repository{client: c, config: config, address: config.locate(image)}
	r.credentials = r.endpoint.credentials
	if pull.Reference != "" {
		r.credentials, err = parseTenantCredentials(pull)
		if err != nil {
			return nil, err
		}
	}
	r.trust, err = r.endpoint.trust(snapshot)
	if err != nil {
		return nil, fmt.Errorf("registry %s: %w", r.endpoint.host, err)
	}
	r.session = shared(c.sessions, r.Key(), &session{})
	r.digests = shared(c.digests, r.id(), &tagDigests{byTag: map[string]string{}})
	return r, nil
}

// Key is equal for repositories that can share one scan: the same address and the same credentials.
func (r *Repository) Key() string {
	key := r.id() + " " + r.credentials.String()
	if r.credentials.tenant {
		key += " as pull secret" // Fewer Secrets are allowed in that role.
	}
	if r.credentials.anyHost {
		key += " for any host"
	}
	return key
}

// Forget drops what is remembered of a tag, or of every tag if it is "", so that
// the next Build asks the registry. Call it when a tag may have been pushed again.
func (c *Client) Forget(repository, tag string) {
	config, err := c.config(c.options.Settings())
	if err != nil {
		return // Open reports it.
	}
	if digests, found := c.digests.Get(config.locate(imageref.Ref{Name: repository}).id()); found {
		digests.forget(func(known string) bool { return tag == "" || known == tag })
	}
}

// shared returns a cache's entry, which is the fresh one if there was none.
func shared[K comparable, V any](cache *lru.Cache[K, V], key K, fresh V) V {
	if entry, found := cache.Get(key); found {
		return entry
	}
	if entry, found, _ := cache.PeekOrAdd(key, fresh); found {
		return entry
	}
	return fresh
}
