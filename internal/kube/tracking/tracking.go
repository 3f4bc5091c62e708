// Package tracking marks objects as an Application's own, and reads those marks.
// Only a marked object is ever pruned.
package tracking

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/api/settings"
)

const methodKey = "application.resourceTrackingMethod"

// Marker is the way in which this installation marks objects. It is comparable.
type Marker struct {
	annotate bool
	// label is the key of the label to set, or empty for none.
	label string
	// installation keeps several installations in one cluster apart.
	installation string
}

// For reads the tracking settings.
func For(s *settings.Snapshot) (Marker, error) {
	m := Marker{installation: s.Value("installationID")}
	label := cmp.Or(s.Value("application.instanceLabelKey"), "app.kubernetes.io/instance")
	switch method := s.Value(methodKey); method {
	case "", "annotation":
		m.annotate = true
	case "annotation+label":
		m.annotate, m.label = true, label
	case "label":
		m.label = label
	default:
		return m, fmt.Errorf("%s in argocd-cm is %q; use annotation, annotation+label or label", methodKey, method)
	}
	return m, nil
}

// Mark marks the object for the Application with this instance name. A
// cluster-wide object's mark names the destination namespace, as Argo CD's does.
// CRDs stay unmarked: pruning one would delete every object of its kind.
func (m Marker) Mark(obj *unstructured.Unstructured, app, destinationNamespace string) error {
	key := object.KeyOf(obj)
	if key.GroupKind() == object.CRD {
		return nil
	}
	if m.annotate {
		id := app + ":" + identity(key, cmp.Or(key.Namespace, destinationNamespace))
		object.SetAnnotation(obj, api.AnnotationTrackingID, id)
	}
	if m.installation != "" {
		object.SetAnnotation(obj, api.AnnotationInstallationID, m.installation)
	}
	if m.label == "" {
		return nil
	}
	if len(app) > validation.LabelValueMaxLength {
		if !m.annotate {
			return fmt.Errorf("the name %s is too long for the label %s; set %s to annotation", app, m.label, methodKey)
		}
		app = strings.TrimRight(app[:validation.LabelValueMaxLength], "-_.")
	}
	object.SetLabel(obj, m.label, app)
	return nil
}

// Owner returns the instance name of the Application that marked the object, or "".
func (m Marker) Owner(key object.Key, labels, annotations map[string]string) string {
	if annotations[api.AnnotationInstallationID] != m.installation {
		return ""
	}
	if !m.annotate {
		return labels[m.label]
	}
	// A mark that names another object was copied from it, as controllers do with annotations.
	app, marked, _ := strings.Cut(annotations[api.AnnotationTrackingID], ":")
	_, place, _ := strings.Cut(marked, ":")
	namespace, _, _ := strings.Cut(place, "/")
	if marked != identity(key, cmp.Or(key.Namespace, namespace)) {
		return ""
	}
	return app
}

// Marks returns only those of the labels and annotations that Owner reads.
func (m Marker) Marks(labels, annotations map[string]string) (_, _ map[string]string) {
	return only(labels, m.label), only(annotations, api.AnnotationTrackingID, api.AnnotationInstallationID)
}

func only(pairs map[string]string, keys ...string) (kept map[string]string) {
	for _, key := range keys {
		if value, found := pairs[key]; found {
			if kept == nil {
				kept = map[string]string{}
			}
			kept[key] = value
		}
	}
	return kept
}

func identity(key object.Key, namespace string) string {
	return key.Group + "/" + key.Kind + ":" + namespace + "/" + key.Name
}
