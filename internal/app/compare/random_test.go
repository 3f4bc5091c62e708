package compare

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/app/fielddiff"
	"github.com/gitopsd/gitopsd/internal/kube/cluster"
	"github.com/gitopsd/gitopsd/internal/source/render"
	"github.com/gitopsd/gitopsd/internal/source/render/shape"
	"github.com/gitopsd/gitopsd/test/manifest"
	"github.com/gitopsd/gitopsd/test/must"
)

// templated is an object with one field. In its template, $ is the chart's password and # a digit.
type templated struct {
	kind, template string
	// live is empty for an object that does not exist. MadeFrom is the template that its mark names, if any.
	live, madeFrom string
	foreign        bool
}

func (o templated) object(name, text string) manifest.Object {
	if o.kind == "Secret" {
		text = encode(text)
	}
	return manifest.New("v1", o.kind, name).With(text, "data", "x")
}

// afterSync returns the text of each object's field after a sync whose rendering drew the password NEWnew12.
func afterSync(t *testing.T, objects ...templated) string {
	c := &Comparison{Input: Input{Cluster: &cluster.Cluster{}, App: "shop", Rules: must.Get(rulesOf(nil))}}
	for i, o := range objects {
		fill := func(password, digit string) string {
			return strings.NewReplacer("$", password, "#", digit).Replace(o.template)
		}
		name := string(rune('a' + i))
		rendered := render.Object{
			JSON:     must.Get(json.Marshal(o.object(name, fill("NEWnew12", "7")))),
			Unstable: map[string]string{"/data/x": o.template},
			Shapes:   map[string]shape.Shape{"/data/x": shape.Of(fill("NEWnew12", "7"), fill("aaaaaaaa", "0"), fill("bbbbbbbb", "9"))},
		}
		place := Placement{App: "shop", Namespace: "prod", Catalog: catalog}
		target := must.Get(Prepare([]render.Object{rendered}, place, func(schema.GroupKind) bool { return false }, nil)).Targets[0]
		r := &Resource{Key: target.Key, Target: target}
		if o.live != "" {
			live := o.object(name, o.live)
			if o.madeFrom != "" {
				live = live.Annotated(api.AnnotationUnstable, `{"/data/x": "`+o.madeFrom+`"}`)
			}
			r.Live = &cluster.Object{JSON: must.Get(json.Marshal(live))}
			if !o.foreign {
				r.Live.Owner = "shop"
			}
		}
		c.Resources = append(c.Resources, r)
	}
	inOrder := slices.Clone(c.Resources)
	slices.SortFunc(c.Resources, func(a, b *Resource) int { return a.Key.Compare(b.Key) })
	var texts []string
	for _, r := range inOrder {
		var liveJSON []byte
		if r.Live != nil {
			liveJSON = r.Live.JSON
		}
		write := must.Get(c.Write(t.Context(), r, liveJSON))
		if write.Live != nil {
			write.Manifest = fielddiff.NewApply(write.Manifest, write.Live, write.Keep).Desired
		}
		text, _, _ := unstructured.NestedString(write.Manifest.Object, "data", "x")
		if r.Key.Kind == "Secret" {
			text = string(must.Get(base64.StdEncoding.DecodeString(text)))
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, " | ")
}

func TestRandomValuesStayAndAreSharedWhileEditsArrive(t *testing.T) {
	secret := func(template, live string) templated {
		return templated{kind: "Secret", template: template, live: live}
	}
	config := func(template, live string) templated {
		return templated{kind: "ConfigMap", template: template, live: live}
	}
	for name, test := range map[string]struct {
		objects []templated
		want    string
	}{
		"from before the mark": {[]templated{secret("$", "set by hand")}, "set by hand"},
		"the same template":    {[]templated{{kind: "Secret", template: "$", live: "OLDold12", madeFrom: "$"}}, "OLDold12"},
		"an edit beside it":    {[]templated{config("host=new salt=$", "host=old salt=OLDold12")}, "host=new salt=OLDold12"},
		"a line removed":       {[]templated{secret("salt=$", "salt=OLDold12\ndebug=1")}, "salt=OLDold12"},
		"a new field":          {[]templated{config("me:$@db", ""), secret("$", "set by hand")}, "me:set by hand@db | set by hand"},
		"a Secret made again":  {[]templated{config("me:$@db", "me:OLDold12@db"), secret("$", "")}, "me:OLDold12@db | OLDold12"},
		"they disagree":        {[]templated{config("me:$@db", "me:WRONG123@db"), secret("$", "OLDold12")}, "me:OLDold12@db | OLDold12"},
		"all new":              {[]templated{config("me:$@db", ""), secret("$", "")}, "me:NEWnew12@db | NEWnew12"},
		"digits are unrelated": {[]templated{config("#", "1"), config("#", "2")}, "1 | 2"},
		"a new template renews both": {
			[]templated{config("me:$@db", "me:OLDold12@db"), {kind: "Secret", template: "$", live: "OLDold12", madeFrom: "other"}},
			"me:NEWnew12@db | NEWnew12",
		},
		"another's Secret is neither shown nor changed": {
			[]templated{config("me:$@db", "me:WRONG123@db"), {kind: "Secret", template: "$", live: "OLDold12", foreign: true}},
			"me:WRONG123@db | OLDold12",
		},
	} {
		if got := afterSync(t, test.objects...); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
