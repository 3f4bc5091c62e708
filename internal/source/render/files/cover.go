package files

import (
	"maps"
	"path"
	"slices"
)

// manyInFolder is the number of paths in one folder for which the folder itself stands.
const manyInFolder = 3

// Cover returns a few sorted paths such that the traces hold after any change that is not at or below one of them.
// Unlike the traces, they are small enough to store.
func Cover(traces ...Trace) []string {
	paths := map[string]bool{}
	// A folder that was only passed through need not count if its removal would take something else that does.
	passed, occupied := []string{}, map[string]bool{}
	for _, trace := range traces {
		for _, seen := range trace.facts {
			if seen.kind == Dir && seen.id == "" && seen.listing == "" {
				passed = append(passed, seen.path)
				continue
			}
			paths[seen.path] = true
			for above := seen.path; seen.kind != Missing && above != "."; {
				above = path.Dir(above)
				occupied[above] = true
			}
		}
	}
	for _, folder := range passed {
		paths[folder] = paths[folder] || !occupied[folder]
	}
	inFolder := map[string]int{}
	for name, counts := range paths {
		if counts {
			inFolder[path.Dir(name)]++
		}
	}
	for folder, count := range inFolder {
		paths[folder] = paths[folder] || count >= manyInFolder && folder != "."
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(paths)), func(name string) bool {
		for above := name; above != "."; {
			if above = path.Dir(above); paths[above] {
				return true
			}
		}
		return !paths[name]
	})
}
