package render

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/gitopsd/gitopsd/internal/api"
)

// LikelyChanged guesses, without rendering, whether the sources have changed since these revisions. Without
// their Footprint it looks only at the paths that they name, so it may decide the order of work but never skip any.
func (r *Renderer) LikelyChanged(ctx context.Context, request Request, since []string, footprint *Footprint) bool {
	if len(since) != len(request.Sources) {
		return true
	}
	for i := range request.Sources {
		from := originOf(&request, i)
		now, err := r.resolve(ctx, from, false)
		if err == nil && now.revision == since[i] {
			continue
		}
		if err != nil || !from.inGit() {
			return true
		}
		repository, err := r.git.open(from.RepoURL, from.Project)
		if err != nil {
			return true
		}
		changes, err := repository.changes(since[i], now.revision)
		paths := namedPaths(request.Sources, i)
		if footprint != nil {
			paths = footprint.reads[i]
		}
		if err != nil || slices.ContainsFunc(paths, changes.Has) {
			return true
		}
	}
	return false
}

// namedPaths returns the paths in one source's repository that any of the sources spells out.
func namedPaths(sources []api.Source, position int) (paths []string) {
	own := sources[position]
	if own.Path != "" {
		paths = append(paths, path.Clean(own.Path))
	}
	for i, source := range sources {
		if source.Helm == nil {
			continue
		}
		for _, name := range source.Helm.ValueFiles {
			switch rest, lent := strings.CutPrefix(name, "$"+own.Ref+"/"); {
			case lent, i == position && path.IsAbs(name):
				paths = append(paths, path.Join(".", rest))
			case i == position:
				paths = append(paths, path.Join(own.Path, name))
			}
		}
	}
	return paths
}
