package api

import (
	"cmp"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gitopsd/gitopsd/internal/api/object"
)

// Operation is a request to sync.
type Operation struct {
	Sync *SyncOperation `json:"sync,omitempty"`
	// +optional
	InitiatedBy Initiator   `json:"initiatedBy,omitzero"`
	Info        []NameValue `json:"info,omitempty"`
	// +optional
	Retry Retry `json:"retry,omitzero"`
}

// Initiator is the user who asked for an operation, or the automation.
type Initiator struct {
	Username  string `json:"username,omitempty"`
	Automated bool   `json:"automated,omitempty"`
}

// SyncOperation holds what one sync does differently from the Application's spec.
type SyncOperation struct {
	// SourceSet replaces the spec's sources, as a rollback does.
	SourceSet `json:",inline"`

	Revision  string   `json:"revision,omitempty"`
	Revisions []string `json:"revisions,omitempty"`
	Prune     bool     `json:"prune,omitempty"`
	DryRun    bool     `json:"dryRun,omitempty"`
	// Resources limits the sync to these objects. Hooks do not run then, and no history is written.
	Resources []ResourceSelector `json:"resources,omitempty"`
	// Manifests are JSON objects that are applied in place of the sources' own.
	Manifests    []string      `json:"manifests,omitempty"`
	SyncOptions  []string      `json:"syncOptions,omitempty"`
	SyncStrategy *SyncStrategy `json:"syncStrategy,omitempty"`
	// AutoHealAttemptsCount counts self-heals that followed each other closely.
	AutoHealAttemptsCount int64 `json:"autoHealAttemptsCount,omitempty"`
}

// ResourceSelector picks objects for a selective sync. An empty namespace matches all.
type ResourceSelector struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
}

// SyncStrategy is Hook by default. Apply runs no hooks.
type SyncStrategy struct {
	Apply *StrategyOptions `json:"apply,omitempty"`
	Hook  *StrategyOptions `json:"hook,omitempty"`
}

// StrategyOptions tunes a SyncStrategy.
type StrategyOptions struct {
	// Force deletes and creates an object that cannot be changed in place.
	Force bool `json:"force,omitempty"`
}

// Phase is the progress of an operation, or of one of its hooks.
type Phase string

// The phases. A user stops an operation by setting PhaseTerminating.
const (
	PhaseRunning     Phase = "Running"
	PhaseTerminating Phase = "Terminating"
	PhaseSucceeded   Phase = "Succeeded"
	PhaseFailed      Phase = "Failed"
	PhaseError       Phase = "Error"
)

// Completed reports whether the phase is final.
func (p Phase) Completed() bool { return p == PhaseSucceeded || p.Unsuccessful() }

// Unsuccessful reports whether the phase is Failed or Error.
func (p Phase) Unsuccessful() bool { return p == PhaseFailed || p == PhaseError }

// OperationState is the record of the running or last operation. A sync resumes from it.
type OperationState struct {
	Operation  Operation    `json:"operation"`
	Phase      Phase        `json:"phase"`
	Message    string       `json:"message,omitempty"`
	SyncResult *SyncResult  `json:"syncResult,omitempty"`
	StartedAt  metav1.Time  `json:"startedAt"`
	FinishedAt *metav1.Time `json:"finishedAt,omitempty"`
	RetryCount int64        `json:"retryCount,omitempty"`
}

// InProgress reports whether there is an operation that has not ended.
func (s *OperationState) InProgress() bool { return s != nil && !s.Phase.Completed() }

// InfoID names the entry of an operation's info that tells it from every other.
const InfoID = "Operation ID"

// ID tells operations apart, and is empty if there is none. One that Argo CD began has only its start time.
func (s *OperationState) ID() string {
	if s == nil {
		return ""
	}
	return cmp.Or(s.Operation.InfoValue(InfoID), strconv.FormatInt(s.StartedAt.Unix(), 36))
}

// SyncResult is what a sync deploys, and how far it got with each object.
type SyncResult struct {
	SourceSet `json:",inline"`

	Revision                 string             `json:"revision"`
	Revisions                []string           `json:"revisions,omitempty"`
	Resources                []ResourceResult   `json:"resources,omitempty"`
	ManagedNamespaceMetadata *NamespaceMetadata `json:"managedNamespaceMetadata,omitempty"`
}

