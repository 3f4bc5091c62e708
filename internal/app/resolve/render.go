package resolve

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/app/project"
	"github.com/gitopsd/gitopsd/internal/kube/cluster"
	"github.com/gitopsd/gitopsd/internal/platform/cache"
	"github.com/gitopsd/gitopsd/internal/source/git"
	"github.com/gitopsd/gitopsd/internal/source/git/sign"
	"github.com/gitopsd/gitopsd/internal/source/manifest"
	"github.com/gitopsd/gitopsd/internal/source/render"
	"github.com/gitopsd/gitopsd/internal/source/sidecar"
)

// Refresh asks the sources' servers for their newest revisions.
func (s *Subject) Refresh(ctx context.Context, version Version) error {
	request, err := s.request(version)
	if err != nil {
		return err
	}
	if c := s.inspector.Clusters.Opened(s.Definition); c != nil && c.Catalog() != nil {
		request.Capabilities = capabilitiesOf(c.Catalog())
	}
	return s.inspector.Renderer.Refresh(ctx, request)
}

// RefreshTarget is Refresh for what the Application should run. A failure shows in the next rendering.
func (s *Subject) RefreshTarget(ctx context.Context) {
	if version, err := s.Target(); err == nil {
		_ = s.Refresh(ctx, version)
	}
}

// Render renders a version for the cluster. The result is never nil: with an
// error it has no objects, and holds what is known of the revisions.
func (s *Subject) Render(ctx context.Context, c *cluster.Cluster, version Version, hard bool) (*render.Result, error) {
	request, err := s.request(version)
	if err != nil {
		return &render.Result{}, err
	}
	if len(version.Manifests) > 0 {
		return s.given(version)
	}
	if !version.Untrusted { // A pull request is never deployed, and its merge gets a signature of its own.
		request.Signatures = s.signaturePolicy
	}
	request.Capabilities = capabilitiesOf(c.Catalog())
	request.Hard = hard
	if !request.Untrusted {
		if request.Values, err = s.clusterValues(ctx, c); err != nil {
			return &render.Result{}, err
		}
	}
	result, err := s.inspector.Renderer.Render(ctx, request)
	return s.unlessPluginIsNeeded(request, result, err)
}

// PluginParameters returns, for each source of the target, the parameters that its plugin announces.
func (s *Subject) PluginParameters(ctx context.Context) ([][]*sidecar.Parameter, error) {
	version, err := s.Target()
	if err != nil {
		return nil, err
	}
	request, err := s.request(version)
	if err != nil {
		return nil, err
	}
	return s.inspector.Renderer.PluginParameters(ctx, request)
}

// LikelyChanged guesses whether the target has changed since the revisions in the status.
func (s *Subject) LikelyChanged(ctx context.Context) bool {
	version, err := s.Target()
	if err != nil {
		return true
	}
	request, err := s.request(version)
	footprint, _ := Recorded(s.App)
	return err != nil || s.inspector.Renderer.LikelyChanged(ctx, request, s.App.Status.Sync.AllRevisions(), footprint)
}

// RenderUpload is Render with a tar file in place of the repository.
// Both permit and the project decide on other repositories.
func (s *Subject) RenderUpload(
	ctx context.Context, c *cluster.Cluster, version Version, archive []byte, permit func(repoURL string) error,
) (*render.Result, error) {
	request, err := s.request(version)
	if err != nil {
		return &render.Result{}, err
	}
	request.Capabilities = capabilitiesOf(c.Catalog())
	request.Permit = func(repoURL string) error {
		return cmp.Or(project.PermitSource(s.Project, repoURL), permit(repoURL))
	}
	if request.Values, err = s.clusterValues(ctx, c); err != nil {
		return &render.Result{}, err
	}
	result, err := s.inspector.Renderer.RenderUpload(ctx, request, archive)
	return s.unlessPluginIsNeeded(request, result, err)
}

// unlessPluginIsNeeded fails a rendering that may hold the raw files of a plugin. The result
// then has no source types, so that the status keeps the one record of that plugin.
func (s *Subject) unlessPluginIsNeeded(
	request render.Request, result *render.Result, err error,
) (*render.Result, error) {
	if needed := checkDiscoveredPlugin(&s.App.Status, request.Sources, result.SourceTypes); needed != nil {
		if request.Untrusted {
			needed = fmt.Errorf("the source needs a plugin, and %w", render.ErrUntrusted)
		}
		return &render.Result{Revisions: result.Revisions, Repositories: result.Repositories}, needed
	}
	return result, err
}

