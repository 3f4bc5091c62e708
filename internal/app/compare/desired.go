// Package compare sets an Application's manifests beside the live objects, and
// judges each one's sync status and health.
package compare

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/api/syncoptions"
	"github.com/gitopsd/gitopsd/internal/app/fielddiff"
	"github.com/gitopsd/gitopsd/internal/kube"
	"github.com/gitopsd/gitopsd/internal/kube/cluster"
	"github.com/gitopsd/gitopsd/internal/kube/tracking"
	"github.com/gitopsd/gitopsd/internal/source/render"
	"github.com/gitopsd/gitopsd/internal/source/render/shape"
)

// Target is a manifest as it will be applied: normalised, in its namespace, and marked.
type Target struct {
	// Key has no name if the manifest has only a GenerateName.
	Key          object.Key
	GenerateName string
	Version      string
	JSON         []byte
	Traits       syncoptions.Traits
	// Resource is only set if Served is.
	Resource kube.Resource
	Served   bool
	// Defines is the kind that a CRD defines.
	Defines schema.GroupKind
	// Images are those of its pod specs.
	Images []string
	// Uses are the objects that it names and needs.
	Uses []object.Key
	// Dropped lists the server-set metadata that the manifest carried.
	Dropped []string
	// Unstable maps each field that differs in every rendering to a digest of what it is made from.
	Unstable map[string]string

	shapes map[string]shape.Shape
	// digest is that of JSON, and rendered that of the object which it was made from.
	digest, rendered [sha256.Size]byte
}

// Desired is all that an Application's sources ask for at some revision. It never changes.
type Desired struct {
	Targets []*Target
	// Warnings are about the manifests themselves.
	Warnings []api.Condition

	// byKey holds, sorted, those that have a name. A map would take ten times the memory.
	byKey []*Target
}

// Target returns the manifest with this key, or nil.
func (d *Desired) Target(key object.Key) *Target {
	order := func(t *Target, key object.Key) int { return t.Key.Compare(key) }
	if at, found := slices.BinarySearchFunc(d.byKey, key, order); found {
		return d.byKey[at]
	}
	return nil
}

// Placement is what turns rendered objects into one Application's targets in one cluster.
type Placement struct {
	// App is the instance name.
	App       string
	Namespace string
	Marker    tracking.Marker
	Catalog   *cluster.Catalog
}

// ErrNoNamespace is wrapped by Prepare's error for an object that has nowhere to go.
var ErrNoNamespace = errors.New("has no namespace, and spec.destination.namespace gives none")

// Prepare makes targets of rendered objects. Of two with one key, the later one counts.
// Earlier, which may be nil, was prepared for the same place, and its targets serve for the objects that are the same.
func Prepare(
	objects []render.Object, place Placement, excluded func(schema.GroupKind) bool, earlier *Desired,
) (*Desired, error) {
	reusable := earlier.reusable()
	clusterWide := sync.OnceValue(func() map[schema.GroupKind]bool { return clusterWideKinds(objects) })
	d := &Desired{Targets: make([]*Target, 0, len(objects))}
	named := make(map[object.Key]*Target, len(objects))
	for _, obj := range objects {
		rendered := sha256.Sum256(obj.JSON)
		if target := reusable[rendered]; target != nil && len(obj.Unstable) == 0 {
			d.add(target, obj.File, named)
			continue
		}
		manifest, err := object.Decode(obj.JSON)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", obj.File, err)
		}
		if key := object.KeyOf(manifest); excluded(key.GroupKind()) {
			d.warn(api.ExcludedResourceWarning,
				"%s is not applied: resource.exclusions or resource.inclusions in argocd-cm leaves its kind out", key)
			continue
		}
		target, err := place.target(manifest, obj, clusterWide)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", cmp.Or(obj.File, "the manifests"), err)
		}
		target.rendered = rendered
		d.add(target, obj.File, named)
	}
	d.byKey = slices.SortedFunc(maps.Values(named), func(a, b *Target) int { return a.Key.Compare(b.Key) })
	d.warnOfUnstable()
	return d, nil
}

// reusable returns, by their rendered object, the targets that depend on nothing else in the rendering.
func (d *Desired) reusable() map[[sha256.Size]byte]*Target {
	if d == nil {
		return nil
	}
	targets := make(map[[sha256.Size]byte]*Target, len(d.byKey))
	for _, t := range d.byKey {
		if t.Served && len(t.Unstable) == 0 {
			targets[t.rendered] = t
		}
	}
	return targets
}

