package service

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/giturl"
	"github.com/gitopsd/gitopsd/internal/api/rpc"
	"github.com/gitopsd/gitopsd/internal/app/effect"
	"github.com/gitopsd/gitopsd/internal/app/project"
	"github.com/gitopsd/gitopsd/internal/appset/generator"
	"github.com/gitopsd/gitopsd/internal/platform/queue"
	"github.com/gitopsd/gitopsd/internal/server/rbac"
	"github.com/gitopsd/gitopsd/internal/server/review"
	"github.com/gitopsd/gitopsd/internal/server/service/commit"
	"github.com/gitopsd/gitopsd/internal/source/git"
)

const (
	commitsToKeep = 16
	// A wait looks again after each change of an Application, but within these bounds.
	shortestLookGap = 100 * time.Millisecond
	longestLookGap  = 2 * time.Second
)

// Commits tells what a commit, or a pull request, does to all the Applications that the caller may see.
type Commits struct{ *Service }

// Commits returns that group of calls.
func (s *Service) Commits() Commits { return Commits{s} }

// Status says where a commit is live, and what holds it elsewhere.
func (s Commits) Status(ctx context.Context, r rpc.CommitRequest) (rpc.CommitStatus, error) {
	repo, err := s.repo(ctx, r.Repo)
	if err != nil {
		return rpc.CommitStatus{}, err
	}
	look, err := s.open(ctx, repo, r)
	if err != nil {
		return rpc.CommitStatus{}, err
	}
	return look.status(ctx, false)
}

// Wait fetches, and then sends each new status of a commit, up to one that says that it is live or has failed.
func (s Commits) Wait(ctx context.Context, r rpc.CommitRequest, send func(rpc.CommitStatus) error) error {
	repo, err := s.repo(ctx, r.Repo)
	if err != nil {
		return err
	}
	if r.TimeoutSeconds > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, time.Duration(min(r.TimeoutSeconds, 1<<31))*time.Second, errWaitedEnough)
		defer cancel()
	}
	last := rpc.CommitStatus{Verdict: rpc.Verdict{State: rpc.Waiting, Reason: "its effect has not been worked out yet"}}
	err = s.whileAllowed(ctx, nil, func(ctx context.Context) error {
		return s.wait(ctx, repo, r, func(status rpc.CommitStatus) error {
			if reflect.DeepEqual(status, last) {
				return nil
			}
			last = status
			return send(status)
		})
	})
	if errors.Is(err, errWaitedEnough) && last.State == rpc.Waiting {
		last.Verdict = rpc.Verdict{
			State: rpc.Failed, Reason: fmt.Sprintf("timed out after %ds: %s", r.TimeoutSeconds, last.Reason),
		}
		return send(last)
	}
	return err
}

