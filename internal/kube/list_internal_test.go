package kube

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAListThatIsCutShortAnywhereIsAnError(t *testing.T) {
	for text, want := range map[string]string{
		`{"kind":"List","items":[{"metadata":{"name":"a"}},{"metadata":{"name":"b"}}],"metadata":{"resourceVersion":"7"}}`: "ab7",
		`{"metadata":{"resourceVersion":"7"},"items":null}`:                                                                "7",
	} {
		for length := range len(text) + 1 {
			var meta metav1.ListMeta
			got := ""
			err := decodeList(jsontext.NewDecoder(strings.NewReader(text[:length])), &meta, func(obj *Object) { got += obj.Name })
			if whole := length == len(text); whole != (err == nil) || whole && got+meta.ResourceVersion != want {
				t.Errorf("%s gave %q, %v", text[:length], got, err)
			}
		}
	}
}
