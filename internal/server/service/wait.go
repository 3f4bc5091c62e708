package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/rpc"
	"github.com/gitopsd/gitopsd/internal/app/project"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
	"github.com/gitopsd/gitopsd/internal/kube"
	"github.com/gitopsd/gitopsd/internal/platform/humanize"
	"github.com/gitopsd/gitopsd/internal/server/rbac"
	"github.com/gitopsd/gitopsd/internal/server/service/wait"
	"github.com/gitopsd/gitopsd/internal/source/git"
	"github.com/gitopsd/gitopsd/internal/source/render"
)

var errWaitedEnough = errors.New("timed out")

// Wait sends an event for each version of an Application, up to one that has reached the goal or failed.
func (s Apps) Wait(ctx context.Context, r rpc.WaitRequest, send func(rpc.WaitEvent) error) error {
	app, err := s.app(ctx, r.AppRef, rbac.Get)
	if err != nil {
		return err
	}
	if r.Recursive && r.Delete {
		return Errorf(InvalidArgument, "a wait for a deletion cannot be recursive")
	}
	last := rpc.WaitEvent{Verdict: rpc.Verdict{State: rpc.Waiting, Reason: "the refresh has not ended"}, Application: app}
	timed := ctx
	if r.TimeoutSeconds > 0 {
		var cancel context.CancelFunc
		timed, cancel = context.WithTimeoutCause(ctx, time.Duration(min(r.TimeoutSeconds, 1<<31))*time.Second,
			errWaitedEnough)
		defer cancel()
	}
	err = s.whileAllowed(timed, nil, func(ctx context.Context) error {
		return s.wait(ctx, r, app, func(event rpc.WaitEvent) error {
			last = event
			return send(event)
		})
	})
	switch {
	case !errors.Is(err, errWaitedEnough):
		return err
	case last.State == rpc.Waiting:
		last.Verdict = rpc.Verdict{
			State: rpc.Failed, Reason: fmt.Sprintf("timed out after %ds: %s", r.TimeoutSeconds, last.Reason),
		}
		return send(last)
	}
	return nil
}

func (s Apps) wait(
	ctx context.Context, r rpc.WaitRequest, start *api.Application, send func(rpc.WaitEvent) error,
) error {
	if r.Revision != "" {
		if err := s.refresh(ctx, start, false); err != nil {
			return err
		}
	}
	watched := start.Key()
	family := descendants{Apps: s, request: r, starts: map[string]*api.Application{}}
	if r.Recursive {
		watched = ""
		for _, app := range s.store.Apps.List() {
			family.starts[app.Key()] = app
		}
	}
	var last rpc.WaitEvent
	return s.apps.follow(ctx, watched, func([]string) (bool, error) {
		rights, err := s.rights(ctx)
		if err != nil {
			return true, err
		}
		event := rpc.WaitEvent{Application: s.atNewest()(s.store.Apps.Get(start.Key()))}
		switch app := event.Application; {
		case app == nil || app.UID != start.UID:
			event = rpc.WaitEvent{Verdict: wait.Judge(r.Goal, start, nil)}
		case !rights.Allows(rbac.Applications, rbac.Get, s.appObject(app)):
			return true, errHidden
		case r.ResourceVersion != "" && kube.Newer(r.ResourceVersion, app.ResourceVersion):
			return false, nil
		case r.Revision == "" || r.Delete:
			event.Verdict = wait.Judge(r.Goal, start, app)
		default:
			event.Verdict, err = s.judgeAtRevision(ctx, r, app)
			if err != nil {
				return true, err
			}
		}
		if r.Recursive && event.State == rpc.Reached {
			event.Verdict = family.judge(ctx, rights, event.Application)
		}
		if event.Verdict == last.Verdict && sameAsShown(event.Application, last.Application) {
			return false, nil
		}
		last = event
		return event.State != rpc.Waiting, send(event)
	})
}

func (s Apps) judgeAtRevision(ctx context.Context, r rpc.WaitRequest, app *api.Application) (rpc.Verdict, error) {
	subject, err := s.config.Inspector.Subject(app)
	if err != nil {
		return rpc.Verdict{State: rpc.Failed, Reason: Classify(err).Message}, nil
	}
	switch included, err := s.includes(ctx, subject, r.Revision); {
	case errors.Is(err, git.ErrUnknownRevision):
		return rpc.Verdict{}, Errorf(NotFound, "no source of the Application has the revision %q; has it been pushed?",
			r.Revision)
	case err != nil:
		return rpc.Verdict{State: rpc.Waiting, Reason: Classify(err).Message}, nil
	case !included:
		return rpc.Verdict{State: rpc.Waiting, Reason: fmt.Sprintf("it is at %s, which does not include %s",
			humanize.Revisions(app.Status.Sync.AllRevisions()...), humanize.Revisions(r.Revision))}, nil
	}
	if app.Status.Sync.Status == api.SyncUnknown && !wait.Outdated(app) {
		if err := unrenderable(ctx, subject); err != nil {
			return rpc.Verdict{State: rpc.Failed, Reason: Classify(err).Message}, nil
		}
	}
	return wait.Judge(r.Goal, nil, app), nil
}

// includes reports whether some source was last compared at the revision, or at a
// descendant of it. It fails with ErrUnknownRevision if no source could ever be.
func (s Apps) includes(ctx context.Context, subject *resolve.Subject, revision string) (bool, error) {
	compared := subject.App.Status.Sync.AllRevisions()
	if slices.Contains(compared, revision) {
		return true, nil
	}
	failure := git.ErrUnknownRevision
	for i, source := range subject.App.Spec.AllSources() {
		if !source.InGit() || i >= len(compared) || compared[i] == "" {
			failure = nil
			continue
		}
		included, err := s.descends(ctx, subject, source.RepoURL, revision, compared[i])
		if included {
			return true, nil
		} else if !errors.Is(err, git.ErrUnknownRevision) {
			failure = err
		}
	}
	return false, failure
}

func (s Apps) descends(ctx context.Context, subject *resolve.Subject, url, revision, commit string) (bool, error) {
	if err := project.PermitSource(subject.Project, url); err != nil {
		return false, err
	}
	repo, err := s.config.Git.Repo(url, subject.Project.Name)
	if err != nil {
		return false, err
	}
	ancestor, err := repo.Resolve(ctx, revision)
	if err != nil {
		return false, err
	}
	return repo.IsAncestor(ctx, ancestor, commit)
}

// unrenderable returns the fault in the sources that no waiting will mend, if there is one.
func unrenderable(ctx context.Context, subject *resolve.Subject) error {
	version, err := subject.Target()
	if err != nil {
		return err
	}
	c, err := subject.Connect(ctx)
	if err != nil {
		return nil //nolint:nilerr // The cluster may come back.
	}
	_, err = subject.Render(ctx, c, version, false)
	if render.IsTransient(err) || ctx.Err() != nil {
		return nil
	}
	return err
}
