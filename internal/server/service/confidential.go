package service

import (
	"context"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/api/rpc"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
	"github.com/gitopsd/gitopsd/internal/platform/redact"
	"github.com/gitopsd/gitopsd/internal/server/rbac"
	"github.com/gitopsd/gitopsd/internal/server/service/tree"
)

// forReader withholds keys and plugins from files that the caller chose and may not deploy.
// A template could print a decrypted value in a form that no mask knows.
func (s *Service) forReader(ctx context.Context, subject *resolve.Subject, version resolve.Version) resolve.Version {
	if s.require(ctx, rbac.Applications, rbac.Sync, s.appObject(subject.App)) != nil {
		version.WithoutKeys = true
		version.WithoutPlugins = true
	}
	return version
}

// forChosenRevision is forReader for a revision that is neither the target's nor one that was deployed.
func (s *Service) forChosenRevision(
	ctx context.Context, subject *resolve.Subject, version resolve.Version, choice rpc.RevisionChoice,
) resolve.Version {
	status := &subject.App.Status
	deployed := func(entry api.HistoryEntry) bool { return slices.Equal(entry.AllRevisions(), version.Revisions) }
	chosen := choice.Revision != "" || len(choice.Revisions) > 0
	if !chosen || slices.Equal(status.Sync.AllRevisions(), version.Revisions) || slices.ContainsFunc(status.History, deployed) {
		return version
	}
	return s.forReader(ctx, subject, version)
}

// confidential returns the decrypted values that the object may hold. Its owners' marks know
// the ones that run, even when the sources no longer give them.
func (m member) confidential(ctx context.Context) []string {
	forms := m.subject.Confidential(ctx)
	m.Within(func(owner *tree.Member) bool {
		if object.Annotation(owner.Object, api.AnnotationDecrypted) != "" {
			forms = append(slices.Clip(forms), redact.SecretValues(owner.Object)...)
		}
		return false
	})
	return forms
}

// markUnmarked marks decrypted values in objects that gitopsd has not applied, such as those from before a switch.
func markUnmarked(forms []string, objects ...*unstructured.Unstructured) {
	if len(forms) == 0 {
		return
	}
	marker := redact.NewMarker(forms)
	for _, obj := range objects {
		if obj != nil && object.Annotation(obj, api.AnnotationDecrypted) == "" {
			marker.Mark(obj)
		}
	}
}

func (s *Service) sensitiveAnnotations() []string {
	return s.store.Settings.Current().SensitiveAnnotations()
}

// masked is the only way in which a cluster's or a source's objects enter a reply. It takes versions of one object.
func (s *Service) masked(versions ...*unstructured.Unstructured) []string {
	texts := make([]string, len(versions))
	for i, obj := range redact.Objects(s.sensitiveAnnotations(), versions...) {
		data, _ := json.Marshal(obj) // Decoded JSON always encodes, and nil does as null.
		texts[i] = string(data)
	}
	return texts
}

// maskedJSON also masks the fields that hold one of the confidential values.
func (s *Service) maskedJSON(data []byte, confidential ...string) (string, error) {
	obj, err := object.Decode(data)
	if err != nil {
		return "", err
	}
	redact.NewMarker(confidential).Mark(obj)
	return s.masked(obj)[0], nil
}