// clusterWideKinds returns the kinds that the CRDs among the objects define without a namespace.
func clusterWideKinds(objects []render.Object) map[schema.GroupKind]bool {
	kinds := map[schema.GroupKind]bool{}
	for _, obj := range objects {
		manifest, err := object.Decode(obj.JSON)
		if err != nil {
			continue // Prepare reports it.
		}
		if scope, _, _ := unstructured.NestedString(manifest.Object, "spec", "scope"); scope == "Cluster" {
			kinds[definedKind(manifest)] = true
		}
	}
	return kinds
}

func (p Placement) target(
	manifest *unstructured.Unstructured, rendered render.Object, clusterWide func() map[schema.GroupKind]bool,
) (*Target, error) {
	gvk := manifest.GroupVersionKind()
	t := &Target{Version: gvk.Version, Dropped: fielddiff.Normalize(manifest)}
	t.Traits = syncoptions.Of(manifest)
	t.Defines = definedKind(manifest)
	t.Resource, t.Served = p.Catalog.Find(gvk.GroupKind(), gvk.Version)
	if !t.Served {
		if err := p.Catalog.Check(gvk.Group); err != nil {
			return nil, err
		}
	}
	known, found := p.Catalog.Find(gvk.GroupKind(), "")
	namespaced := known.Namespaced
	if !found {
		namespaced = !clusterWide()[gvk.GroupKind()]
	}
	if !namespaced {
		manifest.SetNamespace("")
	} else if manifest.GetNamespace() == "" {
		manifest.SetNamespace(p.Namespace)
	}
	t.Key = object.KeyOf(manifest)
	if namespaced && t.Served && t.Key.Namespace == "" {
		return nil, fmt.Errorf("%s %w", t.Key, ErrNoNamespace)
	}
	if t.Key.Name == "" {
		if !t.Traits.Hook {
			return nil, fmt.Errorf("the %s with generateName %s is not a hook, so it needs a name",
				t.Key.Kind, manifest.GetGenerateName())
		}
		t.GenerateName = cmp.Or(manifest.GetGenerateName(), "hook-")
	}
	t.Images = object.Images(manifest)
	t.Uses = object.References(manifest)
	t.markUnstable(manifest, rendered)
	// Only the controller writes an Application's record. A manifest that was exported from a cluster has a copy.
	unstructured.RemoveNestedField(manifest.Object, "metadata", "annotations", api.AnnotationRecord)
	err := p.Marker.Mark(manifest, p.App, p.Namespace)
	if err == nil {
		t.JSON, err = json.Marshal(manifest.Object)
	}
	t.digest = sha256.Sum256(t.JSON)
	return t, err
}

func (d *Desired) add(t *Target, file string, named map[object.Key]*Target) {
	for _, problem := range t.Traits.Problems {
		d.warn(api.UnsupportedFeatureWarning, "%s: %s", t.Key, problem)
	}
	if t.Key.Name == "" {
		d.Targets = append(d.Targets, t)
		return
	}
	if earlier := named[t.Key]; earlier != nil {
		d.warn(api.RepeatedResourceWarning, "%s appears more than once; the one in %s counts",
			t.Key, cmp.Or(file, "the last place"))
		d.Targets = slices.DeleteFunc(d.Targets, func(other *Target) bool { return other == earlier })
	}
	named[t.Key] = t
	d.Targets = append(d.Targets, t)
}

func (d *Desired) warn(conditionType, format string, args ...any) {
	d.Warnings = append(d.Warnings, api.Condition{Type: conditionType, Message: fmt.Sprintf(format, args...)})
}

// HasHook reports whether any hook runs in this phase.
func (d *Desired) HasHook(phase api.SyncPhase) bool {
	return slices.ContainsFunc(d.Targets, func(t *Target) bool { return slices.Contains(t.Traits.Phases, phase) })
}

// Defines reports whether one of the manifests is the CRD of this kind.
func (d *Desired) Defines(kind schema.GroupKind) bool {
	return slices.ContainsFunc(d.Targets, func(t *Target) bool { return t.Defines == kind })
}

func definedKind(manifest *unstructured.Unstructured) (kind schema.GroupKind) {
	if manifest.GroupVersionKind().GroupKind() == object.CRD {
		kind.Group, _, _ = unstructured.NestedString(manifest.Object, "spec", "group")
		kind.Kind, _, _ = unstructured.NestedString(manifest.Object, "spec", "names", "kind")
	}
	return kind
}
