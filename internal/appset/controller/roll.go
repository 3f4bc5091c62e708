package controller

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/appset/rollout"
	"github.com/gitopsd/gitopsd/internal/kube"
)

// A comparison that leaves the status as it was causes no event, so a rollout that waits for one asks again.
const (
	firstLook   = 100 * time.Millisecond
	longestLook = 10 * time.Second
)

// roll starts the syncs whose turn has come.
func (r *run) roll(ctx context.Context) {
	if len(r.steps) == 0 {
		return
	}
	members := r.observe(ctx)
	plan := r.steps.Decide(members, r.set.Status.ApplicationStatus, time.Now())
	r.plan = &plan
	r.wakeAt(plan.Again)
	for _, m := range members {
		r.fail(m.Name, kube.IgnoreNotFound(r.move(ctx, m.Application)))
	}
	r.state.refreshed = plan.Refresh
	if slices.ContainsFunc(members, func(m rollout.Member) bool { return !m.Observed }) {
		r.queue.AddAfter(r.state.key, min(firstLook<<min(r.state.unobserved, 10), longestLook))
		r.state.unobserved++
	} else {
		r.state.unobserved = 0
	}
}

// observe returns the Applications that the set wants, with a stand-in for each that does not exist.
func (r *run) observe(ctx context.Context) []rollout.Member {
	var members []rollout.Member
	outdated := map[string]bool{}
	for _, problem := range r.problems {
		outdated[problem.App] = true
	}
	add := func(name string, standIn *api.Application) {
		if live := r.store.Apps.Get(r.keyOf(name)); live != nil && r.controls(live) {
			members = append(members, rollout.Member{Application: live, Outdated: outdated[name] || r.leaving(live)})
		} else if standIn != nil {
			members = append(members, rollout.Member{Application: standIn, Outdated: true})
		}
	}
	for _, wanted := range r.generation.Apps {
		add(wanted.Name, wanted.Application)
	}
	for _, problem := range r.generation.Problems {
		if !slices.ContainsFunc(members, func(m rollout.Member) bool { return m.Name == problem.App }) {
			add(problem.App, nil)
		}
	}
	// One that no element names may be a broken element's, and its step must not pass without it.
	if !r.sureOfNames() {
		for _, live := range slices.DeleteFunc(r.unwanted(r.members()), r.leaving) {
			members = append(members, rollout.Member{Application: live, Outdated: true})
		}
	}
	// All are read before any is vouched for, so no later step can show a revision
	// that is newer than the check of an earlier one.
	for i, m := range members {
		members[i].Observed = !m.Outdated && r.config.Observed(ctx, m.Key()) && r.store.Apps.Get(m.Key()) == m.Application
	}
	return members
}

// move does to one Application what the plan says.
func (r *run) move(ctx context.Context, seen *api.Application) error {
	operation, withdraw := r.plan.Start[seen.Name], slices.Contains(r.plan.Withdraw, seen.Name)
	refresh := r.plan.Refresh[seen.Name] != "" && r.plan.Refresh[seen.Name] != r.state.refreshed[seen.Name]
	if operation == nil && !withdraw && !refresh {
		return nil
	}
	_, err := r.store.Apps.Update(ctx, seen.Key(), func(app *api.Application) error {
		switch {
		case refresh && app.Annotations[api.AnnotationRefresh] == "":
			metav1.SetMetaDataAnnotation(&app.ObjectMeta, api.AnnotationRefresh, api.RefreshNormal)
		case app.ResourceVersion != seen.ResourceVersion: // The change brings another run.
		case withdraw:
			app.Operation = nil
		case operation != nil:
			app.Operation = operation
		}
		return nil
	})
	return err
}
