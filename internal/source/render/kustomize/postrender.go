package kustomize

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"regexp"
	"strconv"

	"github.com/go-openapi/jsonpointer"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"
	"sigs.k8s.io/yaml"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/platform/charset"
	"github.com/gitopsd/gitopsd/internal/source/manifest"
	"github.com/gitopsd/gitopsd/internal/source/render/job"
)

// positionAnnotation follows an object through the build. Kustomize lets no patch remove one with this prefix.
const positionAnnotation = "internal.config.kubernetes.io/gitopsd-position"

func init() { gob.Register(&PostRender{}) }

// PostRender applies the patches and images of the annotation gitopsd.io/post-render to a source's objects.
type PostRender struct {
	Annotation string
	Objects    []job.Object
	// OneOfSeveral says that a patch may be meant for another source's object.
	OneOfSeveral bool
}

// Sandboxed implements job.Job.
func (*PostRender) Sandboxed() bool { return true }

// Render implements job.Job.
func (p *PostRender) Render(_ context.Context, host job.Host, limits manifest.Limits) (job.Output, error) {
	k, err := p.kustomization(limits)
	if err != nil || len(p.Objects) == 0 {
		return job.Output{}, err
	}
	b := newBuild(&Job{Dir: job.Root, Unordered: true}, host, limits)
	for i, original := range p.Objects {
		data, err := withPosition(original.JSON, i)
		if err != nil {
			return job.Output{}, err
		}
		k.Resources = append(k.Resources, fmt.Sprintf("object[%d]", i))
		b.addManifest(path.Join(job.Root, k.Resources[i]), data)
	}
	data, err := yaml.Marshal(k)
	if err != nil {
		return job.Output{}, err
	}
	// The build must not see the folder's own kustomization.
	for _, name := range fileNames {
		b.nodes[path.Join(job.Root, name)] = job.Node{}
	}
	name := path.Join(job.Root, fileNames[0])
	b.nodes[name] = job.Node{Path: name, Data: data}
	output, err := b.run()
	for i := 0; err == nil && i < len(output.Objects); i++ {
		output.Objects[i], err = p.restore(output.Objects[i].JSON)
	}
	return output, err
}

func (p *PostRender) kustomization(limits manifest.Limits) (*types.Kustomization, error) {
	var edits struct {
		Patches []types.Patch `json:"patches"`
		Images  []types.Image `json:"images"`
	}
	if err := yaml.UnmarshalStrict([]byte(charset.ToUTF8(p.Annotation)), &edits); err != nil {
		return nil, fmt.Errorf("it must hold only the patches and images of a kustomization: %w", err)
	}
	k := &types.Kustomization{Images: edits.Images}
	for _, patch := range edits.Patches {
		if patch.Path != "" || patch.Patch == "" {
			return nil, errors.New("each patch must be written inline, in the field patch")
		}
		if patch.Target != nil || !p.OneOfSeveral {
			k.Patches = append(k.Patches, patch)
			continue
		}
		// Without a target, Kustomize fails if the object is not there.
		documents, err := limits.Objects("a patch without a target", []byte(patch.Patch))
		if err != nil {
			return nil, err
		}
		for _, document := range documents {
			obj, err := object.Decode(document)
			if err != nil {
				return nil, err
			}
			kind := obj.GroupVersionKind()
			id := resid.NewResIdWithNamespace(
				resid.Gvk{Group: kind.Group, Kind: kind.Kind}, regexp.QuoteMeta(obj.GetName()), obj.GetNamespace())
			k.Patches = append(k.Patches,
				types.Patch{Patch: string(document), Target: &types.Selector{ResId: id}, Options: patch.Options})
		}
	}
	return k, nil
}

// withPosition also names a hook that has no name, since Kustomize needs one.
func withPosition(data []byte, position int) ([]byte, error) {
	obj, err := object.Decode(data)
	if err != nil {
		return nil, err
	}
	if obj.GetName() == "" {
		obj.SetName(obj.GetGenerateName() + strconv.Itoa(position))
	}
	object.SetAnnotation(obj, positionAnnotation, strconv.Itoa(position))
	return json.Marshal(obj.Object)
}

// restore gives a patched object what was known of the original.
func (p *PostRender) restore(data []byte) (job.Object, error) {
	patched, err := object.Decode(data)
	if err != nil {
		return job.Object{}, err
	}
	position, err := strconv.Atoi(patched.GetAnnotations()[positionAnnotation])
	if err != nil || position < 0 || position >= len(p.Objects) {
		return job.Object{JSON: data, File: api.AnnotationPostRender}, nil //nolint:nilerr // A patch replaced it whole.
	}
	result := p.Objects[position]
	result.Text = job.Digest{}
	original, err := object.Decode(result.JSON)
	if err != nil {
		return job.Object{}, err
	}
	unstructured.RemoveNestedField(patched.Object, "metadata", "annotations", positionAnnotation)
	if len(patched.GetAnnotations()) == 0 {
		patched.SetAnnotations(nil)
	}
	if original.GetName() == "" {
		patched.SetName("")
	}
	if result.Fixed != nil {
		result.Fixed = append(bytes.Clone(result.Fixed), p.Annotation...)
	}
	// A field that a patch has set is no longer random.
	maps.DeleteFunc(result.Unstable, func(text, _ string) bool {
		pointer, _ := jsonpointer.New(text)
		before, _, _ := pointer.Get(original.Object)
		after, _, _ := pointer.Get(patched.Object)
		return !reflect.DeepEqual(before, after)
	})
	result.JSON, err = json.Marshal(patched.Object)
	return result, err
}
