// Package service is everything that a user can ask of gitopsd. gRPC, REST and
// the UI all call it, so rights, redaction and the audit trail exist only here.
//
// A method takes a context from Authenticate and one request, whose JSON form is
// that of Argo CD's API. Replies may share memory with the store: never change
// one. Pass an error through Classify before showing it.
package service

import (
	"context"
	"fmt"
	"log/slog"

	lru "github.com/hashicorp/golang-lru/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/rpc"
	"github.com/gitopsd/gitopsd/internal/app/deletion"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
	"github.com/gitopsd/gitopsd/internal/app/takeover"
	"github.com/gitopsd/gitopsd/internal/app/timeline"
	"github.com/gitopsd/gitopsd/internal/image/release"
	"github.com/gitopsd/gitopsd/internal/image/selection"
	"github.com/gitopsd/gitopsd/internal/kube"
	"github.com/gitopsd/gitopsd/internal/kube/eventrecorder"
	"github.com/gitopsd/gitopsd/internal/kube/store"
	"github.com/gitopsd/gitopsd/internal/platform/cache"
	"github.com/gitopsd/gitopsd/internal/platform/redact"
	"github.com/gitopsd/gitopsd/internal/server/auth"
	"github.com/gitopsd/gitopsd/internal/server/deliveries"
	"github.com/gitopsd/gitopsd/internal/server/rbac"
	"github.com/gitopsd/gitopsd/internal/server/review"
	"github.com/gitopsd/gitopsd/internal/server/service/appindex"
	"github.com/gitopsd/gitopsd/internal/server/service/commit"
	"github.com/gitopsd/gitopsd/internal/source/git"
)

// Config is what a Service needs.
type Config struct {
	Inspector *resolve.Inspector
	Deletions deletion.Planner
	Auth      *auth.Authenticator
	Git       *git.Store
	Recorder  *eventrecorder.Recorder
	// ImageVerdicts says what image automation chose for an Application, or why nothing. It may be nil.
	ImageVerdicts func(app string) []string
	// ImageOutcome says the same of the one image with this label.
	ImageOutcome func(app, label string) string
	// SelectedImages returns the images that an Application follows, or nil.
	SelectedImages func(app string) *selection.App
	// Shadow and MayWriteTo, which says why the Application with a key may not be changed, may be nil.
	Shadow     *takeover.Shadow
	MayWriteTo func(app string) error
	// Stage returns an Application with the stages that it is promoted from.
	Stage      func(*api.Application) release.Stage
	Deliveries *deliveries.Log
	Reviewer   *review.Reviewer
	// NewestRevisions returns a function that tells the newest revisions which an Application's status is true of.
	NewestRevisions func() func(*api.Application) []string
	// Pushed has every replica fetch a repository, given in its normal form.
	Pushed func(repository string)
	// Version is that of gitopsd.
	Version string
}

// Service is safe for concurrent use.
type Service struct {
	config Config
	store  *store.Store
	apps   *feed[api.Application]
	sets   *feed[api.ApplicationSet]
	// probes holds the last ConnectionState of each repository and login.
	probes *lru.Cache[string, ConnectionState]
	// commits holds what is known of the last few that were asked about.
	commits *lru.Cache[commit.Range, *commit.Reach]

	timelines timeline.History
	index     appindex.Index
}

// New returns a Service. It starts nothing.
func New(config Config) *Service {
	st := config.Inspector.Store
	s := &Service{config: config, store: st, sets: newFeed(st.Sets)}
	s.probes = cache.New[string, ConnectionState](probesToKeep)
	s.commits = cache.New[commit.Range, *commit.Reach](commitsToKeep)
	st.Apps.OnChange(s.timelines.AppChanged)
	s.indexApps()
	// The feed comes last, so that whoever it wakes finds the timelines and the index up to date.
	s.apps = newFeed(st.Apps)
	return s
}

func listOf[T any](items []T) rpc.List[T] {
	if items == nil {
		items = []T{}
	}
	return rpc.List[T]{Items: items}
}

// Authenticate returns a context in which methods act for the token's user.
func (s *Service) Authenticate(ctx context.Context, token string) (context.Context, error) {
	identity, err := s.config.Auth.Verify(ctx, token)
	if err != nil {
		return ctx, err
	}
	return auth.WithIdentity(ctx, identity), nil
}

// rights returns what the caller may do now.
func (s *Service) rights(ctx context.Context) (*rbac.Rights, error) {
	identity, found := auth.FromContext(ctx)
	if !found {
		return nil, errNoSession
	}
	return s.config.Auth.Rights(identity), nil
}

// require checks one right. Its refusal names the object, so that must be one that the caller named or may see.
func (s *Service) require(ctx context.Context, resource, action, object string) error {
	rights, err := s.rights(ctx)
	if err == nil && !rights.Allows(resource, action, object) {
		err = denied(resource, action, object)
	}
	return err
}

// requireAll is for changes that reach past any one project.
func (s *Service) requireAll(ctx context.Context, resource, action string) error {
	return s.require(ctx, resource, action, "*")
}

// whileAllowed runs a stream, and ends it when the token is withdrawn or, if allowed is not nil, that fails.
func (s *Service) whileAllowed(
	ctx context.Context, allowed func(*rbac.Rights) error, stream func(context.Context) error,
) error {
	identity, found := auth.FromContext(ctx)
	if !found {
		return errNoSession
	}
	ctx, cancel := s.config.Auth.WhileValid(ctx, identity, allowed)
	defer cancel()
	err := stream(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// userName names the caller. It is never the name under which a controller starts operations.
func userName(ctx context.Context) string {
	identity, _ := auth.FromContext(ctx)
	switch {
	case !identity.LoggedIn():
		return "anonymous"
	case identity.Name == api.RolloutUser:
		return identity.Name + " (user)"
	}
	return identity.Name
}

// The reasons of the audit trail's Events, which are Argo CD's.
const (
	reasonCreated   = "ResourceCreated"
	reasonUpdated   = "ResourceUpdated"
	reasonDeleted   = "ResourceDeleted"
	reasonActionRan = "ResourceActionRan"
	reasonOperation = "OperationStarted"
)

// audit logs a change, and records it as an Event that starts with the user's name.
func (s *Service) audit(
	ctx context.Context, res kube.Resource, about metav1.Object, reason, format string, args ...any,
) {
	user := userName(ctx)
	change := redact.Text(fmt.Sprintf(format, args...))
	slog.Info("changed through the API", "user", user, "kind", res.Kind, "object", keyOf(about), "change", change)
	s.config.Recorder.Normal(res, about, reason, user+" "+change)
}

func keyOf(obj metav1.Object) string { return obj.GetNamespace() + "/" + obj.GetName() }

// controlKey is the store's key for an object of the control namespace.
func (s *Service) controlKey(name string) string { return s.store.Namespace + "/" + name }
