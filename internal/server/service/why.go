package service

import (
	"context"
	"strings"
	"time"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/rpc"
	"github.com/gitopsd/gitopsd/internal/app/explain"
	"github.com/gitopsd/gitopsd/internal/app/fielddiff"
	"github.com/gitopsd/gitopsd/internal/app/timeline"
	"github.com/gitopsd/gitopsd/internal/kube/cluster"
	"github.com/gitopsd/gitopsd/internal/platform/redact"
	"github.com/gitopsd/gitopsd/internal/server/rbac"
)

// detailTimeout bounds the look at Git and the cluster for an answer that stands without them.
const detailTimeout = 10 * time.Second

// Explain says why an Application is not Synced and Healthy.
func (s Reports) Explain(ctx context.Context, ref rpc.AppRef) (explain.Report, error) {
	app, err := s.app(ctx, ref, rbac.Get)
	if err != nil {
		return explain.Report{}, err
	}
	facts := explain.Facts{App: app, Name: app.CommandName(s.store.Namespace)}
	rights, err := s.rights(ctx)
	if err != nil {
		return explain.Report{}, err
	}
	facts.Rollout = s.rolloutOf(rights, s.store.SetOf(app))
	facts.FailingChildren = s.failingChildren(rights, app)
	facts.SkippedBy = cluster.SkippedBy(s.store.Settings.Current(), app)
	if s.config.ImageVerdicts != nil {
		facts.ImageVerdicts = s.config.ImageVerdicts(app.Key())
	}
	if len(facts.ImageVerdicts) > 0 {
		facts.PassedOverTags = s.passedOverTags(ctx, ref)
	}
	if app.Status.Sync.Status == api.OutOfSync {
		facts.Differences, facts.Uncompared = s.differences(ctx, app)
	}
	return explain.Of(facts), nil
}

func (s Reports) differences(ctx context.Context, app *api.Application) ([]explain.Difference, error) {
	ctx, cancel := context.WithTimeout(ctx, detailTimeout)
	defer cancel()
	subject, err := s.config.Inspector.Subject(app)
	if err != nil {
		return nil, err
	}
	version, err := subject.Target()
	if err != nil {
		return nil, err
	}
	_, comparison, err := subject.Look(ctx, version)
	if err != nil {
		return nil, err
	}
	var found []explain.Difference
	for _, r := range comparison.Resources {
		if len(r.Changes) == 0 {
			continue
		}
		states, err := statesOf(ctx, comparison, r)
		if err != nil {
			return nil, err
		}
		found = append(found, explain.Difference{
			Live: states.live, Desired: states.predicted, Changes: r.Changes,
			SameManifest: fielddiff.NewApply(states.target, states.live, nil).SameManifest,
		})
	}
	return found, nil
}

// Timelines returns the timelines of an Application's recent operations, newest first.
// Only the newest survives a restart.
func (s Reports) Timelines(ctx context.Context, ref rpc.AppRef) (rpc.List[timeline.Timeline], error) {
	app, err := s.app(ctx, ref, rbac.Get)
	if err != nil {
		return rpc.List[timeline.Timeline]{}, err
	}
	lookup, cancel := context.WithTimeout(ctx, detailTimeout)
	defer cancel()
	all := s.timelines.Of(app)
	for i, t := range all {
		// With several sources, nothing says whose commit it was.
		if len(t.Revisions) != 1 || !t.Has(timeline.Fetch) {
			continue
		}
		if commit, err := s.RevisionMetadata(lookup, RevisionQuery{AppRef: ref, Revision: t.Revisions[0]}); err == nil {
			subject, _, _ := strings.Cut(commit.Message, "\n")
			all[i] = t.WithCommit(commit.Date.Time, redact.Text(subject+", by "+commit.Author))
		}
	}
	return listOf(all), nil
}
