package writeback

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/app/compare"
	"github.com/gitopsd/gitopsd/internal/app/fielddiff"
	"github.com/gitopsd/gitopsd/internal/appset"
	"github.com/gitopsd/gitopsd/internal/kube"
	"github.com/gitopsd/gitopsd/internal/kube/tracking"
)

// undoneError says that an owner would take an edit of an Application back.
type undoneError struct {
	owner, rule string
	field       fielddiff.Path
}

func (e *undoneError) Error() string {
	return fmt.Sprintf("the Application is left alone, because %s would undo the edit; add the jsonPointer %s to its %s",
		e.owner, e.field, e.rule)
}

// checkOwners fails if the set that generates an Application, or the parent that deploys it, would undo an edit.
func (w *Writer) checkOwners(ctx context.Context, app, edited *api.Application) error {
	return errors.Join(w.checkSet(app, edited), w.checkParent(ctx, app, edited))
}

func (w *Writer) checkSet(app, edited *api.Application) error {
	set, snapshot := w.config.Store.SetOf(app), w.config.Store.Settings.Current()
	if set == nil {
		return nil
	}
	if name := appset.PolicyName(set, snapshot); name == "create-only" || name == "create-delete" {
		return nil
	}
	// The template decides the whole spec, and what it gives is what the Application has now.
	field, err := undone(app, edited, asObject(app), appset.Ignored(set, snapshot, app.Name))
	if field == nil {
		return err
	}
	return &undoneError{"the ApplicationSet " + set.Name, "ignoreApplicationDifferences", field}
}

func (w *Writer) checkParent(ctx context.Context, app, edited *api.Application) error {
	s := w.config.Store
	marker, err := tracking.For(s.Settings.Current())
	if err != nil {
		return err
	}
	kind := kube.Applications
	key := object.Key{Group: kind.Group, Kind: kind.Kind, Namespace: app.Namespace, Name: app.Name}
	instance := marker.Owner(key, app.Labels, app.Annotations)
	if instance == "" {
		return nil
	}
	apps := s.Apps.List()
	i := slices.IndexFunc(apps, func(parent *api.Application) bool { return parent.InstanceName(s.Namespace) == instance })
	if i < 0 {
		return nil
	}
	parent := apps[i]
	synced, err := w.syncedBy(ctx, parent, edited)
	if err != nil {
		return fmt.Errorf("it is unknown whether the parent Application %s would undo the edit: %w", parent.Name, err)
	}
	rules, err := compare.RulesFor(s.Settings.Current())
	if err != nil {
		return err
	}
	field, err := undone(app, edited, synced, rules.IgnoreFor(key, parent.Spec.IgnoreDifferences))
	if field == nil {
		return err
	}
	const rule = "ignoreDifferences, with the sync option RespectIgnoreDifferences=true"
	return &undoneError{"the parent Application " + parent.Name, rule, field}
}

// syncedBy returns an Application as its parent's next sync would leave it. Fields that the manifest lacks stay.
func (w *Writer) syncedBy(ctx context.Context, parent, app *api.Application) (map[string]any, error) {
	rendered, err := w.config.Render(ctx, parent, nil)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(app)
	for _, manifest := range rendered.Objects {
		var head metav1.PartialObjectMetadata
		if err == nil && json.Unmarshal(manifest.JSON, &head) == nil && head.Kind == kube.Applications.Kind &&
			head.Name == app.Name && (head.Namespace == "" || head.Namespace == app.Namespace) {
			data, err = jsonpatch.MergePatch(data, manifest.JSON)
		}
	}
	if err != nil {
		return nil, err
	}
	return asObject(json.RawMessage(data)), nil
}

// undone returns an edited field that an owner would put back as it wants it, or nil if the edit stands.
func undone(app, edited *api.Application, wanted map[string]any, ignored fielddiff.Rules) (fielddiff.Path, error) {
	live := asObject(edited)
	if err := ignored.Carry(live, wanted); err != nil {
		return nil, err
	}
	for _, change := range fielddiff.Changes(asObject(app), live) {
		if kept, _ := change.Path.Get(wanted); fielddiff.Equal(kept, change.After) {
			continue
		}
		// The rule must cover the whole list, which later updates may lengthen.
		for i, step := range change.Path {
			if step == "parameters" || step == "images" || step == "env" {
				return change.Path[:i+1], nil
			}
		}
		return change.Path, nil
	}
	return nil, nil
}

func asObject(app any) (decoded map[string]any) {
	data, _ := json.Marshal(app) // It was decoded from JSON.
	_ = json.Unmarshal(data, &decoded)
	return decoded
}
