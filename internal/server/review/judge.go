package review

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/api/record"
	"github.com/gitopsd/gitopsd/internal/api/syncoptions"
	"github.com/gitopsd/gitopsd/internal/app/compare"
	"github.com/gitopsd/gitopsd/internal/app/deletion"
	"github.com/gitopsd/gitopsd/internal/app/effect"
	"github.com/gitopsd/gitopsd/internal/app/gate"
	"github.com/gitopsd/gitopsd/internal/app/project"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
	"github.com/gitopsd/gitopsd/internal/app/syncer"
	"github.com/gitopsd/gitopsd/internal/platform/humanize"
	"github.com/gitopsd/gitopsd/internal/platform/redact"
	"github.com/gitopsd/gitopsd/internal/source/render"
)

// judge adds an Application to the report. Its parent must be there already.
func (a *assessment) judge(ctx context.Context, n *appNode) error {
	if n.err != nil {
		return n.err
	}
	name := a.nameOf(n.app())
	result := effect.NewApp(name, n.from, n.before != nil, n.after != nil)
	var err error
	switch {
	case n.after == nil:
		err = a.judgeRemoval(ctx, n, &result)
	case n.comparison != nil:
		err = a.judgeSync(ctx, n, &result)
	case n.after.Annotations[api.AnnotationPinned] != "":
		a.report.Notef("%s is pinned, and takes no new commit until: gitopsd app unpin %[1]s", name)
	}
	if err == nil && (n.after != nil || result.Sync != "") {
		a.report.Add(result)
	}
	return err
}

// scope has no target, since the claims of a review are assumed and need no refresh.
func (n *appNode) scope() deletion.Scope {
	return deletion.Scope{Subject: n.subject, Comparison: n.comparison, Target: &render.Result{}, Since: time.Now()}
}

// judgeRemoval leaves the verdict empty if what declared the Application does not delete it.
func (a *assessment) judgeRemoval(ctx context.Context, n *appNode, result *effect.App) error {
	if n.set != nil {
		result.Decide(a.removalBy(n.set, n.before))
	} else {
		result.Decide(a.report.RemovalByParent(a.nameOf(n.parent.app()), deletion.KeyOf(n.before)))
	}
	plan := &deletion.Plan{}
	if n.before.Cascades() {
		var err error
		plan, err = a.deletions.Cascade(ctx, n.scope())
		if err != nil {
			return err
		}
	}
	for _, res := range n.comparison.Resources {
		whyKept := "the Application has no resources finalizer"
		if n.before.Cascades() {
			whyKept = deletion.WhyKept(n.comparison, res)
		}
		if res.Live != nil && !res.Live.Deleting && !res.Traits.Hook {
			result.Objects = append(result.Objects, n.departure(plan, res, syncoptions.Delete, whyKept))
		}
	}
	pruning, _ := a.deletions.Pruning(ctx, n.scope(), plan)
	result.HoldDeletions(result.Name, pruning, nil)
	return nil
}

// departure says what a plan does with an object that has no manifest. WhyKept is for one that the plan lacks.
func (n *appNode) departure(
	plan *deletion.Plan, res *compare.Resource, option syncoptions.Option, whyKept string,
) effect.Change {
	switch {
	case plan.Deletes(res.Key):
		return effect.Deletion(res.Key, deletion.Options(n.comparison, res), option)
	case plan.HandedOver[res.Key] != "":
		return effect.NewChange(effect.Move, res.Key, "handed over to "+plan.HandedOver[res.Key])
	}
	return effect.NewChange(effect.Leave, res.Key, cmp.Or(plan.Kept[res.Key], whyKept))
}

func (a *assessment) judgeSync(ctx context.Context, n *appNode, result *effect.App) error {
	result.SetOwnChange(n.own)
	for _, warning := range slices.Concat(resolve.Unsupported(n.after, nil), n.is.Warnings) {
		result.Warnings = append(result.Warnings, redact.Text(warning))
	}
	if n.baseErr != nil {
		result.Warnings = append(result.Warnings, "whole manifests are shown, since the base does not render")
	}
	if n.parent != nil {
		result.Reasons = append(result.Reasons, "the Application itself changes when "+a.nameOf(n.parent.app())+" syncs")
	}
	plan, err := a.deletions.Prune(ctx, n.scope())
	if err != nil {
		return err
	}
	result.Objects = append(result.Objects, n.departures(plan)...)
	for _, m := range n.is.All {
		change, changes, err := a.arrival(n, m)
		if err != nil {
			return err
		} else if changes {
			result.Objects = append(result.Objects, change)
		}
	}
	facts := effect.Facts{App: n.after, Gates: a.gates(n), Empty: n.is.Lasting() == 0, Set: a.setOf(n)}
	facts.Pruning, _ = a.deletions.Pruning(ctx, n.scope(), plan)
	result.Judge(facts)
	if len(result.Objects) == 0 {
		return nil
	}
	client, err := n.subject.Writer(n.comparison.Cluster)
	if err != nil {
		return err
	}
	refusals, err := syncer.Refusals(ctx, client, n.comparison)
	for _, refusal := range refusals {
		result.Refusals = append(result.Refusals, redact.Text(refusal.Key().String()+": "+refusal.Message))
	}
	return err
}

