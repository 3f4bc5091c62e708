// Package render turns an Application's sources into Kubernetes objects. It reads
// straight from Git objects and archives, records what it read, and renders a
// source again only when some of that, or the source itself, has changed.
package render

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/settings"
	"github.com/gitopsd/gitopsd/internal/platform/metrics"
	"github.com/gitopsd/gitopsd/internal/platform/redact"
	"github.com/gitopsd/gitopsd/internal/platform/sandbox"
	"github.com/gitopsd/gitopsd/internal/source/artifact"
	"github.com/gitopsd/gitopsd/internal/source/git"
	"github.com/gitopsd/gitopsd/internal/source/git/sign"
	"github.com/gitopsd/gitopsd/internal/source/sidecar"
)

// Config is what a Renderer needs.
type Config struct {
	Git       *git.Store
	Artifacts *artifact.Store
	Settings  *settings.Live
}

// Renderer renders sources and remembers the outcome. It is safe for concurrent use.
type Renderer struct {
	git       repositories
	artifacts *artifact.Store
	settings  *settings.Live
	pool      *sandbox.Pool
	sidecars  *sidecar.Pool
	cache     *outputCache
}

// New returns a Renderer. The program must call ServeIfChild when it starts.
func New(config Config) *Renderer {
	return &Renderer{
		git: newMirrors(config.Git), artifacts: config.Artifacts, settings: config.Settings,
		pool: sandbox.New(childArgument, runtime.GOMAXPROCS(0), time.Second), cache: newOutputCache(cacheSize),
		sidecars: sidecar.NewPool(sidecar.SocketDir()),
	}
}

// Close ends the child processes.
func (r *Renderer) Close() { r.pool.Close() }

// Request is one Application's sources, and all else that they may depend on.
type Request struct {
	// App is the instance name, which has the namespace in front for an Application outside the control namespace.
	App                string
	Name, AppNamespace string
	Project            string
	// Namespace is the destination's.
	Namespace string
	Sources   []api.Source
	// Revisions, where given and not empty, replace the sources' target revisions.
	Revisions []string
	// Draft may be nil.
	Draft *Draft
	// Capabilities may be nil, and charts then see Helm's defaults.
	Capabilities *Capabilities
	// Permit decides on the repositories that the sources lead to: remote bases,
	// chart dependencies and submodules. Nil permits all.
	Permit func(repoURL string) error
	// Signatures returns the signatures that a source's Git repository needs, or nil. It may itself be nil.
	Signatures func(repoURL string) (*sign.Policy, error)
	// Hard renders again, whatever is remembered.
	Hard bool
	// Helm3 renders every chart with Helm 3, whatever the sources and settings say.
	Helm3 bool
	// Untrusted marks input that nobody has accepted yet, such as a pull request. Such input gets no decryption,
	// no plugin and no values from the cluster: a source that needs one fails with ErrUntrusted.
	Untrusted bool
	// WithoutKeys puts placeholders in place of encrypted values and leaves out values from Secrets, with warnings.
	// Such a rendering is only for showing.
	WithoutKeys bool
	// WithoutPlugins keeps the files from sidecars, which may have keys of their own.
	WithoutPlugins bool
	// Annotations are the Application's.
	Annotations map[string]string
	// Values are the objects that ValuesFrom names. One that is missing here gives a warning.
	Values []ValuesObject
}

// ErrUntrusted is wrapped by the failure of a source that needs what Request.Untrusted withholds.
var ErrUntrusted = errors.New("it is withheld from a pull request")

func (q *Request) permit(repoURL string) error {
	if q.Permit == nil {
		return nil
	}
	return q.Permit(repoURL)
}

func (q *Request) hasRevisions() bool {
	return slices.ContainsFunc(q.Revisions, func(revision string) bool { return revision != "" })
}

// describe puts the source in front of an error, if there are several.
func (q *Request) describe(source int, err error) error {
	if err != nil && len(q.Sources) > 1 {
		err = fmt.Errorf("source %d of %d: %w", source+1, len(q.Sources), err)
	}
	return redact.Error(err)
}

// transientError is a failure that says nothing about the input.
type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

