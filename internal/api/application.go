package api

import (
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Application keeps the objects rendered from its sources deployed at its destination.
//
// +kubebuilder:resource:path=applications,shortName=app;apps
// +kubebuilder:printcolumn:name="Sync Status",type=string,JSONPath=`.status.sync.status`
// +kubebuilder:printcolumn:name="Health Status",type=string,JSONPath=`.status.health.status`
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=`.status.sync.revision`,priority=10
// +kubebuilder:printcolumn:name="Project",type=string,JSONPath=`.spec.project`,priority=10
type Application struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec ApplicationSpec `json:"spec"`
	// Operation asks for a sync. It is removed when the sync has ended.
	Operation *Operation `json:"operation,omitempty"`
	// +optional
	Status ApplicationStatus `json:"status,omitzero"`
}

// ApplicationSpec says what to deploy, where and when.
type ApplicationSpec struct {
	// Project names the AppProject whose rules apply.
	Project string `json:"project"`
	// Source is the one source. It is passed over when Sources has entries.
	Source  *Source  `json:"source,omitempty"`
	Sources []Source `json:"sources,omitempty"`
	// SourceHydrator is not supported; it is read so that it can be reported.
	SourceHydrator    *RawObject         `json:"sourceHydrator,omitempty"`
	Destination       Destination        `json:"destination"`
	SyncPolicy        *SyncPolicy        `json:"syncPolicy,omitempty"`
	IgnoreDifferences []IgnoreDifference `json:"ignoreDifferences,omitempty"`
	// Info is free text to show beside the Application.
	Info []NameValue `json:"info,omitempty"`
	// RevisionHistoryLimit is the number of history entries to keep, 10 by default.
	RevisionHistoryLimit *int64 `json:"revisionHistoryLimit,omitempty"`
}

// Destination is a cluster, given by URL or by name, and a default namespace in it.
type Destination struct {
	Server    string `json:"server,omitempty"`
	Name      string `json:"name,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}

// SyncPolicy says when and how an Application is synced.
type SyncPolicy struct {
	Automated *Automated `json:"automated,omitempty"`
	// SyncOptions are written Name=value, such as CreateNamespace=true.
	SyncOptions              []string           `json:"syncOptions,omitempty"`
	Retry                    *Retry             `json:"retry,omitempty"`
	ManagedNamespaceMetadata *NamespaceMetadata `json:"managedNamespaceMetadata,omitempty"`
}

// Automated turns on syncing without being asked.
type Automated struct {
	// Enabled set to false keeps the other fields while automation is off.
	Enabled *bool `json:"enabled,omitempty"`
	// Prune deletes objects that have left the sources.
	Prune bool `json:"prune,omitempty"`
	// SelfHeal undoes changes that were made in the cluster.
	SelfHeal bool `json:"selfHeal,omitempty"`
	// AllowEmpty lets an automatic sync prune the last object.
	AllowEmpty bool `json:"allowEmpty,omitempty"`
}

// Retry says how a failed sync is tried again.
type Retry struct {
	// Limit is the number of retries. A negative number means no limit.
	Limit   int64    `json:"limit,omitempty"`
	Backoff *Backoff `json:"backoff,omitempty"`
	// Refresh makes each retry use the newest revision.
	Refresh bool `json:"refresh,omitempty"`
}

// Backoff is the growing pause between retries. A duration without a unit is in seconds.
type Backoff struct {
	Duration    string `json:"duration,omitempty"`
	Factor      *int64 `json:"factor,omitempty"`
	MaxDuration string `json:"maxDuration,omitempty"`
}

// NamespaceMetadata is kept on the destination namespace when CreateNamespace is on.
type NamespaceMetadata struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// IgnoreDifference names fields that do not count as drift in the objects that it matches.
type IgnoreDifference struct {
	Group                 string   `json:"group,omitempty"`
	Kind                  string   `json:"kind"`
	Name                  string   `json:"name,omitempty"`
	Namespace             string   `json:"namespace,omitempty"`
	JSONPointers          []string `json:"jsonPointers,omitempty"`
	JQPathExpressions     []string `json:"jqPathExpressions,omitempty"`
	ManagedFieldsManagers []string `json:"managedFieldsManagers,omitempty"`
}

// NameValue is one named piece of text.
type NameValue struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Key is the Application's namespace/name, by which queues, stores and events refer to it.
func (a *Application) Key() string { return a.Namespace + "/" + a.Name }

// InstanceName is the name in tracking marks and in $ARGOCD_APP_NAME: the bare
// name inside the control namespace, and namespace_name outside it.
func (a *Application) InstanceName(controlNamespace string) string {
	if a.Namespace == "" || a.Namespace == controlNamespace {
		return a.Name
	}
	return a.Namespace + "_" + a.Name
}

// CommandName is the name as the client's commands take it: the bare name inside
// the control namespace, and namespace/name outside it.
func (a *Application) CommandName(controlNamespace string) string {
	if a.Namespace == controlNamespace {
		return a.Name
	}
	return a.Key()
}

// DefaultProject is the project of an Application that names none.
const DefaultProject = "default"

// ProjectName is Project, or DefaultProject when that is empty.
func (s *ApplicationSpec) ProjectName() string {
	if s.Project == "" {
		return DefaultProject
	}
	return s.Project
}

// AllSources returns the sources, whichever of the two fields holds them.
func (s *ApplicationSpec) AllSources() []Source { return allSources(s.Source, s.Sources) }

// AutoSync returns the automation settings, or nil when automation is off.
func (s *ApplicationSpec) AutoSync() *Automated {
	automated := s.Policy().Automated
	if automated == nil || (automated.Enabled != nil && !*automated.Enabled) {
		return nil
	}
	return automated
}

// AutoPrunes reports whether automatic syncs are on, and prune.
func (s *ApplicationSpec) AutoPrunes() bool { return s.AutoSync() != nil && s.AutoSync().Prune }

// Policy returns the sync policy, which is empty when none is set.
func (s *ApplicationSpec) Policy() SyncPolicy {
	if s.SyncPolicy == nil {
		return SyncPolicy{}
	}
	return *s.SyncPolicy
}

// Skipped reports whether AnnotationSkipReconcile tells every stage to leave the Application alone.
func (a *Application) Skipped() bool { return a.SkippedByArgoCD() && !a.Switched() }

// SkippedByArgoCD reports whether AnnotationSkipReconcile is on.
func (a *Application) SkippedByArgoCD() bool {
	skipped, _ := strconv.ParseBool(a.Annotations[AnnotationSkipReconcile])
	return skipped
}

// Switched reports whether the Application is gitopsd's even while Argo CD runs.
// It takes both marks, so that the loss of either cannot set the two tools to work on it together.
func (a *Application) Switched() bool {
	return a.Annotations[AnnotationSwitched] == "true" && a.SkippedByArgoCD()
}

// PinnedTo reports whether the Application is pinned to the history entry with this ID.
func (a *Application) PinnedTo(id int64) bool {
	return a.Annotations[AnnotationPinned] == strconv.FormatInt(id, 10)
}

// Syncing reports whether an operation has been asked for or is under way.
func (a *Application) Syncing() bool {
	return a.Operation != nil || a.Status.OperationState.InProgress()
}

// Cascades reports whether deleting the Application deletes its objects.
func (a *Application) Cascades() bool { return slices.ContainsFunc(a.Finalizers, IsResourcesFinalizer) }

// IsResourcesFinalizer reports whether the name is FinalizerResources, with or without a propagation policy.
func IsResourcesFinalizer(name string) bool { return strings.HasPrefix(name, FinalizerResources) }
