package git

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/gitopsd/gitopsd/internal/platform/cache"
	"github.com/gitopsd/gitopsd/internal/source/git/packs"
)

const (
	longestPath = 4096
	// Larger files would push the trees out of the cache.
	largestCachedBlob = 256 << 10
)

// Kind says what an Entry is.
type Kind uint8

// A submodule is a Dir.
const (
	File Kind = iota + 1
	Dir
	Symlink
)

// Entry is a file, folder or link in a Tree.
type Entry struct {
	Name string
	Kind Kind
	// Hash changes whenever the content does; for a folder, anything below it.
	Hash plumbing.Hash
	// Submodule is true for a Dir that is another repository's commit.
	Submodule  bool
	Executable bool

	source source
}

// Tree is the files of one commit. It never changes and is safe for concurrent use.
// Paths are relative to its root, which is "" or ".". No link is ever followed.
type Tree struct {
	source
	root   plumbing.Hash
	permit func(url string) error
	depth  int                             // Of submodules.
	large  *cache.Sized[folderKey, folder] // Shared with its submodules.
}

// Tree returns the files of the commit with this full hash. It fetches only if the mirror lacks the commit.
func (r *Repo) Tree(ctx context.Context, commit string) (*Tree, error) {
	s, err := r.source(commit)
	if err != nil {
		return nil, err
	}
	decoded, err := s.decodeCommit(ctx)
	if err != nil {
		return nil, err
	}
	return &Tree{source: s, root: decoded.TreeHash, large: cache.NewSized[folderKey, folder](heldFolders)}, nil
}

// TreeAt returns the files of a revision, as a project sees them.
func (s *Store) TreeAt(ctx context.Context, url, project, revision string) (*Tree, error) {
	repo, err := s.Repo(url, project)
	if err != nil {
		return nil, err
	}
	commit, err := repo.Resolve(ctx, revision)
	if err != nil {
		return nil, err
	}
	return repo.Tree(ctx, commit)
}

// WithSubmodules returns the tree with those submodules readable whose URL permit
// accepts. Each is fetched when something inside it is first read. Otherwise that is an error.
func (t *Tree) WithSubmodules(permit func(url string) error) *Tree {
	permitted := *t
	permitted.permit = permit
	return &permitted
}

// Lookup returns the entry at a path. A path that leads through a file or link is not found.
func (t *Tree) Lookup(name string) (entry Entry, found bool, err error) {
	owner, _, n, err := t.walk(name)
	if err != nil || n.name == "" {
		return Entry{}, false, err
	}
	return owner.entry(n), true, nil
}

// ReadDir returns a folder's entries, sorted by name. If there is no such folder, the error is fs.ErrNotExist.
func (t *Tree) ReadDir(name string) ([]Entry, error) {
	owner, within, n, err := t.walk(name)
	if err == nil && n.mode == filemode.Submodule {
		owner, err = owner.submodule(within, n.hash)
		if err == nil {
			n = owner.rootNode()
		}
	}
	if err != nil {
		return nil, err
	}
	if n.mode != filemode.Dir {
		return nil, &fs.PathError{Op: "list", Path: name, Err: fs.ErrNotExist}
	}
	nodes, err := owner.folder(context.Background(), n.hash)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, len(nodes))
	for i, n := range nodes {
		entries[i] = owner.entry(n)
	}
	return entries, nil
}

// Size returns the length of a file, or of a link's target, without reading it.
func (t *Tree) Size(entry Entry) (size int64, err error) {
	if err := entry.checkBlob(); err != nil {
		return 0, err
	}
	ctx := context.Background()
	return remembered(ctx, entry.source, cacheKey{kind: cachedSize, hash: entry.Hash}, func() (int64, int, error) {
		err := entry.source.use(ctx, func(objects *packs.Store) (err error) {
			size, err = objects.Size(entry.Hash)
			return err
		})
		return size, 0, err
	})
}

// ReadBlob returns a file's content or a link's target. The result is shared and must not be changed.
func (t *Tree) ReadBlob(entry Entry) ([]byte, error) {
	if err := entry.checkBlob(); err != nil {
		return nil, err
	}
	ctx := context.Background()
	return remembered(ctx, entry.source, cacheKey{kind: cachedBlob, hash: entry.Hash}, func() ([]byte, int, error) {
		data, err := entry.source.read(ctx, plumbing.BlobObject, entry.Hash)
		size := cap(data)
		if size > largestCachedBlob {
			size = cacheSize
		}
		return data[:len(data):len(data)], size, err
	})
}

func (e Entry) checkBlob() error {
	if e.source.repo == nil || e.Kind == Dir {
		return fmt.Errorf("%q is not a file", e.Name)
	}
	return nil
}

func (t *Tree) rootNode() node { return node{name: ".", hash: t.root, mode: filemode.Dir} }

// walk returns the node at a path, which is zero if there is none, the
// tree or submodule that it is in, and its path there.
func (t *Tree) walk(name string) (owner *Tree, within string, n node, err error) {
	within = path.Clean(strings.TrimLeft(name, "/"))
	n = t.rootNode()
	if within == ".." || strings.HasPrefix(within, "../") {
		return nil, "", node{}, fmt.Errorf("the path %s leaves the repository", name)
	}
	if len(within) > longestPath {
		return nil, "", node{}, fmt.Errorf("the path %.100s… is too long", name)
	}
	for rest := within; rest != "" && rest != "."; {
		if n.mode == filemode.Submodule {
			inner, err := t.submodule(within[:len(within)-len(rest)-1], n.hash)
			if err != nil {
				return nil, "", node{}, err
			}
			return inner.walk(rest)
		}
		nodes, err := t.folder(context.Background(), n.subtree())
		if err != nil {
			return nil, "", node{}, err
		}
		var first string
		first, rest, _ = strings.Cut(rest, "/")
		n = nodes.find(first)
	}
	return t, within, n, nil
}

func (t *Tree) entry(n node) Entry {
	entry := Entry{Name: n.name, Kind: File, Hash: n.hash, Submodule: n.mode == filemode.Submodule, source: t.source}
	switch n.mode {
	case filemode.Dir, filemode.Submodule:
		entry.Kind = Dir
	case filemode.Symlink:
		entry.Kind = Symlink
	case filemode.Executable:
		entry.Executable = true
	}
	return entry
}