// departures lists the live objects that have no manifest, and the manifests whose objects no sync looks at again.
func (n *appNode) departures(plan *deletion.Plan) (changes []effect.Change) {
	for _, res := range n.comparison.Resources {
		if !res.Extraneous() || res.Live.Deleting {
			continue
		}
		change := n.departure(plan, res, syncoptions.Prune, "it has Prune=false")
		// What left the sources earlier and stays anyway is no effect of the pull request.
		if change.Action == effect.Delete || n.was.ByKey[res.Key] != nil {
			changes = append(changes, change)
		}
	}
	for _, m := range n.was.All {
		switch {
		case n.moves && !m.Traits.Hook:
			changes = append(changes, effect.NewChange(effect.Leave, m.Key, "it stays in the old cluster"))
		case n.is.ByKey[m.Key] != nil:
		case m.Traits.Hook:
			changes = append(changes, effect.NewChange(effect.Leave, m.Key, "a hook, which no longer runs"))
		case m.Key.GroupKind() == object.CRD:
			changes = append(changes, effect.NewChange(effect.Leave, m.Key, "a CRD is never deleted"))
		}
	}
	return changes
}

// arrival says what a sync would do with a manifest. The live object decides that, and the diff is of manifests alone.
func (a *assessment) arrival(n *appNode, m *effect.Manifest) (_ effect.Change, changes bool, _ error) {
	res := n.comparison.Resource(m.Key)
	edited := n.moves || !n.was.Has(m)
	if m.Traits.Hook && !edited || !m.Traits.Hook && res.Status == api.Synced {
		return effect.Change{}, false, nil
	}
	if m.Traits.Hook {
		change, err := effect.Write(objectOf(n.was.ByKey[m.Key]), m, a.settings.SensitiveAnnotations())
		return change, true, err
	}
	var earlier *effect.Manifest
	var note string
	switch {
	case res.Live == nil && !edited:
		note = "it is missing from the cluster already"
	case res.Live == nil:
	case res.Live.Owner != "" && res.Live.Owner != n.subject.Instance:
		note = "taken over from " + res.Live.Owner
		earlier = a.manifestOf(res.Live.Owner, m.Key)
	case !edited:
		note = "the cluster differs already, in " + humanize.List(slices.Concat(res.Changes, res.UnknownFields), 3)
		earlier = m
	default:
		earlier = n.was.ByKey[m.Key]
	}
	change, err := effect.Write(objectOf(earlier), m, a.settings.SensitiveAnnotations())
	change.Note = note
	if res.Live != nil {
		change.Action = effect.Update
		change.Restarts = effect.Restarts(m.Object, res.Changes)
		if change.Restarts {
			change.Pods = podsOf(res.Live.JSON)
		}
	}
	return change, true, err
}

func objectOf(m *effect.Manifest) *unstructured.Unstructured {
	if m == nil {
		return nil
	}
	return m.Object
}

// manifestOf returns what another Application of the review has for an object in the base, or nil.
func (a *assessment) manifestOf(instance string, key object.Key) *effect.Manifest {
	for _, n := range a.apps {
		if n.subject != nil && n.subject.Instance == instance {
			return n.was.ByKey[key]
		}
	}
	return nil
}

func podsOf(workload []byte) int64 {
	var live struct {
		Status struct{ Replicas, CurrentNumberScheduled int64 }
	}
	_ = json.Unmarshal(workload, &live) // Another shape of status gives no count.
	return max(live.Status.Replicas, live.Status.CurrentNumberScheduled)
}

// setOf returns the ApplicationSet that generates an Application, or nil.
func (a *assessment) setOf(n *appNode) *api.ApplicationSet {
	if n.set != nil {
		return n.set.after
	}
	return a.store.SetOf(n.after)
}

// gates takes what holds the stored Application to go on holding it.
func (a *assessment) gates(n *appNode) gate.Facts {
	f := gate.Facts{App: a.nameOf(n.after), Policy: n.subject.Policy(), Unenforceable: n.subject.Unenforceable()}
	var err error
	f.Window, err = project.Windows(n.subject.Project, n.after, n.subject.Place(), time.Now())
	if err != nil {
		f.Window.Reason = err.Error()
	}
	switch {
	case n.before == nil:
		f.Unapproved = []string{"the first sync"}
		return f
	case n.moves || n.before.Spec.Destination.Namespace != n.after.Spec.Destination.Namespace:
		f.Unapproved = []string{"spec.destination"}
	case f.Policy.ImagesOnly:
		f.Unapproved = n.was.BeyondImages(n.is)
	}
	for _, hold := range record.Of(n.before).Holds {
		switch hold.Condition {
		case api.ApprovalRequired:
			f.Unapproved = append(f.Unapproved, "an earlier change")
		case api.TakeOverHeld:
			f.TakeOver = &gate.Disagreement{Differences: []string{"see the condition " + api.TakeOverHeld}}
		}
	}
	return f
}
