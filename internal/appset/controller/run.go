package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/record"
	"github.com/gitopsd/gitopsd/internal/api/settings"
	"github.com/gitopsd/gitopsd/internal/appset"
	"github.com/gitopsd/gitopsd/internal/appset/rollout"
	"github.com/gitopsd/gitopsd/internal/kube"
)

const paramDryRun = "applicationsetcontroller.dryrun"

// run is one pass over one set.
type run struct {
	*Controller
	state *state
	// set is shared, and never changed.
	set      *api.ApplicationSet
	settings *settings.Snapshot
	policy   policy
	steps    rollout.Steps

	generation *generation
	// problems are the Applications that are not as the set wants them.
	problems []appset.Problem
	// retry says that one of them may pass by itself.
	retry bool
	// held words the deletions that wait for a person, or is "".
	held string
	// heldDeletions says which they are, and since when.
	heldDeletions *record.HeldDeletions
	// spent are the annotations that the run has answered.
	spent []string
	// plan is nil if no rollout was considered.
	plan *rollout.Plan
}

// policy is what a set may do to Applications.
type policy struct{ create, update, delete bool }

var policies = map[string]policy{
	"": {true, true, true}, "sync": {true, true, true},
	"create-only": {create: true}, "create-update": {create: true, update: true},
	"create-delete": {create: true, delete: true},
}

func policyOf(set *api.ApplicationSet, s *settings.Snapshot) (policy, error) {
	if s.Err != nil {
		return policy{}, s.Err
	}
	name := appset.PolicyName(set, s)
	chosen, known := policies[name]
	if !known {
		return policy{}, fmt.Errorf("the policy %q is none of sync, create-only, create-update and create-delete", name)
	}
	if strings.EqualFold(s.Param(paramDryRun), "true") {
		return policy{}, fmt.Errorf("no Application is changed while %s is on", paramDryRun)
	}
	return chosen, nil
}

func (c *Controller) reconcile(ctx context.Context, key string) error {
	set, s := c.claim(key)
	if set == nil {
		return nil
	}
	r := &run{Controller: c, state: s, set: set, settings: c.store.Settings.Current()}
	r.steps, _ = rollout.Parse(set.Spec.Strategy) // The generation reports a failure.
	var forbidden error
	r.policy, forbidden = policyOf(set, r.settings)
	if set.DeletionTimestamp != nil && r.settings.Err == nil {
		return kube.IgnoreNotFound(r.finalize(ctx))
	}
	r.generation = r.generate(ctx)
	r.spent = []string{api.AnnotationSetRefresh}
	r.problems = slices.Clone(r.generation.Problems)
	if forbidden != nil {
		r.problems = append(r.problems, appset.Problem{Err: forbidden})
	}
	if r.generation.Failure == nil && forbidden == nil {
		r.converge(ctx)
		r.roll(ctx)
		r.prune(ctx)
	} else if held := set.Status.Condition(api.PruneHeld); held != nil {
		// A hold's time is part of its meaning, and must survive an outage.
		r.held = held.Message
		r.heldDeletions = record.OfSet(set).HeldDeletions
	}
	r.wakeAt(s.expires(r.generation))
	if err := r.publish(ctx); err != nil || !r.retry {
		return kube.IgnoreNotFound(err)
	}
	return errors.New(r.errorSummary())
}

func (r *run) wakeAt(moment time.Time) {
	if !moment.IsZero() {
		r.queue.AddAfter(r.state.key, time.Until(moment))
	}
}

// fail notes that an Application could not be written.
func (r *run) fail(name string, err error) {
	if err != nil {
		r.problems = append(r.problems, appset.Problem{App: name, Err: err})
		r.retry = true
	}
}

// members returns the Applications that the set controls, by name.
func (r *run) members() []*api.Application {
	return slices.DeleteFunc(r.store.Apps.List(), func(app *api.Application) bool { return !r.controls(app) })
}

func (r *run) controls(app *api.Application) bool {
	return app.Namespace == r.set.Namespace && metav1.IsControlledBy(app, r.set)
}

func (r *run) keyOf(name string) string { return r.set.Namespace + "/" + name }
