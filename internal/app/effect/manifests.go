package effect

import (
	"cmp"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/api/settings"
	"github.com/gitopsd/gitopsd/internal/api/syncoptions"
	"github.com/gitopsd/gitopsd/internal/app/compare"
	"github.com/gitopsd/gitopsd/internal/app/fielddiff"
	"github.com/gitopsd/gitopsd/internal/app/gate"
	"github.com/gitopsd/gitopsd/internal/kube/cluster"
	"github.com/gitopsd/gitopsd/internal/source/render"
)

// Manifests is an Application's rendering in a form that can be compared with another. The zero value is empty.
type Manifests struct {
	All      []*Manifest
	ByKey    map[object.Key]*Manifest
	Warnings []string
}

// Manifest is an object as it would be applied, less the tracking marks.
type Manifest struct {
	// Key has a hook's generateName for a name.
	Key    object.Key
	Object *unstructured.Unstructured
	Traits syncoptions.Traits
}

// Destination is where an Application's manifests go.
type Destination struct {
	Server, Namespace string
	Catalog           *cluster.Catalog
}

// Prepare puts rendered objects into their namespaces, and leaves out those that no sync would apply.
func Prepare(rendering *render.Result, to Destination, s *settings.Snapshot) (Manifests, error) {
	filter, err := cluster.KindFilterFor(s)
	if err != nil {
		return Manifests{}, err
	}
	objects := make([]render.Object, len(rendering.Objects))
	for i, obj := range rendering.Objects {
		objects[i], err = steady(obj)
		if err != nil {
			return Manifests{}, err
		}
	}
	// The zero Marker leaves the objects unmarked.
	placement := compare.Placement{Namespace: to.Namespace, Catalog: to.Catalog}
	excluded := func(kind schema.GroupKind) bool { return filter.Excluded(kind, to.Server) }
	desired, err := compare.Prepare(objects, placement, excluded, nil)
	if err != nil {
		return Manifests{}, err
	}
	all := Manifests{ByKey: map[object.Key]*Manifest{}}
	all.Warnings = append(all.Warnings, rendering.Warnings...)
	for _, warning := range desired.Warnings {
		all.Warnings = append(all.Warnings, warning.Message)
	}
	for _, t := range desired.Targets {
		if t.Traits.Hook && len(t.Traits.Phases) == 0 {
			continue // A Helm test never runs.
		}
		obj, err := object.Decode(t.JSON)
		if err != nil {
			return Manifests{}, err
		}
		m := &Manifest{Key: t.Key, Object: obj, Traits: t.Traits}
		for m.Key.Name == "" || all.ByKey[m.Key] != nil { // Hooks may share a generateName.
			m.Key.Name = cmp.Or(m.Key.Name, t.GenerateName) + "*"
		}
		all.All = append(all.All, m)
		all.ByKey[m.Key] = m
	}
	return all, nil
}

// steady replaces what a chart made by chance or by the clock
// with a word that changes only when the way of making it does.
func steady(obj render.Object) (render.Object, error) {
	if len(obj.Unstable) == 0 {
		return obj, nil
	}
	decoded, err := object.Decode(obj.JSON)
	if err != nil {
		return obj, err
	}
	for pointer, recipe := range obj.Unstable {
		if at, found := fielddiff.Resolve(decoded.Object, pointer); found && len(at) > 0 {
			at.Set(decoded.Object, fmt.Sprintf("generated-%.8s", recipe))
		}
	}
	obj.Unstable = nil
	obj.JSON, err = json.Marshal(decoded.Object)
	return obj, err
}

// Has reports whether there is a manifest with the same key and content.
func (m Manifests) Has(other *Manifest) bool {
	own := m.ByKey[other.Key]
	return own != nil && fielddiff.Equal(own.Object.Object, other.Object.Object)
}

// Lasting counts the objects that are no hooks.
func (m Manifests) Lasting() (n int) {
	for _, manifest := range m.All {
		if !manifest.Traits.Hook {
			n++
		}
	}
	return n
}

// BeyondImages lists what the later manifests change, other than image tags.
func (m Manifests) BeyondImages(later Manifests) []string {
	return gate.BeyondImages(m.forGates(), later.forGates())
}

func (m Manifests) forGates() (manifests []gate.Manifest) {
	for _, manifest := range m.All {
		manifests = append(manifests, gate.Manifest{Object: manifest.Object})
	}
	return manifests
}
