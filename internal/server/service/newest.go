package service

import (
	"context"
	"slices"
	"time"

	"github.com/gitopsd/gitopsd/events"
	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/giturl"
	"github.com/gitopsd/gitopsd/internal/app/project"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
)

// A commit that changes none of an Application's manifests reaches its stored status late.
// The API does not wait for that: it shows each Application as it will then be stored.

// firstFetchTime is how long a request for one Application waits for a repository that this replica has not mirrored.
const firstFetchTime = 2 * time.Second

// atNewest returns a function that gives an Application its newest revisions. It serves one goroutine, briefly.
func (s *Service) atNewest() func(*api.Application) *api.Application {
	newest := s.config.NewestRevisions()
	return func(app *api.Application) *api.Application {
		if app == nil {
			return nil
		}
		revisions := newest(app)
		if slices.Equal(revisions, app.Status.Sync.AllRevisions()) {
			return app
		}
		shown := *app
		shown.Status.Sync.Revision, shown.Status.Sync.Revisions = app.Spec.SourceSet().Record(revisions)
		return &shown
	}
}

// mirror has the Application's repositories fetched, if it is another replica's and none of this one's reads them.
// A list does not do that, or each replica would soon mirror every repository.
func (s *Service) mirror(ctx context.Context, app *api.Application) {
	for _, source := range app.Spec.AllSources() {
		if !source.InGit() || s.config.Git.Mirrors(source.RepoURL) {
			continue
		}
		subject, err := s.config.Inspector.Subject(app)
		if footprint, _ := resolve.Recorded(app); err != nil || footprint == nil {
			return
		}
		if project.PermitSource(subject.Project, source.RepoURL) != nil {
			continue
		}
		if repo, err := s.config.Git.Repo(source.RepoURL, subject.Project.Name); err == nil {
			fetching, cancel := context.WithTimeout(ctx, firstFetchTime)
			_ = repo.Fetch(fetching) // Until that succeeds, the stored revision is shown.
			cancel()
		}
	}
}

// RevisionChanged has those who watch a repository's Applications look at them again. It does not block.
func (s *Service) RevisionChanged(event *events.RevisionChanged) {
	s.apps.touch(func(app *api.Application) bool {
		return slices.ContainsFunc(app.Spec.AllSources(), func(source api.Source) bool {
			return giturl.Normalize(source.RepoURL) == event.Repository
		})
	})
}

// sameAsShown reports whether a client that has one version of an Application need not be sent the other.
func sameAsShown(a, b *api.Application) bool {
	return a == b || a != nil && b != nil && a.ResourceVersion == b.ResourceVersion &&
		slices.Equal(a.Status.Sync.AllRevisions(), b.Status.Sync.AllRevisions())
}
