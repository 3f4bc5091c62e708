package render

import (
	"slices"
	"unique"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/source/render/files"
)

// mostReadBytes bounds the paths of a Footprint, which are stored with each Application.
const mostReadBytes = 2 << 10

// Footprint is what a rendering read, in a form that can be stored. It is coarser than
// the Result's own record, and lets a process that has not rendered the sources judge a new commit.
type Footprint struct {
	origins   []unique.Handle[origin]
	revisions []string
	reads     [][]string
}

// Reads returns, for each source, the paths outside of which no commit changes the objects. It returns nil if
// there are no such paths, or too many: the rendering failed, quotes its revision, or read another repository.
func (r *Result) Reads() [][]string {
	if !r.follows {
		return nil
	}
	traces := make([][]files.Trace, len(r.origins))
	for _, out := range r.outputs {
		for _, in := range out.inputs {
			switch {
			case !in.origin.inGit():
			case in.exact || in.source == noSource:
				return nil
			default:
				traces[in.source] = append(traces[in.source], in.trace)
			}
		}
	}
	reads, size := make([][]string, len(traces)), 0
	for i := range traces {
		reads[i] = files.Cover(traces[i]...)
		for _, name := range reads[i] {
			size += len(name)
		}
	}
	if size > mostReadBytes {
		return nil
	}
	return reads
}

// NewFootprint takes the Reads of a rendering of the sources at these revisions. It returns nil if they do not fit together.
func NewFootprint(project string, sources []api.Source, revisions []string, reads [][]string) *Footprint {
	if len(revisions) != len(sources) || len(reads) != len(sources) {
		return nil
	}
	f := &Footprint{revisions: revisions, reads: reads}
	for i := range sources {
		f.origins = append(f.origins, unique.Make(originOf(&Request{Project: project, Sources: sources}, i)))
	}
	return f
}

// Follow is Advance for a Footprint, which may be nil. It knows no newer revision
// of a chart, or of a repository that this process has had no reason to mirror.
func (s *Survey) Follow(f *Footprint) (revisions []string, unchanged bool) {
	if f == nil {
		return nil, false
	}
	revisions = slices.Clone(f.revisions)
	for i, handle := range f.origins {
		from := handle.Value()
		if _, seen := s.revisions[handle]; !from.inGit() || !seen && !s.renderer.git.mirrors(from.RepoURL) {
			continue
		}
		revisions[i] = s.newest(handle, "")
		if revisions[i] == f.revisions[i] {
			continue
		}
		// A comparison would fetch a commit that the mirror lacks.
		stored := from
		stored.Version = f.revisions[i]
		if revisions[i] == "" || s.newest(unique.Make(stored), "") != f.revisions[i] {
			return nil, false
		}
		changes := s.compare(&from, f.revisions[i], revisions[i])
		if changes == nil || slices.ContainsFunc(f.reads[i], changes.Has) {
			return nil, false
		}
	}
	return revisions, true
}
