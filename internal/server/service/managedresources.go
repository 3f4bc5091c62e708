package service

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/app/apply"
	"github.com/gitopsd/gitopsd/internal/app/compare"
	"github.com/gitopsd/gitopsd/internal/app/fielddiff"
	"github.com/gitopsd/gitopsd/internal/server/rbac"
)

// ResourceDiff holds the states of one resource as JSON, with "null" for an absent one.
// NormalizedLiveState and PredictedLiveState differ in the drift and nothing else.
type ResourceDiff struct {
	Group               string `json:"group,omitempty"`
	Kind                string `json:"kind"`
	Namespace           string `json:"namespace,omitempty"`
	Name                string `json:"name"`
	TargetState         string `json:"targetState"`
	LiveState           string `json:"liveState"`
	NormalizedLiveState string `json:"normalizedLiveState"`
	PredictedLiveState  string `json:"predictedLiveState"`
	ResourceVersion     string `json:"resourceVersion,omitempty"`
	Modified            bool   `json:"modified,omitempty"`
}

// ManagedResources lists resources with their states, and the revisions that the targets come from.
type ManagedResources struct {
	Items     []ResourceDiff `json:"items"`
	Revisions []string       `json:"revisions,omitempty"`
}

// ManagedResources compares an Application now. Hooks are left out, and Secrets' values are masked.
func (s Diffs) ManagedResources(ctx context.Context, q ResourcesQuery) (*ManagedResources, error) {
	subject, err := s.subject(ctx, q.app(), rbac.Get)
	if err != nil {
		return nil, err
	}
	version, err := subject.Compared()
	if err != nil {
		return nil, err
	}
	rendering, comparison, err := subject.Look(ctx, version)
	if err != nil {
		return nil, err
	}
	reply := &ManagedResources{Items: []ResourceDiff{}, Revisions: rendering.Revisions}
	for _, r := range comparison.Resources {
		if r.Traits.Hook || !q.chooses(r.Key) {
			continue
		}
		found, err := statesOf(ctx, comparison, r)
		if err != nil {
			return nil, fmt.Errorf("comparing %s: %w", r.Key, err)
		}
		reply.Items = append(reply.Items, s.resourceDiff(found, r.Key, r.Status == api.OutOfSync))
	}
	return reply, nil
}

type states struct {
	target, live, normalized, predicted *unstructured.Unstructured
}

func statesOf(ctx context.Context, c *compare.Comparison, r *compare.Resource) (states, error) {
	found, err := decodeStates(ctx, c, r)
	markUnmarked(c.Confidential(), found.live, found.normalized, found.predicted)
	return found, err
}

func decodeStates(ctx context.Context, c *compare.Comparison, r *compare.Resource) (states, error) {
	if r.Target == nil {
		live, err := object.Decode(r.Live.JSON)
		return states{live: live, normalized: live}, err
	}
	if r.Live == nil {
		target, err := object.Decode(r.Target.JSON)
		return states{target: target, predicted: target}, err
	}
	write, err := c.Write(ctx, r, r.Live.JSON)
	if err != nil {
		return states{}, err
	}
	write.IgnoreForeignLastApplied()
	found := states{target: write.Manifest, live: write.Live, normalized: write.Live}
	if r.Status == api.Synced {
		// The argocd program compares by itself. It must not find what is no drift, such as an autoscaler's replicas.
		found.predicted, err = fielddiff.NewApply(write.Manifest, write.Live, nil).Predict()
		found.normalized = found.predicted
	} else {
		found.predicted, err = predictDrift(write, slices.Concat(r.Changes, r.UnknownFields))
	}
	return found, err
}

// predictDrift returns the live object with the drifted fields mended, and the ignored ones as they are.
func predictDrift(write apply.Write, drifted []fielddiff.Path) (*unstructured.Unstructured, error) {
	predicted, err := fielddiff.NewApply(write.Manifest, write.Live, write.Keep).Predict()
	if err != nil {
		return nil, err
	}
	changes, err := fielddiff.Between(write.Live, predicted, fielddiff.Rules{})
	if err != nil {
		return nil, err
	}
	keep := slices.Clone(write.Keep)
	for _, change := range changes {
		if value, found := change.Path.Get(write.Live.Object); found && fielddiff.Equal(value, change.Before) &&
			!slices.ContainsFunc(drifted, change.Path.Overlaps) {
			keep = append(keep, change.Path)
		}
	}
	return fielddiff.NewApply(write.Manifest, write.Live, keep).Predict()
}

func (s Diffs) resourceDiff(of states, key object.Key, modified bool) ResourceDiff {
	texts := s.masked(of.target, of.live, undated(of.normalized), undated(of.predicted))
	result := ResourceDiff{
		Group: key.Group, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name, Modified: modified,
		TargetState: texts[0], LiveState: texts[1], NormalizedLiveState: texts[2], PredictedLiveState: texts[3],
	}
	if of.live != nil {
		result.ResourceVersion = of.live.GetResourceVersion()
	}
	return result
}

// undated drops the time of creation, which the argocd program drops from only one side of its diff.
func undated(obj *unstructured.Unstructured) *unstructured.Unstructured {
	if obj != nil {
		obj = obj.DeepCopy()
		unstructured.RemoveNestedField(obj.Object, "metadata", "creationTimestamp")
	}
	return obj
}
