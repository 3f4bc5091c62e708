package reconcile

import (
	"context"
	"fmt"
	"time"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/app/compare"
	"github.com/gitopsd/gitopsd/internal/app/decision"
	"github.com/gitopsd/gitopsd/internal/app/deletion"
	"github.com/gitopsd/gitopsd/internal/app/fielddiff"
	"github.com/gitopsd/gitopsd/internal/app/gate"
	"github.com/gitopsd/gitopsd/internal/app/project"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
	"github.com/gitopsd/gitopsd/internal/app/syncer"
	"github.com/gitopsd/gitopsd/internal/platform/redact"
)

// facts is what a decision is made from, and the keys of the other Applications that bear on it.
type facts struct {
	decision.Facts
	others []string
}

// comparisonFacts returns the facts that cost nothing to gather.
func (o *observer) comparisonFacts(observed *observation) decision.Facts {
	f := decision.Facts{Now: time.Now(), App: o.app, Operation: o.machine.Status, Record: o.machine.Record}
	if observed.failure == nil {
		f.Target = o.summarize(observed.target(), observed.comparison, observed.prune)
		f.Target.Extras = observed.rendering.Extras
	}
	return f
}

// facts turns an observation into the input of a decision. It gathers the costly facts only where they matter.
func (o *observer) facts(ctx context.Context, observed *observation, request *api.Operation) facts {
	c, m := o.controller, o.machine
	f := facts{Facts: o.comparisonFacts(observed)}
	f.Request = request
	if observed.failure != nil {
		return f
	}
	f.others = append(c.dependencyKeys(o.app, observed.policy), observed.prune.Others...)
	if op := m.Status; op != nil && op.Phase.Unsuccessful() && op.SyncResult != nil {
		f.CauseGone = syncer.CauseGone(op.SyncResult, m.Record.Operation.Attempt, observed.comparison)
	}
	f.Gates = gate.Facts{
		App:           o.app.CommandName(c.store.Namespace),
		Policy:        observed.policy,
		Unenforceable: observed.subject.Unenforceable(),
		UnknownFields: c.store.Apps.DecodeProblems(o.state.key).UnknownFields,
		Cycle:         c.dependencyCycle(o.app),
		TakeOver:      o.checkTakeOver(ctx, observed),
	}
	if version, needed := f.ReviewsPrunes(); needed {
		o.addPrunes(ctx, &f, observed, version)
	}
	if f.Prunes != nil || f.WouldAct() {
		f.Gates.Window = observed.window()
	}
	if f.WouldAct() {
		f.Gates.Dependencies = c.dependencies(ctx, o.app, observed.policy)
		if observed.policy.ImagesOnly {
			o.addApproval(ctx, &f, observed)
		}
	}
	return f
}

func (o *observer) summarize(version decision.Version, c *compare.Comparison, prune *deletion.Plan) *decision.Comparison {
	op := o.machine.Status
	afterHeal := op != nil && op.Operation.Sync != nil && op.Operation.Sync.AutoHealAttemptsCount > 0
	summary := &decision.Comparison{Version: version, Prunable: keysOf(prune.Delete), Empty: len(c.Resources) > 0}
	for _, res := range c.Resources {
		summary.Empty = summary.Empty && (res.Extraneous() || res.Traits.Hook)
		switch {
		case !res.Counts(prune.HandedOver) || res.Status == api.Synced:
		case !res.NeedsSync() || res.Extraneous() && res.Live.Deleting:
			summary.Unsettled = true
		case res.Extraneous():
			summary.Extraneous = append(summary.Extraneous, res.Key)
		case afterHeal:
			summary.Drift = append(summary.Drift, decision.Drift{Key: res.Key, Description: describeDrift(res)})
		default:
			summary.Drift = append(summary.Drift, decision.Drift{Key: res.Key})
		}
	}
	return summary
}

// describeDrift names a field and who changed it, and never shows a value.
func describeDrift(res *compare.Resource) string {
	if res.Live == nil {
		return res.Key.String() + " is deleted"
	}
	if len(res.Changes) == 0 {
		return res.Key.String() + " is changed"
	}
	description := fmt.Sprintf("%s %s is changed", res.Key, res.Changes[0])
	if live, err := object.Decode(res.Live.JSON); err == nil {
		if author, known := fielddiff.AuthorOf(live, res.Changes[0]); known {
			description += " by " + author.Manager
		}
	}
	return description
}

