package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/api/rpc"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
	"github.com/gitopsd/gitopsd/internal/kube"
	"github.com/gitopsd/gitopsd/internal/kube/cluster"
	"github.com/gitopsd/gitopsd/internal/platform/redact"
	"github.com/gitopsd/gitopsd/internal/server/rbac"
	"github.com/gitopsd/gitopsd/internal/server/service/tree"
)

// userFieldManager keeps a user's edit apart from what a sync wrote. It is Argo CD's name.
const userFieldManager = "argocd-server"

// ResourceTree is an Application's live objects, and those beside them that nothing manages.
type ResourceTree struct {
	Nodes         []tree.Node `json:"nodes"`
	OrphanedNodes []tree.Node `json:"orphanedNodes,omitempty"`
}

// ResourceRef names an object in an Application's tree.
type ResourceRef struct {
	rpc.AppRef
	Group        string `json:"group,omitempty"`
	Version      string `json:"version,omitempty"`
	Kind         string `json:"kind"`
	Namespace    string `json:"namespace,omitempty"`
	ResourceName string `json:"resourceName"`
}

func (r ResourceRef) key() object.Key {
	return object.Key{Group: r.Group, Kind: r.Kind, Namespace: r.Namespace, Name: r.ResourceName}
}

// Resource is a live object as JSON.
type Resource struct {
	Manifest string `json:"manifest"`
}

// PatchResourceRequest holds a patch for a live object.
type PatchResourceRequest struct {
	ResourceRef
	Patch string `json:"patch"`
	// PatchType is a media type, application/merge-patch+json by default.
	PatchType string `json:"patchType,omitempty"`
}

// DeleteResourceRequest says how to delete a live object. By default, what it owns goes first.
type DeleteResourceRequest struct {
	ResourceRef
	// Force does not wait for what it owns, and Orphan leaves that.
	Force  bool `json:"force,omitempty"`
	Orphan bool `json:"orphan,omitempty"`
}

// Tree returns an Application's objects down to Pods, with their health.
func (s Resources) Tree(ctx context.Context, q ResourcesQuery) (*ResourceTree, error) {
	subject, err := s.subject(ctx, q.app(), rbac.Get)
	if errors.Is(err, resolve.ErrForbiddenDestination) {
		// The project permits no object there, and the Application's conditions say so.
		return &ResourceTree{Nodes: []tree.Node{}}, nil
	}
	if err != nil {
		return nil, err
	}
	whole, err := tree.Whole(ctx, subject)
	if err != nil {
		return nil, err
	}
	orphans, err := whole.Orphans(ctx)
	if err != nil {
		return nil, err
	}
	return &ResourceTree{Nodes: whole.Nodes(), OrphanedNodes: orphans}, nil
}

// member is an object that was found in an Application's tree.
type member struct {
	*tree.Member
	subject *resolve.Subject
	cluster *cluster.Cluster
}

// findMember is the only way to a live object, so nothing outside the Application can be reached through it.
func findMember(
	ctx context.Context, subject *resolve.Subject, what string, test func(*tree.Member) bool,
) (member, error) {
	t, err := tree.Roots(ctx, subject)
	if err == nil && !slices.ContainsFunc(t.Members, test) {
		err = t.Grow(ctx)
	}
	if err != nil {
		return member{}, err
	}
	at := slices.IndexFunc(t.Members, test)
	if at < 0 {
		return member{}, Errorf(InvalidArgument, "%s not found as part of application %s", what, subject.App.Name)
	}
	return member{t.Members[at], subject, t.Cluster}, nil
}

// member finds an object on which the caller may take the action: get, update, delete, or one of rbac.ResourceAction.
func (s Resources) member(ctx context.Context, ref ResourceRef, action string) (member, error) {
	subject, err := s.subject(ctx, ref.AppRef, rbac.Get)
	if err != nil {
		return member{}, err
	}
	rights, err := s.rights(ctx)
	if err != nil {
		return member{}, err
	}
	object := s.appObject(subject.App)
	key := ref.key()
	allowed := rights.Allows(rbac.Applications, action, object)
	if action == rbac.Update || action == rbac.Delete {
		allowed = rights.AllowsOnResource(action, object, key.Group, key.Kind, key.Namespace, key.Name)
		action += "/" + key.Group + "/" + key.Kind + "/" + key.Namespace + "/" + key.Name
	}
	if !allowed {
		return member{}, denied(rbac.Applications, action, object)
	}
	m, err := findMember(ctx, subject, key.String(), func(m *tree.Member) bool { return m.Key() == key })
	if err != nil {
		return member{}, err
	}
	if res, served := m.cluster.Catalog().Find(key.GroupKind(), ref.Version); served && ref.Version != "" {
		m.Resource = res
	}
	return m, nil
}

// Get reads an object of an Application. A Secret's values are masked.
func (s Resources) Get(ctx context.Context, ref ResourceRef) (Resource, error) {
	m, err := s.member(ctx, ref, rbac.Get)
	if err != nil {
		return Resource{}, err
	}
	obj, err := m.cluster.Client.Get(ctx, m.Resource, m.Namespace, m.Name)
	if err != nil {
		return Resource{}, err
	}
	text, err := s.maskedJSON(obj.JSON, m.confidential(ctx)...)
	return Resource{text}, err
}