// checkDiscoveredPlugin finds a source that a plugin may have claimed for its files alone, and claims no more. Sources
// can be reordered, so one that states no type passes only if the status has the detected type in its position.
func checkDiscoveredPlugin(status *api.ApplicationStatus, sources []api.Source, detected []api.SourceType) error {
	recorded := status.SourceTypes
	if len(recorded) == 0 {
		recorded = []api.SourceType{status.SourceType}
	}
	if !slices.Contains(recorded, api.SourcePlugin) {
		return nil
	}
	for i, found := range detected {
		asRecorded := i < len(recorded) && recorded[i] == found
		if found == "" || found == api.SourcePlugin || asRecorded || len(render.StatedTypes(&sources[i])) > 0 {
			continue
		}
		return fmt.Errorf("the status says that a config management plugin rendered %s, and no sidecar serves it now; "+
			"if the files need none, state the source's type with an option of directory, helm or kustomize, "+
			"such as directory.include: '*', helm.releaseName or kustomize.version: v5",
			cmp.Or(sources[i].Chart, sources[i].Path, "."))
	}
	return nil
}

// RenderTarget renders what an Application should run. The result is never nil.
func (i *Inspector) RenderTarget(ctx context.Context, app *api.Application) (*render.Result, error) {
	return i.RenderDraft(ctx, app, nil)
}

// RenderDraft renders what an Application would run after a commit. Its spec need not be the stored one.
func (i *Inspector) RenderDraft(
	ctx context.Context, app *api.Application, draft *render.Draft,
) (*render.Result, error) {
	subject, err := i.Subject(app)
	if err != nil {
		return &render.Result{}, err
	}
	version, err := subject.Target()
	if err != nil {
		return &render.Result{}, err
	}
	version.Draft = draft
	return subject.ConnectAndRender(ctx, version)
}

// ConnectAndRender is Render for a caller that has no other use for the cluster.
func (s *Subject) ConnectAndRender(ctx context.Context, version Version) (*render.Result, error) {
	c, err := s.Connect(ctx)
	if err != nil {
		return &render.Result{}, err
	}
	return s.Render(ctx, c, version, false)
}

func (s *Subject) request(version Version) (render.Request, error) {
	permit := func(repoURL string) error {
		err := project.PermitSource(s.Project, repoURL)
		if err != nil && s.OnRefusal != nil {
			s.OnRefusal(repoURL)
		}
		if err != nil || version.Permit == nil {
			return err
		}
		return version.Permit(repoURL)
	}
	request := render.Request{
		App: s.Instance, Name: s.App.Name, AppNamespace: s.App.Namespace, Project: s.Project.Name,
		Namespace: s.App.Spec.Destination.Namespace, Sources: version.AllSources(), Revisions: version.Revisions,
		Permit: permit, Annotations: s.App.Annotations, Draft: version.Draft,
		Helm3: version.Helm3, Untrusted: version.Untrusted,
		WithoutKeys: version.WithoutKeys, WithoutPlugins: version.WithoutPlugins,
	}
	if len(request.Sources) == 0 {
		return request, SpecError{errors.New("the Application has neither spec.source nor spec.sources")}
	}
	// A newer Argo CD may choose other revisions or files by such a field.
	for _, field := range s.inspector.Store.Apps.DecodeProblems(s.App.Namespace + "/" + s.App.Name).UnknownFields {
		if strings.HasPrefix(field, "spec.source.") || strings.HasPrefix(field, "spec.sources[") {
			return request, fmt.Errorf("the field %s is unknown, and may change what is deployed; remove it", field)
		}
	}
	for _, source := range request.Sources {
		if err := permit(source.RepoURL); err != nil {
			return request, SpecError{err}
		}
	}
	return request, nil
}

func (s *Subject) signaturePolicy(repoURL string) (*sign.Policy, error) {
	return project.SignaturePolicy(s.Settings, s.Project, repoURL)
}

// given returns the manifests that came with an operation. Nobody has signed those.
func (s *Subject) given(version Version) (*render.Result, error) {
	for _, source := range version.AllSources() {
		if policy, err := s.signaturePolicy(source.RepoURL); policy != nil || err != nil {
			unsigned := fmt.Errorf("%w, so local manifests cannot be synced", git.ErrUnverified)
			return &render.Result{}, cmp.Or(err, unsigned)
		}
	}
	result := &render.Result{
		Revisions: slices.Clone(version.Revisions),
		Digest:    fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, version.Manifests))),
	}
	for i, text := range version.Manifests {
		name := fmt.Sprintf("manifest %d of the operation", i+1)
		objects, err := manifest.DefaultLimits.Objects(name, []byte(text))
		if err != nil {
			return &render.Result{}, err
		}
		for _, object := range objects {
			result.Objects = append(result.Objects, render.Object{JSON: object, File: name})
		}
	}
	return result, nil
}

// capabilities holds each catalog's form for Helm, whose digest is costly enough to compute once.
var capabilities = cache.New[*cluster.Catalog, *render.Capabilities](1024)

func capabilitiesOf(catalog *cluster.Catalog) *render.Capabilities {
	if known, found := capabilities.Get(catalog); found {
		return known
	}
	made := render.NewCapabilities(catalog.Version, catalog.APIVersions)
	capabilities.Add(catalog, made)
	return made
}