// addPrunes asks the guards about the deletions that a sync of the version would make.
func (o *observer) addPrunes(ctx context.Context, f *facts, observed *observation, version decision.Version) {
	c, plan := observed.comparison, observed.prune
	if !version.Equal(f.Target.Version) {
		var err error
		if c, plan, err = o.compareWith(ctx, observed, resolve.Decided(version)); err != nil {
			version, c, plan = f.Target.Version, observed.comparison, observed.prune
		}
	}
	pruning, others := o.controller.deletions.Pruning(ctx, o.scope(observed, c), plan)
	f.Prunes = &decision.Prunes{Version: version, Prunable: keysOf(plan.Delete), Held: gate.HoldPrunes(observed.policy.Prune, pruning)}
	f.others = append(f.others, others...)
}

// addApproval finds what the next sync changes beyond image tags, and how the cluster stands to what was approved.
func (o *observer) addApproval(ctx context.Context, f *facts, observed *observation) {
	approved, found := f.LastFullSync()
	if !found {
		f.Gates.Unapproved = []string{"the first sync"}
		return
	}
	// What was approved is not healed either, since that would deploy it to the new place.
	if !observed.subject.DeploysTo(f.Record.Destination) {
		f.Gates.Unapproved = []string{"spec.destination"}
		return
	}
	// What was approved can be rendered only with the present patches and values.
	if f.ExtrasChanged() {
		f.Gates.Unapproved = []string{"the values from the cluster, or " + api.AnnotationPostRender}
		return
	}
	c, plan, err := o.compareWith(ctx, observed, resolve.Decided(approved))
	if err != nil {
		f.Gates.Unapproved = []string{redact.Text(fmt.Sprintf("a change from a revision that can no longer be rendered (%v)", err))}
		return
	}
	next, err := o.nextSync(ctx, f, observed)
	if err != nil {
		f.Gates.Unapproved = []string{redact.Text(fmt.Sprintf("a revision that cannot be rendered (%v)", err))}
		return
	}
	f.Gates.Unapproved = gate.BeyondImages(manifestsOf(c.Desired), manifestsOf(next))
	// Every sync writes the namespace's metadata, a heal too.
	if f.NamespaceOutdated() {
		f.Gates.Unapproved = append(f.Gates.Unapproved, "spec.syncPolicy.managedNamespaceMetadata")
		return
	}
	f.Baseline = o.summarize(approved, c, plan)
}

// nextSync returns what would be deployed if the gates were open.
// A request may have waited at a gate until the target has moved on, and still deploys the revision that it names.
func (o *observer) nextSync(ctx context.Context, f *facts, observed *observation) (*compare.Desired, error) {
	if f.Operation.InProgress() || f.Request == nil || f.Request.Sync == nil {
		return observed.comparison.Desired, nil
	}
	version, err := observed.requested(f.Request.Sync)
	if err != nil || observed.isTarget(version) {
		return observed.comparison.Desired, err
	}
	rendering, err := observed.subject.Render(ctx, observed.cluster, version, false)
	if err != nil {
		return nil, err
	}
	return observed.subject.Prepare(observed.cluster, &o.state.cache.memory, rendering)
}

func manifestsOf(desired *compare.Desired) []gate.Manifest {
	manifests := make([]gate.Manifest, 0, len(desired.Targets))
	for _, t := range desired.Targets {
		// A target's JSON was encoded by this process.
		if obj, err := object.Decode(t.JSON); err == nil {
			manifests = append(manifests, gate.Manifest{Object: obj, Unstable: t.Unstable})
		}
	}
	return manifests
}

// window judges the project's sync windows now.
func (obs *observation) window() project.WindowVerdict {
	verdict, err := project.Windows(obs.subject.Project, obs.app, obs.subject.Place(), time.Now())
	if err != nil {
		verdict.Reason = err.Error()
	}
	return verdict
}

func keysOf(resources []*compare.Resource) []object.Key {
	keys := make([]object.Key, len(resources))
	for i, res := range resources {
		keys[i] = res.Key
	}
	return keys
}
