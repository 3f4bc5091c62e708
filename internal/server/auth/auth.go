// Package auth says who a request comes from: a local account, the token of a
// project's role, or a user of an OIDC provider.
package auth

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/kube/store"
	"github.com/gitopsd/gitopsd/internal/platform/cache"
	"github.com/gitopsd/gitopsd/internal/server/rbac"
)

// The kinds of this package's errors, for errors.Is. Any other error is the cluster's.
var (
	ErrUnauthenticated = errors.New("unauthenticated")
	ErrNotFound        = errors.New("not found")
	ErrInvalid         = errors.New("invalid request")
)

// refusal is an error of one of those kinds whose text may be shown to the caller.
type refusal struct {
	kind    error
	message string
}

func (r *refusal) Error() string { return r.message }
func (r *refusal) Unwrap() error { return r.kind }

func refuse(kind error, format string, args ...any) error {
	return &refusal{kind, fmt.Sprintf(format, args...)}
}

// Identity is who made a request. The zero value is an anonymous user.
type Identity struct {
	// Name is for people, in logs and Events: an account, proj:PROJECT:ROLE, or an OIDC user's email.
	Name string
	// Subject is the name in policies.
	Subject string
	Groups  []string
	// Issuer is LocalIssuer or the URL of the OIDC provider.
	Issuer   string
	IssuedAt time.Time
	// Expiry is zero for a token that does not expire.
	Expiry time.Time

	token string
	// session names a login, for logging out. API and project tokens have none.
	session string
	// idToken is what an OIDC provider issued.
	idToken string
}

// LoggedIn reports whether the request had a token.
func (i Identity) LoggedIn() bool { return i.Subject != "" }

// External reports whether an OIDC provider vouched for the user.
func (i Identity) External() bool { return i.LoggedIn() && i.Issuer != LocalIssuer }

// Is reports whether this is the named local account.
func (i Identity) Is(account string) bool { return i.Issuer == LocalIssuer && i.Subject == account }

// String keeps the token out of logs.
func (i Identity) String() string { return i.Name }

type identityKey struct{}

// WithIdentity returns a context that carries the identity.
func WithIdentity(ctx context.Context, identity Identity) context.Context {
	return context.WithValue(ctx, identityKey{}, identity)
}

// FromContext returns the identity that WithIdentity stored, and whether there is one.
func FromContext(ctx context.Context) (Identity, bool) {
	identity, found := ctx.Value(identityKey{}).(Identity)
	return identity, found
}

// Authenticator issues and checks tokens. It is safe for concurrent use.
type Authenticator struct {
	store     *store.Store
	logins    *throttle
	providers providers
	userInfos *lru.Cache[userKey, userInfo]
	// renewals holds the outcome of renewing each session token, by its hash.
	renewals *lru.Cache[[sha256.Size]byte, func() (string, error)]

	mu sync.Mutex
	// changed is closed and replaced whenever a token may have been withdrawn.
	changed chan struct{}
}

// New returns an Authenticator that follows the store's settings and projects.
func New(s *store.Store) *Authenticator {
	a := &Authenticator{store: s, logins: newThrottle(), changed: make(chan struct{})}
	a.userInfos = cache.New[userKey, userInfo](mostUsers)
	a.renewals = cache.New[[sha256.Size]byte, func() (string, error)](mostUsers)
	a.follow()
	return a
}

// Verify returns the identity behind a token. Without a token that is the
// anonymous user, if users.anonymous.enabled allows one. A bad token is always refused.
func (a *Authenticator) Verify(ctx context.Context, token string) (Identity, error) {
	snapshot := a.store.Settings.Current()
	if snapshot.Err != nil {
		return Identity{}, refuse(ErrUnauthenticated, "nobody is let in: %v", snapshot.Err)
	}
	if token == "" {
		if snapshot.Bool("users.anonymous.enabled", false) {
			return Identity{}, nil
		}
		return Identity{}, refuse(ErrUnauthenticated, "no session information: log in or send a token")
	}
	identity, err := a.identify(ctx, snapshot, token)
	if err == nil && loggedOut(snapshot, identity.session) {
		err = errors.New("it has been logged out")
	}
	if err != nil {
		return Identity{}, refuse(ErrUnauthenticated, "invalid session: %v", err)
	}
	identity.token = token
	return identity, nil
}

// Rights returns what the identity may do now.
func (a *Authenticator) Rights(identity Identity) *rbac.Rights {
	subject := rbac.Subject{Name: identity.Subject, Groups: identity.Groups, External: identity.External()}
	return rbac.For(a.store.Settings.Current(), a.project, subject)
}

func (a *Authenticator) project(name string) *api.AppProject {
	return a.store.Projects.Get(a.key(name))
}

// key returns the store's key for an object of the control namespace.
func (a *Authenticator) key(name string) string { return a.store.Namespace + "/" + name }
