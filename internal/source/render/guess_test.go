package render

import (
	"slices"
	"testing"
)

func TestTheGuessLooksAtTheNamedFoldersAndValueFiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	before := w.push(w.repo, tree{"edited/a.yaml": "1", "same/a.yaml": "1"})
	w.push(w.repo, tree{"edited/a.yaml": "2"})
	for _, c := range []struct {
		sources []string
		want    bool
	}{
		{[]string{"path: ./edited/"}, true},
		{[]string{"path: ."}, true},
		{[]string{"path: same"}, false},
		{[]string{"{path: same, targetRevision: unknown}"}, true},
		{[]string{"{path: edited, targetRevision: '" + before + "'}"}, false},
		{[]string{"{path: same, helm: {valueFiles: [a.yaml, /same/a.yaml]}}"}, false},
		{[]string{"{path: same, helm: {valueFiles: [../edited/a.yaml]}}"}, true},
		{[]string{"{path: same, helm: {valueFiles: [/edited/a.yaml]}}"}, true},
		{[]string{"{path: same, helm: {valueFiles: [$v/same/a.yaml]}}", "ref: v"}, false},
		{[]string{"{path: same, helm: {valueFiles: [$v/edited/a.yaml]}}", "ref: v"}, true},
	} {
		if got := w.LikelyChanged(t.Context(), w.request(c.sources...), slices.Repeat([]string{before}, len(c.sources)), nil); got != c.want {
			t.Errorf("%s: got %v", c.sources, got)
		}
	}
}
