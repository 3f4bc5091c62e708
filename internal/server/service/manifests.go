package service

import (
	"cmp"
	"context"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/rpc"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
	"github.com/gitopsd/gitopsd/internal/kube/cluster"
	"github.com/gitopsd/gitopsd/internal/server/rbac"
	"github.com/gitopsd/gitopsd/internal/source/render"
	"github.com/gitopsd/gitopsd/internal/source/sidecar"
)

// ManifestsRequest asks for an Application's manifests.
type ManifestsRequest struct {
	rpc.AppRef
	rpc.RevisionChoice
	NoCache bool `json:"noCache,omitempty"`
}

// Manifests is a rendering, with each object as JSON.
type Manifests struct {
	Manifests  []string       `json:"manifests"`
	Namespace  string         `json:"namespace,omitempty"`
	Server     string         `json:"server,omitempty"`
	Revision   string         `json:"revision,omitempty"`
	Revisions  []string       `json:"revisions,omitempty"`
	SourceType api.SourceType `json:"sourceType,omitempty"`
}

// Manifests renders an Application. Secrets' values are masked.
func (s Diffs) Manifests(ctx context.Context, r ManifestsRequest) (*Manifests, error) {
	subject, err := s.subject(ctx, r.AppRef, rbac.Get)
	if err != nil {
		return nil, err
	}
	version, err := subject.Target()
	if err == nil {
		version, err = withRevisions(version, r.RevisionChoice)
	}
	if err == nil && (r.NoCache || r.Revision != "" || len(r.Revisions) > 0) {
		err = subject.Refresh(ctx, version)
	}
	if err != nil {
		return nil, err
	}
	c, err := subject.Connect(ctx)
	if err != nil {
		return nil, err
	}
	version = s.forChosenRevision(ctx, subject, version, r.RevisionChoice)
	rendering, err := subject.Render(ctx, c, version, r.NoCache)
	if err != nil {
		return nil, err
	}
	return s.manifestsOf(subject, c, version, rendering)
}

func (s Diffs) manifestsOf(
	subject *resolve.Subject, c *cluster.Cluster, version resolve.Version, rendering *render.Result,
) (*Manifests, error) {
	desired, err := subject.Prepare(c, &resolve.Memory{}, rendering)
	if err != nil {
		return nil, err
	}
	reply := &Manifests{
		Manifests: []string{}, Namespace: subject.App.Spec.Destination.Namespace, Server: c.Server(),
		SourceType: cmp.Or(rendering.SourceTypes...),
	}
	reply.Revision, reply.Revisions = version.Record(rendering.Revisions)
	for _, target := range desired.Targets {
		text, err := s.maskedJSON(target.JSON)
		if err != nil {
			return nil, err
		}
		reply.Manifests = append(reply.Manifests, text)
	}
	return reply, nil
}

// PluginParameters is what the plugins of an Application announce, with an item for each source.
type PluginParameters struct {
	Sources []SourceParameters `json:"sources"`
}

// SourceParameters is empty for a source without a plugin.
type SourceParameters struct {
	Parameters []*sidecar.Parameter `json:"parametersAnnouncement,omitempty"`
}

// PluginParameters asks an Application's plugins which parameters they take.
func (s Diffs) PluginParameters(ctx context.Context, ref rpc.AppRef) (*PluginParameters, error) {
	subject, err := s.subject(ctx, ref, rbac.Get)
	if err != nil {
		return nil, err
	}
	announced, err := subject.PluginParameters(ctx)
	if err != nil {
		return nil, err
	}
	reply := &PluginParameters{}
	for _, parameters := range announced {
		reply.Sources = append(reply.Sources, SourceParameters{parameters})
	}
	return reply, nil
}
