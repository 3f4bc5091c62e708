package compare

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/api/syncoptions"
	"github.com/gitopsd/gitopsd/internal/kube/cluster"
)

// Input is what one comparison needs.
type Input struct {
	// App is the instance name.
	App     string
	Spec    *api.ApplicationSpec
	Desired *Desired
	// Known is status.resources, which names the kinds in which to look for objects that left the sources.
	Known   []api.ResourceStatus
	Cluster *cluster.Cluster
	Rules   *Rules
	Options syncoptions.Options
	// MigrationManager is the field manager that the Application asks a server-side apply to take over.
	MigrationManager string
	// WaveDelay is how long a wave waits for a status that may be from before a change.
	WaveDelay time.Duration
	// Permit says why the project forbids an object, which is then neither read nor written.
	Permit func(object.Key) error
	// ControlNamespace is where gitopsd has replaced Argo CD. It is empty for any other cluster.
	ControlNamespace string
	// Confidential returns the decrypted values that the objects may hold, for whoever shows them. It may render.
	Confidential func() []string
	// Main is set for the comparison with the target revision.
	Main bool
	// Search, if set, looks for the Application's mark in all kinds.
	Search *cluster.Search
}

// Resource is one object that is desired, or live and marked, or both.
type Resource struct {
	Key     object.Key
	Version string
	// Target is nil for an object that has left the sources.
	Target *Target
	// Live is nil for an object that does not exist.
	Live *cluster.Object
	// Refused is why the project forbids the object.
	Refused error
	// Traits come from the manifest, or without one from the live object.
	Traits syncoptions.Traits
	Verdict
}

// Extraneous reports whether the object is one that a sync would prune.
func (r *Resource) Extraneous() bool { return r.Target == nil && !r.Traits.Hook }

// Comparison is the result of Compare.
type Comparison struct {
	Input
	// Resources is sorted by key.
	Resources []*Resource

	findRandom  sync.Once
	randomInUse map[string]randomValue
}

// Resource returns the entry with this key, or nil.
func (c *Comparison) Resource(key object.Key) *Resource {
	order := func(r *Resource, key object.Key) int { return r.Key.Compare(key) }
	at, found := slices.BinarySearchFunc(c.Resources, key, order)
	if !found {
		return nil
	}
	return c.Resources[at]
}

// Comparer compares one Application, and remembers its verdicts so that only
// objects that changed are decoded again. The zero value is ready. It is not
// safe for concurrent use.
type Comparer struct {
	recent, older map[verdictKey]*cachedVerdict
}

// Sweep forgets the verdicts that no comparison has used since the last sweep, and those that were presumed.
func (m *Comparer) Sweep() {
	for _, v := range m.recent {
		if v.presumed {
			v.live = liveVersion{}
		}
	}
	if m.recent != nil {
		m.older, m.recent = m.recent, nil
	}
}

// Compare reads the live objects from the cluster's cache and judges each.
func (m *Comparer) Compare(ctx context.Context, in Input) (*Comparison, error) {
	if err := checkIgnore(in.Spec.IgnoreDifferences...); err != nil {
		return nil, fmt.Errorf("spec.ignoreDifferences: %w", err)
	}
	c := &Comparison{Input: in}
	if err := c.pair(ctx); err != nil {
		return nil, err
	}
	if err := c.keepArgoCDStopped(); err != nil {
		return nil, err
	}
	slices.SortStableFunc(c.Resources, func(a, b *Resource) int { return a.Key.Compare(b.Key) })
	version := in.Cluster.Catalog().Version
	rules, err := json.Marshal([]any{in.Rules.ID[:], in.Spec.IgnoreDifferences, distinct(in.Options), in.MigrationManager, version})
	if err != nil {
		return nil, err
	}
	now := circumstances{rules: sha256.Sum256(rules), random: c.randomVersions(), discoveries: in.Cluster.Discoveries()}
	for _, r := range c.Resources {
		if err := m.judge(ctx, c, r, now); err != nil {
			return nil, fmt.Errorf("comparing %s: %w", r.Key, err)
		}
		if len(r.UnknownFields) > 0 && in.Main {
			in.Cluster.WakeAfterDiscovery(in.App, now.discoveries)
		}
	}
	return c, nil
}

// distinct leaves out repeated options. An automatic sync repeats the Application's, and needs no verdicts of its own for that.
func distinct(options syncoptions.Options) (once []string) {
	for _, option := range options {
		if !slices.Contains(once, option) {
			once = append(once, option)
		}
	}
	return once
}

// pair lists the resources, each with its manifest and its live object.
func (c *Comparison) pair(ctx context.Context) error {
	query := cluster.Query{App: c.App, Replaces: c.Main, Search: c.Search}
	for _, t := range c.Desired.Targets {
		r := &Resource{Key: t.Key, Version: t.Version, Target: t, Traits: t.Traits, Refused: c.Permit(t.Key)}
		c.Resources = append(c.Resources, r)
		neverApplied := t.Traits.Hook && len(t.Traits.Phases) == 0
		if t.Served && r.Refused == nil && !neverApplied {
			query.Wanted = append(query.Wanted, cluster.Ref{Resource: t.Resource, Key: t.Key})
		}
	}
	var err error
	query.Known, err = c.Cluster.Catalog().Locate(c.Known, func(key object.Key) bool {
		return c.Desired.Target(key) == nil && c.mayTouch(key)
	})
	if err != nil {
		return err
	}
	view, err := c.Cluster.View(ctx, query)
	if err != nil {
		return err
	}
	// A server may offer one object as two kinds, as OpenShift does a Namespace. Its other name is not extraneous.
	paired := map[types.UID]bool{}
	for _, r := range c.Resources {
		if live := view[r.Key]; live != nil && r.Refused == nil && r.Target.Served {
			r.Live = live
			paired[live.UID] = true
		}
		delete(view, r.Key)
	}
	for key, live := range view {
		neverPruned := live.Dependent || paired[live.UID] || key.GroupKind() == object.CRD || c.isManagedNamespace(key)
		if !neverPruned && c.mayTouch(key) && !inheritsMark(live) {
			c.Resources = append(c.Resources, &Resource{Key: key, Version: live.Resource.Version, Live: live})
		}
	}
	return nil
}

// inheritsMark finds the claims of a StatefulSet and the Endpoints of a Service. Kubernetes gives
// them their parent's labels and no owner reference, so under label tracking they look extraneous.
func inheritsMark(live *cluster.Object) bool {
	if live.Key.Group != "" || live.Key.Kind != "PersistentVolumeClaim" && live.Key.Kind != "Endpoints" {
		return false
	}
	obj, err := object.Decode(live.JSON)
	if err != nil {
		return true
	}
	ours := func(e metav1.ManagedFieldsEntry) bool { return e.Manager == api.FieldManager }
	applied := object.Annotation(obj, api.AnnotationLastApplied) != "" ||
		slices.ContainsFunc(obj.GetManagedFields(), ours)
	return !applied && object.Annotation(obj, api.AnnotationTrackingID) == ""
}

func (c *Comparison) mayTouch(key object.Key) bool {
	return c.Permit(key) == nil && !c.Rules.Kinds.Excluded(key.GroupKind(), c.Cluster.Server())
}

func (c *Comparison) isManagedNamespace(key object.Key) bool {
	return key.GroupKind() == object.Namespace && key.Name == c.Spec.Destination.Namespace &&
		c.Spec.Policy().ManagedNamespaceMetadata != nil
}
