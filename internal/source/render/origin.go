package render

import (
	"context"
	"strings"

	"github.com/gitopsd/gitopsd/internal/api/giturl"
	"github.com/gitopsd/gitopsd/internal/source/artifact"
	"github.com/gitopsd/gitopsd/internal/source/git/sign"
	"github.com/gitopsd/gitopsd/internal/source/render/files"
)

// repositories is where Git content comes from.
type repositories interface {
	open(repoURL, project string) (repository, error)
	// mirrors reports whether the repository is in use. Opening one has it fetched and polled.
	mirrors(repoURL string) bool
}

type repository interface {
	Fetch(ctx context.Context) error
	// Resolve returns the commit that a revision names. It fetches only if it must.
	Resolve(ctx context.Context, revision string) (string, error)
	// Known is Resolve with no network and no waiting.
	Known(revision string) (commit string, found bool)
	// Verify checks the signatures of a commit that the revision has led to.
	Verify(ctx context.Context, revision, commit string, policy *sign.Policy) error
	// tree asks permit before it enters a submodule. If that is nil, it enters none.
	tree(ctx context.Context, commit string, permit func(repoURL string) error) (files.Tree, error)
	changes(from, to string) (files.Changes, error)
	// Unsupported lists the settings of the repository that have no effect.
	Unsupported() []string
}

// origin is a Git repository, chart or artifact, with the revision that is wanted of it.
type origin artifact.Ref

// version is what an origin means at one moment.
type version struct {
	revision string
	// archive is unset for Git.
	archive artifact.Resolved
}

func originOf(request *Request, source int) origin {
	s := &request.Sources[source]
	from := origin{RepoURL: s.RepoURL, Chart: s.Chart, Version: s.TargetRevision, Project: request.Project}
	if source < len(request.Revisions) && request.Revisions[source] != "" {
		from.Version = request.Revisions[source]
	}
	if request.Draft.covers(source) {
		from.Version = request.Draft.Parent
	}
	if from.inGit() {
		from.Version = giturl.WithTagPrefix(from.Version, s.TagPrefix)
	}
	from.PassCredentials = s.Chart != "" && s.Helm != nil && s.Helm.PassCredentials
	return from
}

const ociScheme = "oci://"

func isOCI(repoURL string) bool { return strings.HasPrefix(repoURL, ociScheme) }

func (o origin) inGit() bool { return o.Chart == "" && !isOCI(o.RepoURL) }

// permitted asks the project.
// A Chart.yaml must write a registry with its scheme, while sourceRepos usually has it without.
func (o origin) permitted(request *Request) error {
	err := request.permit(o.RepoURL)
	if err != nil && isOCI(o.RepoURL) && request.permit(strings.TrimPrefix(o.RepoURL, ociScheme)) == nil {
		return nil
	}
	return err
}

func (r *Renderer) refresh(ctx context.Context, from origin) error {
	if !from.inGit() {
		_, err := r.artifacts.Resolve(ctx, artifact.Ref(from), artifact.Refresh)
		return err
	}
	repository, err := r.git.open(from.RepoURL, from.Project)
	if err != nil {
		return err
	}
	return repository.Fetch(ctx)
}

func (r *Renderer) resolve(ctx context.Context, from origin, hard bool) (version, error) {
	if !from.inGit() {
		freshness := artifact.Cached
		if hard {
			freshness = artifact.Hard
		}
		archive, err := r.artifacts.Resolve(ctx, artifact.Ref(from), freshness)
		return version{archive.Revision, archive}, err
	}
	repository, err := r.git.open(from.RepoURL, from.Project)
	if err != nil {
		return version{}, err
	}
	commit, err := repository.Resolve(ctx, from.Version)
	return version{revision: commit}, err
}
