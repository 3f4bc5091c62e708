package render

import (
	"context"
	"time"

	"github.com/gitopsd/gitopsd/internal/api/settings"
	"github.com/gitopsd/gitopsd/internal/platform/sandbox"
	"github.com/gitopsd/gitopsd/internal/source/render/files"
)

// Local is Git content that is at hand, such as a clone's, and is used in place of fetching it.
type Local interface {
	// Resolve returns the commit that a revision of a repository stands for, or "" to have it fetched.
	Resolve(repoURL, revision string) (commit string, err error)
	// Tree returns the files of a commit that Resolve gave, and nil for any other.
	Tree(commit string) files.Tree
	// Changes compares two such commits.
	Changes(from, to string) (changes files.Changes, found bool)
}

// With returns a Renderer that asks local before any Git server, under other
// settings. It shares this one's memory and child processes, and needs no Close.
func (r *Renderer) With(local Local, s *settings.Snapshot) *Renderer {
	variant := *r
	variant.git = localFirst{local, r.git}
	variant.settings = settings.NewLive(s)
	return &variant
}

// Apart returns a Renderer with a memory and a child process of its own, so that
// its work neither evicts this one's renderings nor waits in line with them. Close it.
func (r *Renderer) Apart() *Renderer {
	apart := *r
	apart.pool = sandbox.New(childArgument, 1, time.Second)
	apart.cache = newOutputCache(cacheSize / 16)
	return &apart
}

// Files returns the files of a Git repository at a revision.
func (r *Renderer) Files(ctx context.Context, repoURL, revision string) (files.Tree, error) {
	repository, err := r.git.open(repoURL, "")
	if err != nil {
		return nil, err
	}
	commit, err := repository.Resolve(ctx, revision)
	if err != nil {
		return nil, err
	}
	return repository.tree(ctx, commit, nil)
}

type localFirst struct {
	local  Local
	remote repositories
}

func (l localFirst) mirrors(repoURL string) bool { return l.remote.mirrors(repoURL) }

func (l localFirst) open(repoURL, project string) (repository, error) {
	remote, err := l.remote.open(repoURL, project)
	return localRepository{remote, err, l.local, repoURL}, nil
}

// localRepository falls back on the embedded repository, unless that could not be opened: a clone's URL may be a path.
type localRepository struct {
	repository
	unopened error
	local    Local
	url      string
}

func (l localRepository) Fetch(context.Context) error { return nil }

func (l localRepository) Known(revision string) (string, bool) {
	commit, err := l.local.Resolve(l.url, revision)
	return commit, commit != "" && err == nil
}

func (l localRepository) Unsupported() []string { return nil }

func (l localRepository) Resolve(ctx context.Context, revision string) (string, error) {
	if commit, err := l.local.Resolve(l.url, revision); commit != "" || err != nil {
		return commit, err
	}
	if l.unopened != nil {
		return "", l.unopened
	}
	return l.repository.Resolve(ctx, revision)
}

func (l localRepository) tree(ctx context.Context, commit string, permit func(string) error) (files.Tree, error) {
	if tree := l.local.Tree(commit); tree != nil {
		return tree, nil
	}
	if l.unopened != nil {
		return nil, l.unopened
	}
	return l.repository.tree(ctx, commit, permit)
}

func (l localRepository) changes(from, to string) (files.Changes, error) {
	if changes, found := l.local.Changes(from, to); found {
		return changes, nil
	}
	if l.unopened != nil {
		return nil, l.unopened
	}
	return l.repository.changes(from, to)
}
