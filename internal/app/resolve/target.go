package resolve

import (
	"context"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/app/compare"
	"github.com/gitopsd/gitopsd/internal/app/gate"
	"github.com/gitopsd/gitopsd/internal/kube"
	"github.com/gitopsd/gitopsd/internal/source/render"
)

// LocalManifests returns the manifests that an operation brought along and has deployed, if any.
func LocalManifests(op *api.OperationState) []string {
	if op == nil || op.Phase != api.PhaseSucceeded || op.Operation.Sync == nil || op.Operation.Sync.DryRun {
		return nil
	}
	return op.Operation.Sync.Manifests
}

// RunsLocalManifests reports whether those of a local sync stand in for the sources. They do until
// another operation is asked for, auto-sync is turned on or the sources are edited.
func (s *Subject) RunsLocalManifests() bool {
	last := s.App.Status.OperationState
	return len(LocalManifests(last)) > 0 && s.App.Operation == nil && s.App.Spec.AutoSync() == nil &&
		last.SyncResult != nil && api.SameJSON(last.SyncResult.AllSources(), s.App.Spec.AllSources())
}

// Compared returns what the sync status is about: the target, or the manifests of a local sync.
func (s *Subject) Compared() (Version, error) {
	version, err := s.Target()
	if s.RunsLocalManifests() {
		version.Manifests = LocalManifests(s.App.Status.OperationState)
	}
	return version, err
}

// PrepareTarget renders what the Application is compared with, and prepares it for its cluster.
// The rendering is never nil.
func (s *Subject) PrepareTarget(ctx context.Context, memory *Memory, hard bool) (*render.Result, *compare.Desired, error) {
	version, err := s.Compared()
	if err != nil {
		return &render.Result{}, nil, err
	}
	c, err := s.Connect(ctx)
	if err != nil {
		return &render.Result{}, nil, err
	}
	rendering, err := s.Render(ctx, c, version, hard)
	if err != nil {
		return rendering, nil, err
	}
	desired, err := s.Prepare(c, memory, rendering)
	return rendering, desired, err
}

// targetAnnotations decide, beside the spec, what an Application should run.
var targetAnnotations = []string{api.AnnotationPinned, api.AnnotationHelmValuesFrom, api.AnnotationPostRender}

// SameTarget reports whether two versions of an Application ask for the same.
func SameTarget(a, b *api.Application) bool {
	for _, key := range targetAnnotations {
		if a.Annotations[key] != b.Annotations[key] {
			return false
		}
	}
	return a == b || a.UID == b.UID && reflect.DeepEqual(a.Spec, b.Spec)
}

// Policy returns the guards that are on for the Application.
func (s *Subject) Policy() gate.Policy {
	policy := gate.PolicyOf(s.App, s.Project, s.Settings)
	if owner := metav1.GetControllerOfNoCopy(s.App); owner != nil && owner.Kind == kube.ApplicationSets.Kind {
		set := s.inspector.Store.Sets.Get(s.App.Namespace + "/" + owner.Name)
		policy.Prune.Disposable = set != nil && set.UID == owner.UID && set.Spec.FollowsPullRequests()
	}
	return policy
}