func (s Commits) wait(
	ctx context.Context, repo *git.Repo, r rpc.CommitRequest, see func(rpc.CommitStatus) error,
) error {
	if err := repo.Fetch(ctx); err != nil {
		return Errorf(FailedPrecondition, "%v", err)
	}
	s.config.Pushed(giturl.Normalize(r.Repo))
	look, err := s.open(ctx, repo, r)
	if err != nil {
		return err
	}
	changed := make(chan struct{}, 1)
	go s.Apps().OnAppChange(ctx, "", func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	for ctx.Err() == nil {
		began := time.Now()
		status, err := look.status(ctx, false)
		// The cache may already hold a parent's finished sync, and not yet the edit that it made to a child.
		if err == nil && status.State != rpc.Waiting {
			status, err = look.status(ctx, true)
		}
		if err == nil {
			err = see(status)
		}
		if err != nil || status.State != rpc.Waiting {
			return err
		}
		queue.Pause(ctx, min(shortestLookGap+3*time.Since(began), longestLookGap), nil)
		queue.Pause(ctx, longestLookGap, changed)
	}
	return context.Cause(ctx)
}

// repo opens a repository in the name of an Application that reads it, or whose set does, and that the caller may see.
func (s Commits) repo(ctx context.Context, repoURL string) (*git.Repo, error) {
	rights, err := s.rights(ctx)
	if err != nil {
		return nil, err
	}
	if repoURL == "" {
		return nil, Errorf(InvalidArgument, "give the URL of the repository")
	}
	wanted := giturl.Normalize(repoURL)
	for _, app := range s.store.Apps.List() {
		for _, url := range s.gitURLs(app) {
			if giturl.Normalize(url) != wanted || !rights.Allows(rbac.Applications, rbac.Get, s.appObject(app)) {
				continue
			}
			subject, err := s.config.Inspector.Subject(app)
			if err == nil && project.PermitSource(subject.Project, url) == nil {
				return s.config.Git.Repo(url, subject.Project.Name)
			}
		}
	}
	return nil, Errorf(NotFound, "no Application that you may see reads this repository")
}

func (s Commits) gitURLs(app *api.Application) (urls []string) {
	for _, source := range app.Spec.AllSources() {
		if source.InGit() {
			urls = append(urls, source.RepoURL)
		}
	}
	if set := s.store.SetOf(app); set != nil {
		uses, _ := generator.Declared(set.Spec.Generators) // The set's own status names what is malformed.
		for _, revision := range uses.Revisions {
			urls = append(urls, revision.RepoURL)
		}
	}
	return urls
}

func (s Commits) open(ctx context.Context, repo *git.Repo, r rpc.CommitRequest) (*commitLook, error) {
	if r.Revision == "" {
		return nil, Errorf(InvalidArgument, "give the revision")
	}
	of := commit.Range{Repo: repo}
	var err error
	of.Revision, err = resolveCommit(ctx, repo, r.Revision)
	if err != nil {
		return nil, err
	}
	described, err := repo.Commit(ctx, of.Revision)
	if err != nil {
		return nil, err
	}
	// For the first push of a branch, hosts give zeros as the commit before it.
	if strings.Trim(r.Since, "0") != "" {
		of.Since, err = resolveAncestor(ctx, repo, r.Since, of.Revision)
		if err != nil {
			return nil, err
		}
	} else if len(described.Parents) > 0 {
		of.Since = described.Parents[0]
	}
	reach, found := s.commits.Get(of)
	if !found {
		reach, err = commit.New(ctx, of, s.config.Inspector, s.config.Git)
		if err != nil {
			return nil, err
		}
		s.commits.Add(of, reach)
	}
	look := &commitLook{Commits: s, reach: reach}
	look.about = rpc.CommitStatus{Repo: repo.String(), Revision: of.Revision, Author: described.Author.Name}
	look.about.Subject, _, _ = strings.Cut(described.Message, "\n")
	return look, nil
}

func resolveCommit(ctx context.Context, repo *git.Repo, revision string) (string, error) {
	hash, err := repo.Resolve(ctx, revision)
	if errors.Is(err, git.ErrUnknownRevision) {
		return "", Errorf(NotFound, "the repository has no revision %q; has it been pushed?", revision)
	}
	return hash, err
}

func resolveAncestor(ctx context.Context, repo *git.Repo, revision, descendant string) (string, error) {
	hash, err := resolveCommit(ctx, repo, revision)
	if err != nil {
		return "", err
	}
	isAncestor, err := repo.IsAncestor(ctx, hash, descendant)
	if err == nil && (!isAncestor || hash == descendant) {
		err = Errorf(InvalidArgument, "%q does not come before %.7s", revision, descendant)
	}
	return hash, err
}

// Review returns the effect that merging an open pull request would have.
func (s Commits) Review(ctx context.Context, repoURL string, number int) (*effect.Report, error) {
	rights, err := s.rights(ctx)
	if err != nil {
		return nil, err
	}
	visible := func(app *api.Application) bool { return rights.Allows(rbac.Applications, rbac.Get, s.appObject(app)) }
	report, err := s.config.Reviewer.Report(ctx, giturl.Normalize(repoURL), number, visible)
	if errors.Is(err, review.ErrNoReview) {
		err = Errorf(NotFound, "%v", err)
	}
	return report, err
}