// Patch patches an object of an Application.
func (s Resources) Patch(ctx context.Context, r PatchResourceRequest) (Resource, error) {
	m, err := s.member(ctx, r.ResourceRef, rbac.Update)
	if err != nil {
		return Resource{}, err
	}
	patchType := cmp.Or(types.PatchType(r.PatchType), types.MergePatchType)
	known := []types.PatchType{types.MergePatchType, types.StrategicMergePatchType, types.JSONPatchType}
	switch {
	case !slices.Contains(known, patchType):
		err = Errorf(InvalidArgument, "the patch type %q is not that of a merge, strategic merge or JSON patch", r.PatchType)
	case patchType == types.JSONPatchType && m.Resource.GroupKind() == object.Secret:
		err = Errorf(InvalidArgument, "a Secret takes only merge patches, since a JSON patch can copy its values into view")
	case patchType == types.JSONPatchType && redact.NewMarker(m.confidential(ctx)).Mark(m.Object.DeepCopy()):
		err = Errorf(InvalidArgument, "an object with decrypted values takes only merge patches, since a JSON patch can copy them into view")
	case m.Resource.GroupKind() == kube.Applications.GroupKind():
		r.Patch, err = s.childPatch(ctx, m, patchType, r.Patch)
		patchType = types.JSONPatchType
	}
	if err != nil {
		return Resource{}, err
	}
	patched, err := m.patch(s.writingTo(ctx, m.subject.App), patchType, r.Patch, kube.WriteOptions{})
	if err != nil {
		return Resource{}, err
	}
	s.audit(ctx, kube.Applications, m.subject.App, reasonUpdated, "patched resource %s", m.Key())
	text, err := s.maskedJSON(patched, m.confidential(ctx)...)
	return Resource{text}, err
}

// childPatch holds the patch of a child Application to the rules of Apps.Patch. It returns a JSON patch
// with the same effect, which carries the resourceVersion that was judged.
func (s Resources) childPatch(ctx context.Context, m member, patchType types.PatchType, patch string) (string, error) {
	live, err := m.cluster.Client.Get(ctx, m.Resource, m.Namespace, m.Name)
	if err != nil {
		return "", err
	}
	result, err := m.patch(ctx, patchType, patch, kube.WriteOptions{DryRun: true})
	if err != nil {
		return "", err
	}
	var before, after api.Application
	var raw struct{ Spec json.RawMessage }
	err = cmp.Or(json.Unmarshal(live.JSON, &before), json.Unmarshal(result, &after), json.Unmarshal(result, &raw))
	switch {
	case err != nil:
		return "", err
	case before.ResourceVersion != after.ResourceVersion:
		return "", errChanged
	case changesOperationOrStatus(&before, &after):
		return "", errPatchesOperation
	}
	if err := s.checkApproval(ctx, &before, before.Annotations, after.Annotations); err != nil {
		return "", err
	}
	after.Annotations = withRecordOf(before.Annotations, after.Annotations)
	after.ManagedFields = nil // The server then keeps its own.
	const format = `[{"op": "add", "path": "/metadata", "value": %s}, {"op": "add", "path": "/spec", "value": %s}]`
	metadata, err := json.Marshal(after.ObjectMeta)
	return fmt.Sprintf(format, metadata, raw.Spec), err
}

// patch returns the patched object as JSON.
func (m member) patch(
	ctx context.Context, patchType types.PatchType, patch string, options kube.WriteOptions,
) ([]byte, error) {
	client, err := m.subject.Writer(m.cluster)
	if err != nil {
		return nil, err
	}
	options.FieldManager = userFieldManager
	obj, err := client.Patch(ctx, m.Resource, m.Namespace, m.Name, patchType, []byte(patch), options)
	if err != nil {
		// The server's message may quote the whole object.
		return nil, redact.Error(err, redact.SecretValues(m.Object)...)
	}
	if !options.DryRun {
		m.cluster.Learn(m.Resource, obj)
	}
	return obj.JSON, nil
}

// Delete deletes an object of an Application.
func (s Resources) Delete(ctx context.Context, r DeleteResourceRequest) (rpc.Empty, error) {
	m, err := s.member(ctx, r.ResourceRef, rbac.Delete)
	if err != nil {
		return rpc.Empty{}, err
	}
	propagation := metav1.DeletePropagationForeground
	if r.Orphan {
		propagation = metav1.DeletePropagationOrphan
	} else if r.Force {
		propagation = metav1.DeletePropagationBackground
	}
	client, err := m.subject.Writer(m.cluster)
	if err == nil {
		err = client.Delete(s.writingTo(ctx, m.subject.App), m.Resource, m.Namespace, m.Name, m.UID, propagation)
	}
	if err == nil {
		s.audit(ctx, kube.Applications, m.subject.App, reasonDeleted, "deleted resource %s", m.Key())
	}
	return rpc.Empty{}, err
}

// ResourcesQuery chooses some of an Application's resources. An empty field chooses all.
type ResourcesQuery struct {
	ApplicationName string `json:"applicationName"`
	AppNamespace    string `json:"appNamespace,omitempty"`
	Project         string `json:"project,omitempty"`
	Group           string `json:"group,omitempty"`
	Kind            string `json:"kind,omitempty"`
	Namespace       string `json:"namespace,omitempty"`
	Name            string `json:"name,omitempty"`
}

func (q ResourcesQuery) app() rpc.AppRef {
	return rpc.AppRef{Name: q.ApplicationName, AppNamespace: q.AppNamespace, Project: q.Project}
}

func (q ResourcesQuery) chooses(key object.Key) bool {
	return key == object.Key{
		Group: cmp.Or(q.Group, key.Group), Kind: cmp.Or(q.Kind, key.Kind), Namespace: cmp.Or(q.Namespace, key.Namespace),
		Name: cmp.Or(q.Name, key.Name),
	}
}
