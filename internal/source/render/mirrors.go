package render

import (
	"context"
	"errors"
	"fmt"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/gitopsd/gitopsd/internal/platform/cache"
	"github.com/gitopsd/gitopsd/internal/source/git"
	"github.com/gitopsd/gitopsd/internal/source/render/files"
)

// mirrors is the server's `repositories`.
type mirrors struct {
	store *git.Store
	// changes holds the last few comparisons, since every application of a repository asks for the same one.
	changes *lru.Cache[[2]string, files.Changes]
}

func newMirrors(store *git.Store) *mirrors {
	return &mirrors{store, cache.New[[2]string, files.Changes](32)}
}

func (m *mirrors) open(repoURL, project string) (repository, error) {
	repo, err := m.store.Repo(repoURL, project)
	return mirror{repo, m.changes}, err
}

func (m *mirrors) mirrors(repoURL string) bool { return m.store.Mirrors(repoURL) }

type mirror struct {
	*git.Repo
	comparisons *lru.Cache[[2]string, files.Changes]
}

func (m mirror) tree(ctx context.Context, commit string, permit func(string) error) (files.Tree, error) {
	tree, err := m.Tree(ctx, commit)
	if err != nil {
		return nil, err
	}
	return CommitTree(tree.WithSubmodules(permit)), nil
}

func (m mirror) changes(from, to string) (files.Changes, error) {
	key := [2]string{from, to}
	if changes, found := m.comparisons.Get(key); found {
		return changes, nil
	}
	paths, err := m.ChangedPaths(from, to)
	if err != nil {
		return nil, err
	}
	changes := files.NewChanges(paths)
	m.comparisons.Add(key, changes)
	return changes, nil
}

// CommitTree returns a commit as a files.Tree.
func CommitTree(tree *git.Tree) files.Tree { return commitTree{tree} }

type commitTree struct{ tree *git.Tree }

func (t commitTree) Lookup(name string) (files.Entry, error) {
	entry, found, err := t.tree.Lookup(name)
	if !found {
		return files.Entry{}, err
	}
	return asEntry(entry), nil
}

func (t commitTree) ReadDir(dir string) ([]files.Entry, error) {
	listed, err := t.tree.ReadDir(dir)
	entries := make([]files.Entry, len(listed))
	for i, entry := range listed {
		entries[i] = asEntry(entry)
	}
	return entries, err
}

func (t commitTree) Read(name string, limit int64) ([]byte, error) {
	entry, _, err := t.tree.Lookup(name)
	if err != nil {
		return nil, err
	}
	data, err := t.tree.ReadFile(entry, limit)
	if errors.Is(err, git.ErrFileTooLarge) {
		return nil, files.ErrTooLarge
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return data, nil
}

func asEntry(entry git.Entry) files.Entry {
	kind := files.File
	switch {
	case entry.Submodule:
		kind = files.Module
	case entry.Kind == git.Dir:
		kind = files.Dir
	case entry.Kind == git.Symlink:
		kind = files.Link
	}
	return files.Entry{Name: entry.Name, Kind: kind, ID: string(entry.Hash[:]), Executable: entry.Executable}
}
