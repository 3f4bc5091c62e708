// Package helm renders a chart in memory, as `helm template` does.
package helm

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"text/template"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"encoding/base64"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/source/manifest"
	"github.com/gitopsd/gitopsd/internal/source/render/files"
	"github.com/gitopsd/gitopsd/internal/source/render/job"
)

// separator is as lenient as Helm's: many charts trim the line break after it.
var separator = regexp.MustCompile(`(?m)^---[ \t]*`)

var hookEvents = []string{
	"pre-install", "post-install", "pre-delete", "post-delete", "pre-upgrade", "post-upgrade",
	"pre-rollback", "post-rollback", "test", "test-success",
}

// Job is one `helm template`.
type Job struct {
	Version                Version
	Chart                  job.Chart
	ReleaseName, Namespace string
	// Values are merged in order, and then the three kinds of parameter.
	Values       []job.File
	Parameters   []api.HelmParameter
	FileValues   []job.File
	Capabilities job.Capabilities

	SkipCRDs, SkipHooks, SkipTests, SkipSchema bool
}

// Sandboxed implements job.Job.
func (*Job) Sandboxed() bool { return true }

// Render implements job.Job.
func (j *Job) Render(ctx context.Context, host job.Host, limits manifest.Limits) (job.Output, error) {
	empty := job.Collector{Limits: limits, Decoded: host.Decoded()}
	return MarkUnstable(func(functions template.FuncMap) (job.Output, error) {
		return j.RenderOnce(ctx, host, empty, functions)
	})
}

// RenderOnce renders into an empty Collector, with `functions` in place of the template functions of the same names.
func (j *Job) RenderOnce(
	ctx context.Context, host job.Host, out job.Collector, functions template.FuncMap,
) (job.Output, error) {
	limits := out.Limits
	if err := chartutil.ValidateReleaseName(j.ReleaseName); err != nil {
		return job.Output{}, fmt.Errorf("release name %q: %w; set helm.releaseName", j.ReleaseName, err)
	}
	for i, file := range j.Values {
		plain, err := job.PlainText(host, file, limits)
		if err != nil {
			return job.Output{}, err
		}
		j.Values[i].Data = plain
	}
	loaded, err := loadForRelease(j, host, &out)
	if err != nil {
		return job.Output{}, err
	}
	out.IgnoresAPIVersions = !j.readsCapabilities(loaded)
	release, err := j.newRelease(ctx, loaded, limits)
	if err != nil {
		return job.Output{}, err
	}
	if !j.SkipSchema {
		for _, schema := range release.schemas {
			if err := schema.check(&out.Output); err != nil {
				return job.Output{}, fmt.Errorf("values.schema.json of chart %s: %w", schema.chart, err)
			}
		}
	}
	rendered, err := release.execute(functions)
	if err != nil {
		return job.Output{}, err
	}
	if err := checkLFS(loaded, rendered); err != nil {
		return job.Output{}, err
	}
	if !j.SkipCRDs {
		// Subcharts are loaded in no particular order.
		slices.SortStableFunc(release.crds, func(a, b job.File) int { return strings.Compare(a.Name, b.Name) })
		for _, crd := range release.crds {
			if err := out.Add(j.displayName(crd.Name), crd.Data); err != nil {
				return job.Output{}, err
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(rendered)) {
		if strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		if err := j.addDocuments(&out, j.displayName(name), rendered[name]); err != nil {
			return job.Output{}, err
		}
	}
	out.Objects = slices.DeleteFunc(out.Objects, func(object job.Object) bool { return j.skips(object, &out.Output) })
	return out.Output, nil
}

// checkLFS fails if a template has put a Git LFS pointer, plain or in base64, where it meant to put the file.
func checkLFS(c *chart.Chart, rendered map[string]string) error {
	for _, file := range c.Files {
		if !files.IsLFSPointer(file.Data) {
			continue
		}
		_, rest, _ := strings.Cut(string(file.Data), "oid ")
		oid, _, _ := strings.Cut(rest, "\n")
		encoded := base64.StdEncoding.EncodeToString(file.Data)
		for _, text := range rendered {
			if strings.Contains(text, oid) || strings.Contains(text, encoded) {
				return files.LFSError(file.Name)
			}
		}
	}
	for _, subchart := range c.Dependencies() {
		if err := checkLFS(subchart, rendered); err != nil {
			return err
		}
	}
	return nil
}

// displayName turns Helm's name of a template, which starts with the chart's name, into its path.
func (j *Job) displayName(name string) string {
	if _, rest, found := strings.Cut(name, "/"); found && j.Chart.Dir != "" {
		return job.Display(path.Join(j.Chart.Dir, rest))
	}
	return name
}

func (j *Job) addDocuments(out *job.Collector, file, text string) error {
	number := 0
	for _, document := range separator.Split(strings.TrimLeft(text, " \t\r\n"), -1) {
		document = strings.TrimLeft(document, " \t\r\n")
		if j.Version == V3 {
			document = strings.TrimSpace(document)
		}
		if document == "" {
			continue
		}
		number++
		// Helm ends each document with a line break, which a final block scalar takes in.
		if err := out.Add(file, []byte(document+"\n")); err != nil {
			return fmt.Errorf("%w (in document %d of the template's output)", err, number)
		}
	}
	return nil
}

// skips reports whether the object is a hook that `helm template` would leave out.
func (j *Job) skips(object job.Object, out *job.Output) bool {
	if !bytes.Contains(object.JSON, []byte(`"helm.sh/hook"`)) {
		return false
	}
	var head struct {
		Metadata struct {
			Annotations map[string]string `json:"annotations"`
		} `json:"metadata"`
	}
	_ = json.Unmarshal(object.JSON, &head) // The collector has checked the annotations' shape.
	events, isHook := head.Metadata.Annotations["helm.sh/hook"]
	if !isHook {
		return false
	}
	for event := range strings.SplitSeq(events, ",") {
		event = strings.ToLower(strings.TrimSpace(event))
		if !slices.Contains(hookEvents, event) {
			out.Warnf("%s: Helm has no hook %q, so the object is left out", object.File, event)
			return true
		}
		if j.SkipTests && strings.HasPrefix(event, "test") {
			return true
		}
	}
	return j.SkipHooks
}
