package render

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestAFootprintTellsWhichCommitsChangeNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, chart("chart", "web", ""), tree{
		"base/kustomization.yaml": "resources: [b.yaml]", "base/b.yaml": configMap("b"),
		"overlay/kustomization.yaml": "resources: [../base]", "envs/dev.yaml": "a: 1",
	})
	apps := map[string]Request{
		"overlay": w.request("path: overlay"),
		"dev":     w.request("{path: chart, helm: {valueFiles: [$git/envs/dev.yaml]}}", "ref: git"),
	}
	for _, step := range []struct {
		change  tree
		touched string
	}{
		{tree{"README.md": "", "envs/prod.yaml": "a: 1"}, ""},
		{tree{"base/b.yaml": configMap("c")}, "overlay"},
		{tree{"envs/dev.yaml": "a: 2"}, "dev"},
		{tree{"chart/templates/more.yaml": configMap("more")}, "dev"},
	} {
		footprints := map[string]*Footprint{}
		for name, request := range apps {
			result := w.render(request)
			footprints[name] = NewFootprint(request.Project, request.Sources, result.Revisions, result.Reads())
		}
		commit := w.push(w.repo, step.change)
		for name, footprint := range footprints {
			revisions, unchanged := w.Survey().Follow(footprint)
			if unchanged == (name == step.touched) || unchanged && slices.Compact(revisions)[0] != commit {
				t.Errorf("%v: %s follows to %v, %v", step.change, name, revisions, unchanged)
			}
		}
	}
}

func TestWhatHasNoFootprint(t *testing.T) {
	t.Parallel()
	w := newWorld(t, chart("chart", "web", ""), tree{"plain/a.yaml": configMap("a")})
	other := w.newRepo("other", tree{"base/kustomization.yaml": "resources: [b.yaml]", "base/b.yaml": configMap("b")})
	commit := w.push(w.repo, tree{"remote/kustomization.yaml": "resources: ['" + other.URL + "//base?ref=main']"})
	pinned := w.request("path: plain")
	pinned.Revisions = []string{commit}
	for name, request := range map[string]Request{
		"a remote base":     w.request("path: remote"),
		"a quoted revision": w.request("{path: chart, helm: {parameters: [{name: a, value: $ARGOCD_APP_REVISION}]}}"),
		"a named revision":  pinned,
	} {
		if reads := w.render(request).Reads(); reads != nil {
			t.Errorf("%s: got %v", name, reads)
		}
	}
	request := w.request("path: plain")
	unknown := NewFootprint(request.Project, request.Sources, []string{strings.Repeat("a", 40)}, w.render(request).Reads())
	before := w.repo.Requests()
	if _, unchanged := w.Survey().Follow(unknown); unchanged || w.repo.Requests() != before {
		t.Errorf("a commit that the mirror lacks: unchanged is %v after %d requests", unchanged, w.repo.Requests()-before)
	}
}

func TestARenderingThatReusesObjectsEqualsAFreshOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t, chart("chart", "web", ""), tree{"overlay/kustomization.yaml": "resources: [a.yaml, b.yaml]\nnamePrefix: x-"})
	patched := w.request("path: chart")
	patched.Annotations = map[string]string{
		"gitopsd.io/post-render": "patches: [{target: {name: a}, patch: '- {op: add, path: /data/list/-, value: x}'}]",
	}
	for i, value := range []string{"1", `"1"`, "1", "yes", `"yes"`, "|\n    yes", "[]"} {
		objects := tree{"a.yaml": configMap("a", "list: []", "value: "+value), "b.yaml": configMap("b", fmt.Sprint("half: ", i/2))}
		change := tree{}
		for name, text := range objects {
			change["plain/"+name], change["overlay/"+name], change["chart/templates/"+name] = text, text, text
		}
		w.push(w.repo, change)
		for _, request := range []Request{w.request("path: plain"), w.request("path: overlay"), w.request("path: chart"), patched} {
			reused := outcome(w.render(request), nil)
			request.Hard = true
			if fresh := outcome(w.render(request), nil); reused != fresh {
				t.Errorf("with %s:\nreused %s\nfresh  %s", value, reused, fresh)
			}
		}
	}
}

func TestAReleaseCannotChangeTheChartForTheNext(t *testing.T) {
	t.Parallel()
	w := newWorld(t, chart("chart/charts/sub", "sub", "a: 1"),
		chart("chart", "web", "nested: {a: 1}", "keywords: [b, a]", "dependencies: [{name: sub, version: 1.0.0, condition: sub.on}]"),
		tree{"chart/templates/change.yaml": configMap("change",
			`seen: "{{ join "," .Chart.Keywords }} {{ .Values.nested.a }}"`,
			`other: "{{ $_ := sortAlpha .Chart.Keywords }}{{ $_ := set .Values.nested "a" 2 }}"`)})
	for range 2 {
		w.check(w.request("{path: chart, helm: {valuesObject: {sub: {'on': false}}}}"), "seen:b,a & !name:sub")
		w.check(w.request("path: chart"), "seen:b,a 1 & name:sub")
		w.push(w.repo, tree{"chart/values.yaml": "nested: {a: 1}\n"})
	}
}
