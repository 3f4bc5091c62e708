package kube

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// Object is an object as the server sent it, with only its metadata decoded.
// Kept as bytes, it takes a tenth of the memory of an unstructured object.
type Object struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	JSON []byte `json:"-"`
	// Warnings came with the reply to a write, such as of an unknown field or a deprecated version.
	Warnings []string `json:"-"`
}

// DeepCopyObject implements runtime.Object.
func (o *Object) DeepCopyObject() runtime.Object {
	return &Object{TypeMeta: o.TypeMeta, ObjectMeta: *o.DeepCopy(), JSON: slices.Clone(o.JSON)}
}

// JSONOptions are for reading and writing the server's JSON with the second version of encoding/json, which
// reads it in one pass and several times as fast. They turn off two checks that the first version does not make either.
var JSONOptions = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// decodeObject leaves out the managed fields, which are most of the metadata.
func decodeObject(data []byte) (*Object, error) {
	var head struct {
		metav1.TypeMeta
		Metadata struct {
			metav1.ObjectMeta
			ManagedFields []struct{} `json:"managedFields"`
		} `json:"metadata"`
	}
	if err := json.Unmarshal(data, &head, JSONOptions); err != nil {
		return nil, fmt.Errorf("decoding the server's reply: %w", err)
	}
	return &Object{TypeMeta: head.TypeMeta, ObjectMeta: head.Metadata.ObjectMeta, JSON: data}, nil
}

// NotNewer reports whether resource version a is known to be b or an earlier
// one of the same kind. It is false when a server's versions are not numbers.
func NotNewer(a, b string) bool {
	if a == b {
		return true
	}
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order <= 0
}

// Newer reports whether resource version a is known to be a later one than b.
func Newer(a, b string) bool { return a != b && NotNewer(b, a) }
