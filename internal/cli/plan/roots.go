package plan

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/yaml"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/platform/charset"
	"github.com/gitopsd/gitopsd/internal/source/render"
	"github.com/gitopsd/gitopsd/internal/source/render/files"
)

// The files that make a folder something to build.
var (
	kustomizations = konfig.RecognizedKustomizationFileNames()
	charts         = []string{"Chart.yaml"}
)

func (s *side) has(dir string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		entry, _ := s.files.Lookup(path.Join(dir, name)) // What cannot be read is not there.
		return entry.Kind != files.Missing
	})
}

// builderOf returns the outermost chart, or else the nearest kustomization, that holds a file under a path, or "".
func (s *side) builderOf(file, under string) (builder string) {
	for dir := file; dir != under; {
		dir = path.Dir(dir)
		if s.has(dir, charts) || builder == "" && s.has(dir, kustomizations) {
			builder = dir
		}
	}
	return builder
}

// roots returns the charts and kustomizations under the paths that may build Applications,
// and that no other kustomization there includes. Charts come last, since they more often need a parent's values.
func (p *planner) roots() []string {
	candidates := map[string]bool{}
	includes := map[string][]string{}
	for _, s := range p.sides() {
		for _, under := range p.paths {
			for _, name := range s.files.Files(under) {
				builder := s.builderOf(name, under)
				if builder == "" {
					continue
				}
				data, _ := s.read(name) // The build names a file that cannot be read.
				if builder == under || declaring.Match(charset.ToUTF8(data)) {
					candidates[builder] = true
				}
				if slices.Contains(kustomizations, path.Base(name)) {
					includes[builder] = append(includes[builder], includedBy(name, data)...)
				}
			}
		}
	}
	// An overlay builds Applications if its base does, and takes its place.
	included := map[string]bool{}
	for pending := slices.Collect(maps.Keys(candidates)); len(pending) > 0; pending = pending[1:] {
		for overlay, parts := range includes {
			if overlay == pending[0] || !slices.Contains(parts, pending[0]) {
				continue
			}
			included[pending[0]] = true
			if !candidates[overlay] {
				candidates[overlay] = true
				pending = append(pending, overlay)
			}
		}
	}
	var first, last []string
	for _, dir := range slices.Sorted(maps.Keys(candidates)) {
		if p.head.has(dir, charts) && !included[dir] {
			last = append(last, dir)
		} else if !included[dir] {
			first = append(first, dir)
		}
	}
	return append(first, last...)
}

// includedBy returns the paths that a kustomization builds on.
func includedBy(name string, data []byte) (paths []string) {
	var kustomization struct{ Resources, Bases, Components []string }
	_ = yaml.Unmarshal(charset.ToUTF8(data), &kustomization) // The build names what is malformed.
	for _, entry := range slices.Concat(kustomization.Resources, kustomization.Bases, kustomization.Components) {
		paths = append(paths, path.Join(path.Dir(name), entry))
	}
	return paths
}

// deployed reports whether an Application builds the folder, so that its options and values apply.
func (p *planner) deployed(dir string) bool {
	for _, s := range p.sides() {
		for _, app := range s.apps {
			if slices.Contains(p.foldersOf(app), dir) {
				return true
			}
		}
	}
	return false
}

// readBuilt takes in what a chart or kustomization builds.
func (p *planner) readBuilt(ctx context.Context, dir string) {
	declared, failed := false, false
	for _, s := range p.sides() {
		if !s.has(dir, slices.Concat(charts, kustomizations)) {
			continue
		}
		found, err := p.build(ctx, s, dir)
		declared = declared || found
		if err != nil {
			failed = true
			s.unreadable[dir] = true
			p.fault(s, dir, err)
		}
	}
	if !declared && !failed && p.head.has(dir, charts) {
		p.fault(p.head, dir, errors.New("the chart declares no Application with these values; give others with --values"))
	}
}

func (p *planner) build(ctx context.Context, s *side, dir string) (declared bool, _ error) {
	source := api.Source{RepoURL: thisClone, Path: dir}
	if s.has(dir, charts) && len(p.Values) > 0 {
		values, err := p.values(s)
		if err != nil {
			return false, err
		}
		source.Helm = &api.Helm{Values: string(values)}
	}
	const name = "apps"
	request := render.Request{App: name, Name: name, Namespace: p.Namespace, Sources: []api.Source{source}}
	result, err := s.renderer.Render(ctx, p.request(request, nil))
	if err != nil {
		return false, err
	}
	from := &origin{name: dir, built: true}
	for _, rendered := range result.Objects {
		obj, err := object.Decode(rendered.JSON)
		if err == nil {
			err = s.declare(obj, from)
		}
		if err != nil {
			return false, err
		}
		declared = declared || declares(obj)
	}
	return declared, nil
}

// values merges the value files. One that the clone tracks is read as each side has it.
func (p *planner) values(s *side) ([]byte, error) {
	merged := map[string]any{}
	for _, name := range p.Values {
		var data []byte
		inside, err := p.repository.clone.Path(name)
		switch {
		case err == nil && s.has(inside, []string{"."}):
			data, err = s.read(inside)
		case err == nil && p.head.has(inside, []string{"."}):
			continue // The change adds it.
		default:
			data, err = os.ReadFile(name)
		}
		if err != nil {
			return nil, fmt.Errorf("--values: %w", err)
		}
		layer, err := loader.LoadValues(bytes.NewReader(charset.ToUTF8(data)))
		if err != nil {
			return nil, fmt.Errorf("--values: %s is not a YAML mapping", name) // Helm's message may quote a value.
		}
		merged = loader.MergeMaps(merged, layer)
	}
	return json.Marshal(merged)
}