// ResultCode is what a sync did with one object.
type ResultCode string

// The result codes.
const (
	ResultSynced       ResultCode = "Synced"
	ResultSyncFailed   ResultCode = "SyncFailed"
	ResultPruned       ResultCode = "Pruned"
	ResultPruneSkipped ResultCode = "PruneSkipped"
)

// SyncPhase is a part of a sync, and the type of the hooks that run in it.
type SyncPhase string

// The sync phases in their order, then the two that belong to an Application's deletion.
const (
	PreSync    SyncPhase = "PreSync"
	Sync       SyncPhase = "Sync"
	PostSync   SyncPhase = "PostSync"
	SyncFail   SyncPhase = "SyncFail"
	PreDelete  SyncPhase = "PreDelete"
	PostDelete SyncPhase = "PostDelete"
)

// ResourceResult is the outcome for one object in one phase.
type ResourceResult struct {
	Group     string     `json:"group"`
	Version   string     `json:"version"`
	Kind      string     `json:"kind"`
	Namespace string     `json:"namespace"`
	Name      string     `json:"name"`
	Status    ResultCode `json:"status,omitempty"`
	Message   string     `json:"message,omitempty"`
	SyncPhase SyncPhase  `json:"syncPhase,omitempty"`
	// HookType is empty for an object that is no hook.
	HookType SyncPhase `json:"hookType,omitempty"`
	// HookPhase is Running for as long as the sync waits for the object, hook or not.
	HookPhase Phase    `json:"hookPhase,omitempty"`
	Images    []string `json:"images,omitempty"`
}

// InfoValue returns the entry of Info with this name, or "".
func (o *Operation) InfoValue(name string) string {
	for _, entry := range o.Info {
		if entry.Name == name {
			return entry.Value
		}
	}
	return ""
}

// Automatic reports whether no person asked for the operation, so that the gates apply to it.
func (o *Operation) Automatic() bool {
	return o.InitiatedBy.Automated && (o.InitiatedBy.Username == "" || o.InitiatedBy.Username == RolloutUser)
}

// RolloutUser starts the operations of a RollingSync.
const RolloutUser = "applicationset-controller"

// AllRevisions returns the revisions that were asked for, which may be none.
func (s *SyncOperation) AllRevisions() []string { return allRevisions(s.Revision, s.Revisions) }

// AllRevisions returns one revision per source.
func (s *SyncResult) AllRevisions() []string { return allRevisions(s.Revision, s.Revisions) }

// Key names the object.
func (r ResourceResult) Key() object.Key {
	return object.Key{Group: r.Group, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}
}

// Selects reports whether the sync covers an object.
func (s *SyncOperation) Selects(key object.Key) bool {
	return len(s.Resources) == 0 || slices.ContainsFunc(s.Resources, func(r ResourceSelector) bool {
		inNamespace := r.Namespace == "" || key.Namespace == "" || r.Namespace == key.Namespace
		return r.Group == key.Group && r.Kind == key.Kind && r.Name == key.Name && inNamespace
	})
}

// DryRun reports whether there is an operation that was asked to change nothing.
func (s *OperationState) DryRun() bool {
	return s != nil && s.Operation.Sync != nil && s.Operation.Sync.DryRun
}

// Deployed reports whether there is an operation that has synced a whole revision.
func (s *OperationState) Deployed() bool {
	if s == nil || s.Phase != PhaseSucceeded || s.SyncResult == nil || s.Operation.Sync == nil {
		return false
	}
	return !s.DryRun() && len(s.Operation.Sync.Resources) == 0
}

// IsRunningHook reports whether the result is that of a hook which has not ended.
func (r ResourceResult) IsRunningHook() bool { return r.HookType != "" && r.HookPhase == PhaseRunning }

// Name says who it is, for a sentence or a table.
func (i Initiator) Name() string {
	if i.Automated {
		return cmp.Or(i.Username, "auto-sync")
	}
	return cmp.Or(i.Username, "a request")
}