// IsTransient reports whether Render may succeed later with nothing changed in Git or in the Application.
func IsTransient(err error) bool {
	return errors.As(err, new(transientError))
}

// Refresh asks the sources' servers for their newest revisions, and
// those of the remote bases and dependencies last used.
func (r *Renderer) Refresh(ctx context.Context, request Request) error {
	var group errgroup.Group
	started, keys := map[origin]bool{}, cacheKeys(&request, r.options())
	start := func(from origin, refresh func() error) {
		if from.inGit() {
			from.Version = "" // One fetch brings all revisions.
		}
		if !started[from] {
			started[from] = true
			group.Go(refresh)
		}
	}
	for i := range request.Sources {
		from := originOf(&request, i)
		start(from, func() error { return request.describe(i, r.refresh(ctx, from)) })
	}
	for _, key := range keys {
		for _, from := range r.cache.get(key).newest.references() {
			if from.permitted(&request) == nil {
				start(from, func() error {
					_ = r.refresh(ctx, from) // The newest commit may no longer need it. If it does, Render tells.
					return nil
				})
			}
		}
	}
	return group.Wait()
}

// Render returns the objects at the newest known revisions; it fetches only what it has never seen.
// With an error, the Result has no objects but holds the revisions and repositories that are known.
func (r *Renderer) Render(ctx context.Context, request Request) (*Result, error) {
	result := newResult(r, &request)
	versions, err := r.resolveSources(ctx, &request, result)
	if err != nil {
		return result, err
	}
	signed, err := r.verify(ctx, &request, result.Revisions)
	if err != nil {
		return result, err
	}
	for i, key := range cacheKeys(&request, result.options) {
		out := r.recall(ctx, key, &request, versions)
		metrics.LookedUp("render", out != nil)
		if out == nil {
			s := newSession(ctx, r, &request, result.options, versions, i)
			s.earlier = r.cache.get(key).newest
			out = s.render()
		}
		switch {
		case IsTransient(out.err):
		case request.Draft != nil:
			r.cache.putDraft(key, request.App, out)
		default:
			r.cache.put(key, request.App, out, request.hasRevisions())
		}
		result.add(i, out)
		if out.err != nil {
			return result, request.describe(i, out.err)
		}
	}
	if err := checkValuesAreUsed(&request, result.SourceTypes); err != nil {
		return result, err
	}
	// A later commit needs its own signature, even if it has the same files.
	return result, result.finish(!request.hasRevisions() && request.Draft == nil && !signed)
}

// resolveSources also notes the revisions in the result.
func (r *Renderer) resolveSources(ctx context.Context, request *Request, result *Result) ([]version, error) {
	if err := checkSources(request.Sources); err != nil {
		return nil, err
	}
	versions := make([]version, len(request.Sources))
	for i, from := range result.origins {
		resolved, err := r.resolve(ctx, from.Value(), request.Hard)
		if errors.Is(err, git.ErrUnknownRevision) {
			return nil, request.describe(i, err)
		} else if err != nil {
			return nil, transientError{request.describe(i, err)}
		}
		versions[i] = resolved
		result.Revisions[i] = resolved.revision
	}
	return versions, nil
}

func (r *Renderer) recall(ctx context.Context, key cacheKey, request *Request, versions []version) *output {
	if request.Hard {
		return nil
	}
	remembered := r.cache.get(key)
	for _, out := range append([]*output{remembered.newest, remembered.named}, remembered.drafts...) {
		if out != nil && out.serves(ctx, r, request, versions) {
			return out
		}
	}
	return nil
}

func checkSources(sources []api.Source) error {
	if len(sources) == 0 {
		return errors.New("the Application has no source")
	}
	refs := map[string]bool{}
	for _, source := range sources {
		switch {
		case source.RepoURL == "":
			return errors.New("a source has no repoURL")
		case source.Path == "" && source.Chart == "" && !isOCI(source.RepoURL) && (source.Ref == "" || len(sources) == 1):
			return fmt.Errorf("the source %s has no path or chart; the top folder is written as path: \".\"",
				redact.Text(source.RepoURL))
		case source.Ref != "" && refs[source.Ref]:
			return fmt.Errorf("two sources have the ref %s", source.Ref)
		}
		refs[source.Ref] = true
	}
	return nil
}
