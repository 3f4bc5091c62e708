package api

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// RawObject is a JSON object of any shape.
type RawObject = runtime.RawExtension

// SourceType is the tool that renders a source.
type SourceType string

// The source types. A source that only lends its files through `ref` has none.
const (
	SourceDirectory SourceType = "Directory"
	SourceKustomize SourceType = "Kustomize"
	SourceHelm      SourceType = "Helm"
	SourcePlugin    SourceType = "Plugin"
)

// Source is a folder in Git, a chart in a Helm repository, or an OCI artifact.
type Source struct {
	RepoURL string `json:"repoURL"`
	// TargetRevision is a branch, tag, commit or semver range. Empty means HEAD.
	TargetRevision string `json:"targetRevision,omitempty"`
	// TagPrefix is what a Git tag has before the version that TargetRevision names or matches.
	TagPrefix string `json:"tagPrefix,omitempty"`
	Path      string `json:"path,omitempty"`
	// Chart names a chart in the Helm repository at RepoURL.
	Chart string `json:"chart,omitempty"`
	// Ref lets other sources read this one's files as $REF/path.
	Ref string `json:"ref,omitempty"`
	// Name is shown in place of the source's position.
	Name      string     `json:"name,omitempty"`
	Directory *Directory `json:"directory,omitempty"`
	Helm      *Helm      `json:"helm,omitempty"`
	Kustomize *Kustomize `json:"kustomize,omitempty"`
	Plugin    *Plugin    `json:"plugin,omitempty"`
}

// Directory chooses the YAML, JSON and Jsonnet files of a plain folder.
type Directory struct {
	Recurse bool   `json:"recurse,omitempty"`
	Include string `json:"include,omitempty"`
	Exclude string `json:"exclude,omitempty"`
	// +optional
	Jsonnet Jsonnet `json:"jsonnet,omitzero"`
}

// Jsonnet holds the inputs of a folder's Jsonnet files.
type Jsonnet struct {
	ExtVars []JsonnetVar `json:"extVars,omitempty"`
	TLAs    []JsonnetVar `json:"tlas,omitempty"`
	// Libs are import folders, relative to the repository's root.
	Libs []string `json:"libs,omitempty"`
}

// JsonnetVar is text, or with Code an expression.
type JsonnetVar struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	Code  bool   `json:"code,omitempty"`
}

// Helm holds a release's inputs. From weakest to strongest: the chart's values,
// ValueFiles, Values or ValuesObject, Parameters.
type Helm struct {
	ReleaseName             string              `json:"releaseName,omitempty"`
	Namespace               string              `json:"namespace,omitempty"`
	ValueFiles              []string            `json:"valueFiles,omitempty"`
	IgnoreMissingValueFiles bool                `json:"ignoreMissingValueFiles,omitempty"`
	Values                  string              `json:"values,omitempty"`
	ValuesObject            *RawObject          `json:"valuesObject,omitempty"`
	Parameters              []HelmParameter     `json:"parameters,omitempty"`
	FileParameters          []HelmFileParameter `json:"fileParameters,omitempty"`
	KubeVersion             string              `json:"kubeVersion,omitempty"`
	APIVersions             []string            `json:"apiVersions,omitempty"`
	PassCredentials         bool                `json:"passCredentials,omitempty"`
	SkipCrds                bool                `json:"skipCrds,omitempty"`
	SkipSchemaValidation    bool                `json:"skipSchemaValidation,omitempty"`
	SkipTests               bool                `json:"skipTests,omitempty"`
	Version                 string              `json:"version,omitempty"`
}

// HelmParameter is one --set, or with ForceString one --set-string.
type HelmParameter struct {
	Name        string `json:"name,omitempty"`
	Value       string `json:"value,omitempty"`
	ForceString bool   `json:"forceString,omitempty"`
}

// HelmFileParameter is one --set-file.
type HelmFileParameter struct {
	Name string `json:"name,omitempty"`
	Path string `json:"path,omitempty"`
}

