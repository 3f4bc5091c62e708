// Package kustomize builds a kustomization from files that a host hands out.
// Kustomize keeps global state, so a process may run one build at a time.
package kustomize

import (
	"context"
	"errors"
	"net/http"
	"path"
	"regexp"
	"strings"
	"text/template"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/platform/redact"
	"github.com/gitopsd/gitopsd/internal/source/manifest"
	"github.com/gitopsd/gitopsd/internal/source/render/helm"
	"github.com/gitopsd/gitopsd/internal/source/render/job"
)

var (
	// quotedConfig is where Kustomize repeats a whole patch or generator.
	quotedConfig = regexp.MustCompile("(?s) with config: `.*`")
	// triedAsFile is what Kustomize says of each folder on the way to the real error.
	triedAsFile = regexp.MustCompile(`accumulating resources: accumulation err='accumulating resources from '[^']*': (?:'[^']*' must resolve to a file|[^']* is a folder)': `)
)

// Job is one `kustomize build`.
type Job struct {
	// Dir is the absolute path of the kustomization's folder.
	Dir   string
	Edits api.Kustomize

	// These come from the flags of `kustomize build`.
	EnableHelm, Unrestricted, Unordered, ManagedByLabel bool
	HelmCommand                                         string
	HelmVersion                                         helm.Version
	Capabilities                                        job.Capabilities
}

// Sandboxed implements job.Job.
func (*Job) Sandboxed() bool { return true }

// Render implements job.Job.
func (j *Job) Render(ctx context.Context, host job.Host, limits manifest.Limits) (job.Output, error) {
	decoded := host.Decoded()
	return helm.MarkUnstable(func(functions template.FuncMap) (job.Output, error) {
		b := newBuild(j, host, limits)
		b.out.Decoded = decoded
		b.renderChart = func(chart *helm.Job) (job.Output, error) {
			return chart.RenderOnce(ctx, host, job.Collector{Limits: limits}, functions)
		}
		return b.run()
	})
}

// build is the state of one run.
type build struct {
	work        *Job
	host        job.Host
	renderChart func(*helm.Job) (job.Output, error)
	out         job.Collector

	nodes map[string]job.Node
	// root is the folder being built and rootFile its kustomization, with links resolved.
	root, rootFile string
	// manifests are the paths that a kustomization lists as objects or patches.
	manifests map[string]bool
	// namespaces holds, by folder, the namespace of the nearest kustomization above that has one.
	namespaces map[string]string
	// decryptedEnvs holds the plain text of generators' encrypted files, by path.
	decryptedEnvs map[string][]byte
	secrets       []string
	ownSchema     bool
	// failure is the first error of our own. Kustomize drops or rewords those that a file system returns.
	failure error
}

func newBuild(work *Job, host job.Host, limits manifest.Limits) *build {
	return &build{
		work: work, host: host, out: job.Collector{Limits: limits}, root: work.Dir,
		nodes: map[string]job.Node{}, manifests: map[string]bool{}, namespaces: map[string]string{},
		decryptedEnvs: map[string][]byte{},
	}
}

func (b *build) run() (job.Output, error) {
	// Kustomize loads any URL in place of a file with the default client.
	http.DefaultTransport = downloader{b}
	defer func() {
		if b.ownSchema { // It would otherwise shape the next application's patches.
			openapi.ResetOpenAPI()
		}
	}()
	resources, err := krusty.MakeKustomizer(options(b.work)).Run(fileSystem{build: b}, b.work.Dir)
	if b.failure != nil {
		return job.Output{}, b.failure
	} else if err != nil {
		return job.Output{}, b.explain(err)
	}
	for _, object := range resources.Resources() {
		if err := b.collect(object); err != nil {
			return job.Output{}, err
		}
	}
	return b.out.Output, nil
}

func options(given *Job) *krusty.Options {
	result := krusty.MakeDefaultOptions()
	result.AddManagedbyLabel = given.ManagedByLabel
	if !given.Unordered {
		result.Reorder = krusty.ReorderOptionUnspecified
	}
	if given.Unrestricted {
		result.LoadRestrictions = types.LoadRestrictionsNone
	}
	return result
}

func (b *build) fail(err error) error {
	if b.failure == nil {
		b.failure = err
	}
	return err
}

// explain turns Kustomize's error into one that is short and quotes no Secret.
func (b *build) explain(err error) error {
	secrets := b.secrets
	for name := range b.manifests {
		data := b.nodes[name].Data
		if _, broken := b.out.Limits.Documents(name, data); broken != nil && strings.Contains(err.Error(), path.Base(name)) {
			return broken
		}
		secrets = append(secrets, secretValues(data)...)
	}
	message := triedAsFile.ReplaceAllString(quotedConfig.ReplaceAllString(err.Error(), ""), "")
	if strings.Contains(message, "external plugins disabled") {
		message += "; gitopsd runs no Kustomize plugins or KRM functions, except that it knows KSOPS"
	}
	return errors.New(redact.Text(message, secrets...))
}

func secretValues(data []byte) (values []string) {
	objects, _ := manifest.Decode("", data)
	for _, obj := range objects {
		if decoded, err := object.Decode(obj); err == nil {
			values = append(values, redact.SecretValues(decoded)...)
		}
	}
	return values
}
