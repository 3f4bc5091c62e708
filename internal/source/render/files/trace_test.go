package files

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// commit is a Tree with IDs, in which content that starts with > is a link.
type commit map[string][]byte

func (c commit) describe(name string, entry Entry) Entry {
	if entry.Kind == File {
		if entry.ID = string(c[name]); c[name][0] == '>' {
			entry.Kind = Link
		}
	}
	return entry
}

func (c commit) Lookup(name string) (Entry, error) {
	entry, err := InMemory(c).Lookup(name)
	return c.describe(name, entry), err
}

func (c commit) ReadDir(dir string) ([]Entry, error) {
	entries, err := InMemory(c).ReadDir(dir)
	for i, entry := range entries {
		entries[i] = c.describe(path.Join(dir, entry.Name), entry)
	}
	return entries, err
}

func (c commit) Read(name string, _ int64) ([]byte, error) {
	return []byte(strings.TrimPrefix(string(c[name]), ">")), nil
}

var paths = rapid.StringMatching(`[abc](/[abc]){0,2}`)

// edited returns a copy with some paths written or removed.
func (c commit) edited(t *rapid.T, edits int) commit {
	next := maps.Clone(c)
	for range edits {
		name := paths.Draw(t, "path")
		maps.DeleteFunc(next, func(other string, _ []byte) bool {
			return strings.HasPrefix(other+"/", name+"/") || strings.HasPrefix(name, other+"/")
		})
		if content := rapid.StringMatching(`|1|2|>(\.\./)?[abc](/[abc])?`).Draw(t, "content"); content != "" {
			next[name] = []byte(content)
		}
	}
	return next
}

func observe(tree Tree, steps []string) (seen string, trace Trace) {
	view := NewView(tree, &Budget{Limit: 1 << 20})
	for _, step := range steps {
		switch verb, name, _ := strings.Cut(step, " "); verb {
		case "stat":
			seen += fmt.Sprintln(view.Stat(name))
		case "read":
			seen += fmt.Sprintln(view.Read(name))
		case "list":
			entries, err := view.ReadDir(name)
			for _, entry := range entries {
				seen += fmt.Sprintln(entry.Name, entry.Kind)
			}
			seen += fmt.Sprintln(err)
		}
	}
	return seen, view.Trace()
}

func TestATraceThatHoldsMeansTheSameIsSeen(t *testing.T) {
	held := 0
	rapid.Check(t, func(t *rapid.T) {
		before := commit{}.edited(t, 6)
		steps := rapid.SliceOfN(rapid.StringMatching(`(stat|read|list) (\.|[abc](/[abc]){0,2})`), 1, 2).Draw(t, "steps")
		seen, trace := observe(before, steps)
		for range 20 {
			after := before.edited(t, 1)
			changed := slices.DeleteFunc(slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after))),
				func(name string) bool { return slices.Equal(before[name], after[name]) })
			changes := NewChanges(changed)
			if !trace.HoldsAfter(changes, func() (Tree, error) { return after, nil }) {
				if cover := Cover(trace); !slices.ContainsFunc(cover, changes.Has) {
					t.Fatalf("%s and %s differ in what %v see, but not in %v", before, after, steps, cover)
				}
				continue
			}
			held++
			if now, _ := observe(after, steps); now != seen {
				t.Fatalf("%s gave\n%s%s gives\n%s", before, seen, after, now)
			}
		}
	})
	if held == 0 {
		t.Error("no trace ever held")
	}
}

func TestACoverIsShortAndLeavesOutWhatWasNotNear(t *testing.T) {
	tree := commit{"apps/a/1": {'1'}, "apps/a/2": {'2'}, "apps/b/1": {'1'}, "chart/1": {'1'}, "top": {'1'}}
	for steps, want := range map[string]string{
		"read apps/a/1": "apps/a/1",
		"read apps/a/1,read apps/a/2,stat apps/a/3": "apps/a",
		"stat apps,read apps/b/1":                   "apps/b/1",
		"stat apps/a/3":                             "apps/a",
		"list chart,read chart/1,read top":          "chart top",
		"stat x,stat y,read top":                    "top x y",
		"list .,read top":                           ".",
	} {
		_, trace := observe(tree, strings.Split(steps, ","))
		if got := strings.Join(Cover(trace), " "); got != want {
			t.Errorf("%s: got %q, want %q", steps, got, want)
		}
	}
}