// Kustomize holds edits that are made to the kustomization before it is built.
type Kustomize struct {
	NamePrefix string `json:"namePrefix,omitempty"`
	NameSuffix string `json:"nameSuffix,omitempty"`
	Namespace  string `json:"namespace,omitempty"`
	// Images are written [OLD=]NAME[:TAG][@DIGEST].
	Images                    []string           `json:"images,omitempty"`
	Replicas                  []KustomizeReplica `json:"replicas,omitempty"`
	CommonLabels              map[string]string  `json:"commonLabels,omitempty"`
	ForceCommonLabels         bool               `json:"forceCommonLabels,omitempty"`
	LabelWithoutSelector      bool               `json:"labelWithoutSelector,omitempty"`
	LabelIncludeTemplates     bool               `json:"labelIncludeTemplates,omitempty"`
	CommonAnnotations         map[string]string  `json:"commonAnnotations,omitempty"`
	ForceCommonAnnotations    bool               `json:"forceCommonAnnotations,omitempty"`
	CommonAnnotationsEnvsubst bool               `json:"commonAnnotationsEnvsubst,omitempty"`
	Patches                   []KustomizePatch   `json:"patches,omitempty"`
	Components                []string           `json:"components,omitempty"`
	IgnoreMissingComponents   bool               `json:"ignoreMissingComponents,omitempty"`
	KubeVersion               string             `json:"kubeVersion,omitempty"`
	APIVersions               []string           `json:"apiVersions,omitempty"`
	Version                   string             `json:"version,omitempty"`
}

// KustomizeReplica sets the replicas of the workload with this name.
type KustomizeReplica struct {
	Name  string             `json:"name"`
	Count intstr.IntOrString `json:"count"`
}

// KustomizePatch is an entry of a kustomization's `patches`.
type KustomizePatch struct {
	Path    string           `json:"path,omitempty"`
	Patch   string           `json:"patch,omitempty"`
	Target  *KustomizeTarget `json:"target,omitempty"`
	Options map[string]bool  `json:"options,omitempty"`
}

// KustomizeTarget selects the objects that a patch applies to.
type KustomizeTarget struct {
	Group              string `json:"group,omitempty"`
	Version            string `json:"version,omitempty"`
	Kind               string `json:"kind,omitempty"`
	Name               string `json:"name,omitempty"`
	Namespace          string `json:"namespace,omitempty"`
	LabelSelector      string `json:"labelSelector,omitempty"`
	AnnotationSelector string `json:"annotationSelector,omitempty"`
}

// Plugin names a config management plugin.
type Plugin struct {
	Name       string            `json:"name,omitempty"`
	Env        []NameValue       `json:"env,omitempty"`
	Parameters []PluginParameter `json:"parameters,omitempty"`
}

// PluginParameter is one input of a plugin.
type PluginParameter struct {
	Name   string            `json:"name,omitempty"`
	String *string           `json:"string,omitempty"`
	Array  []string          `json:"array,omitempty"`
	Map    map[string]string `json:"map,omitempty"`
}

// SourceSet is the pair of fields in which Argo CD records sources: Source for
// an Application with `spec.source`, Sources for one with `spec.sources`.
type SourceSet struct {
	Source  *Source  `json:"source,omitempty"`
	Sources []Source `json:"sources,omitempty"`
}

// SourceSet returns the spec's sources in the form in which they are recorded.
func (s *ApplicationSpec) SourceSet() SourceSet {
	if len(s.Sources) > 0 {
		return SourceSet{Sources: s.Sources}
	}
	return SourceSet{Source: s.Source}
}

// AllSources returns the sources, whichever of the two fields holds them.
func (s SourceSet) AllSources() []Source { return allSources(s.Source, s.Sources) }

// Record puts one revision per source into the field that goes with this set.
func (s SourceSet) Record(revisions []string) (revision string, several []string) {
	if len(s.Sources) > 0 || len(revisions) == 0 {
		return "", revisions
	}
	return revisions[0], nil
}

func allSources(one *Source, several []Source) []Source {
	if len(several) > 0 || one == nil {
		return several
	}
	return []Source{*one}
}

func allRevisions(one string, several []string) []string {
	if len(several) > 0 || one == "" {
		return several
	}
	return []string{one}
}

// InGit is false for a source in a chart repository or a registry.
func (s Source) InGit() bool { return s.Chart == "" && !strings.HasPrefix(s.RepoURL, "oci://") }
