package cluster

import (
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/gitopsd/gitopsd/test/must"
)

func TestSelectorsMergeOnlyIfTheyListValuesOfTheSameLabels(t *testing.T) {
	for _, test := range []struct{ a, b, want string }{
		{"app=a", "app=b", "app in (a,b)"},
		{"app in (a,b),of=shop", "of=shop,app=c", "app in (a,b,c),of in (shop)"},
		{"app=a,of=shop", "of=shop", ""},
		{"app=a", "name=a", ""},
		{"app=a", "app!=b", ""},
		{"app", "app", ""},
	} {
		got := ""
		if either, found := eitherSelector(must.Get(labels.Parse(test.a)), must.Get(labels.Parse(test.b))); found {
			got = either.String()
		}
		if got != test.want {
			t.Errorf("%s or %s: got %q, want %q", test.a, test.b, got, test.want)
		}
	}
}
