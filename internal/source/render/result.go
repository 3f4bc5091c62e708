package render

import (
	"fmt"
	"slices"
	"unique"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/giturl"
	"github.com/gitopsd/gitopsd/internal/platform/redact"
	"github.com/gitopsd/gitopsd/internal/source/render/job"
	"github.com/gitopsd/gitopsd/internal/source/render/shape"
)

// Object is one Kubernetes object as it was rendered. It has an apiVersion and a kind. Only a hook may lack a name.
type Object struct {
	// JSON is compact, with sorted keys.
	JSON []byte
	// File is the manifest, template or kustomization that it came from.
	File string
	// Source is its source's position in the Request.
	Source int
	// Unstable holds the JSON pointer of each field that a chart fills by chance or by the clock.
	// Its value is a digest that changes only when the way the field is made does.
	Unstable map[string]string
	// Shapes holds the shape of each of those that is text. A Secret's data is decoded first.
	Shapes map[string]shape.Shape

	text job.Digest
}

// Result is a rendering. It shares its content with others, and must not be changed.
type Result struct {
	// Revisions and SourceTypes have an entry for each source, empty where it is not known.
	Revisions   []string
	SourceTypes []api.SourceType
	Objects     []Object
	// Digest is equal for equal Objects, whatever their unstable fields hold.
	Digest string
	// Extras changes whenever the patches and values that are no part of the sources do. It is empty without any.
	Extras string
	// Warnings name what was asked for and not done.
	Warnings []string
	// Repositories holds each Git repository that was read, in the form of giturl.Normalize.
	Repositories []string

	renderer *Renderer
	options  *options
	sources  []api.Source
	origins  []unique.Handle[origin]
	outputs  []*output
	// follows says that the rendering is whole, and of the target revisions.
	follows bool
}

func newResult(r *Renderer, request *Request) *Result {
	count := len(request.Sources)
	result := &Result{
		Revisions: make([]string, count), SourceTypes: make([]api.SourceType, count),
		renderer: r, options: r.options(), sources: request.Sources, origins: make([]unique.Handle[origin], count),
		outputs: make([]*output, count),
	}
	if extras := request.Annotations[api.AnnotationPostRender] + valuesVersions(request); extras != "" {
		result.Extras = digestOf(extras)[:16]
	}
	for i := range count {
		from := originOf(request, i)
		result.origins[i] = unique.Make(from)
		if from.inGit() {
			result.addRepository(from.RepoURL)
		}
	}
	return result
}

func (r *Result) addRepository(repoURL string) {
	if normal := giturl.Normalize(repoURL); !slices.Contains(r.Repositories, normal) {
		r.Repositories = append(r.Repositories, unique.Make(normal).Value())
	}
}

func (r *Result) add(source int, out *output) {
	r.outputs[source] = out
	r.SourceTypes[source] = out.sourceType
	r.Warnings = append(r.Warnings, out.warnings...)
	for _, repoURL := range out.repositories {
		r.addRepository(repoURL)
	}
	for _, in := range out.inputs {
		if in.origin.inGit() {
			r.warnOfSecret(in.origin)
		}
	}
}

// warnOfSecret is no part of a remembered output, since a Secret changes without any file changing.
func (r *Result) warnOfSecret(from origin) {
	repository, err := r.renderer.git.open(from.RepoURL, from.Project)
	if err != nil {
		return // It was open when it was read; the next rendering tells why it is not now.
	}
	for _, key := range repository.Unsupported() {
		warning := fmt.Sprintf("the Secret of repository %s sets %s, which is not supported", redact.Text(from.RepoURL), key)
		if !slices.Contains(r.Warnings, warning) {
			r.Warnings = append(r.Warnings, warning)
		}
	}
}

func (r *Result) finish(follows bool) error {
	objects, digest, size := r.outputs[0].objects, r.outputs[0].digest, r.outputs[0].size
	for _, out := range r.outputs[1:] {
		objects = slices.Concat(objects, out.objects)
		digest = digestOf(digest, out.digest)
		size += out.size
	}
	if limit := r.options.output.Size; size > limit {
		return fmt.Errorf("the manifests of all sources together are larger than the limit of %d bytes (%s)",
			limit, keyOutputSize)
	}
	r.Objects = objects
	r.Digest = digest
	r.follows = follows
	return nil
}

// Files returns the files that were read from a source's Git repository, sorted. For a
// source with a ref, these include the value files that other sources took from it.
func (r *Result) Files(source int) (paths []string) {
	for _, out := range r.outputs {
		if out == nil {
			continue
		}
		for _, in := range out.inputs {
			if in.source == source {
				paths = append(paths, in.trace.FilesRead()...)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Source returns a source as it was rendered: with its .argocd-source*.yaml files merged in.
func (r *Result) Source(source int) api.Source {
	if out := r.outputs[source]; out != nil && out.overridden != nil {
		return *out.overridden
	}
	return r.sources[source]
}
