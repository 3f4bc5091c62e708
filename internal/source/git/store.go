// Package git mirrors Git repositories, reads their commits without a checkout, and pushes commits to them.
//
// A mirror holds one repository's objects. A remote is one way of reaching it,
// with its own credentials, refs and error; projects with private credentials get
// a remote of their own, and read the mirror only once that remote has been let in.
// A Repo is a caller's handle, which finds its remote under the current settings.
package git

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/gitopsd/gitopsd/internal/api/giturl"
	"github.com/gitopsd/gitopsd/internal/api/settings"
	"github.com/gitopsd/gitopsd/internal/platform/cache"
)

// Config says where a Store keeps its mirrors and whom it tells of changes.
// Repositories are named as by giturl.Normalize. The functions may be nil and must not block.
type Config struct {
	Dir      string
	Settings *settings.Live
	// Polled is called when a repository is due to be looked at. It should lead to a Hint.
	Polled func(repository string)
	// Changed is called when a ref has moved or the error state has changed, with the cause given to Hint
	// or Push, if any. It is also called before an unused repository is let go: open it to keep it.
	Changed func(repository, cause string)
}

// Store is safe for concurrent use.
type Store struct {
	config Config
	cache  *cache.Sized[cacheKey, any]
	ctx    context.Context // Ends when the store is closed.
	stop   context.CancelFunc
	wake   chan struct{}

	mu           sync.RWMutex
	handles      map[handleKey]*Repo
	repositories map[string]*repository
	mirrors      map[string]*mirror
}

// New returns a store that is ready for use. Polling starts with Run.
func New(config Config) *Store {
	s := &Store{
		config:       config,
		cache:        cache.NewSized[cacheKey, any](cacheSize),
		wake:         make(chan struct{}, 1),
		handles:      map[handleKey]*Repo{},
		repositories: map[string]*repository{},
		mirrors:      map[string]*mirror{},
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	return s
}

// Close ends all fetches and closes the mirrors, which stay on disk. Run does so when it returns.
func (s *Store) Close() {
	s.stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retire(func(*remote) bool { return true })
}

// Repo returns the handle with which a project reads a URL. It does no I/O, and fails only for a bad URL.
func (s *Store) Repo(url, project string) (*Repo, error) {
	key := handleKey{url: url, project: project}
	s.mu.RLock()
	repo := s.handles[key]
	s.mu.RUnlock()
	if repo == nil {
		parsed, err := giturl.Parse(url)
		if err != nil {
			return nil, err
		}
		repo = &Repo{store: s, key: key, url: parsed}
	}
	repo.remote()
	return repo, nil
}

// Mirrors reports whether some project has a handle for the URL's repository.
func (s *Store) Mirrors(url string) bool {
	name := giturl.Normalize(url)
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.repositories[name] != nil
}

// Hint says that a repository may have changed, and never blocks. A verified hint that names
// a new commit is fetched at once; all others share a small allowance, and are put off, never dropped.
func (s *Store) Hint(repository string, commits []string, verified bool, cause string) {
	if !verified {
		commits = nil
	}
	for _, r := range s.remotes(repository) {
		r.hint(commits, cause)
	}
}

// SettingsChanged has the polls planned again, since their interval or credentials may have changed.
func (s *Store) SettingsChanged(_, _ *settings.Snapshot) { s.wakeUp() }

// Distrust has every repository fetched again, and holds back its readers until then.
// It is for a replica that takes over from another, which may have seen newer commits.
func (s *Store) Distrust() {
	s.mu.RLock()
	names := slices.Collect(maps.Keys(s.repositories))
	s.mu.RUnlock()
	for _, name := range names {
		for _, r := range s.remotes(name) {
			r.distrust()
		}
	}
}

// Expect says that another replica has found a revision at this commit. If the last fetch
// says otherwise, the repository is fetched again and its readers wait for that. It never blocks.
func (s *Store) Expect(repository, revision, commit string) {
	for _, r := range s.remotes(repository) {
		last := r.state.Load()
		if last == nil || last.err != nil {
			continue // A fetch is under way, or will be tried again.
		}
		if known, err := r.resolve(last, revision); err == nil && known == commit {
			continue
		}
		// The other replica may be the one that is behind, so each commit is worth one fetch.
		if _, repeated := last.doubted.LoadOrStore([2]string{revision, commit}, nil); !repeated {
			r.distrust()
		}
	}
}

func (s *Store) remotes(name string) []*remote {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var remotes []*remote
	if repository := s.repositories[name]; repository != nil {
		for _, r := range repository.remotes {
			remotes = append(remotes, r)
		}
	}
	return remotes
}

func (s *Store) changed(repository, cause string) {
	if s.config.Changed != nil && s.ctx.Err() == nil {
		s.config.Changed(repository, cause)
	}
}

func (s *Store) wakeUp() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}
