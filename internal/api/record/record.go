// Package record is what gitopsd remembers of an Application beyond Argo CD's status.
//
// It is one typed JSON annotation that only the controller writes. The messages
// in the status are made from it, and are never read back.
package record

import (
	"encoding/json"
	"slices"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
)

// Version is the format that is written. Format 1 had no annotation: see migrate.
const Version = 2

// Record is the stored state of one Application.
type Record struct {
	Version int `json:"version"`
	Sync
	// Trials are the image updates that may still be reverted. Package writeback keeps them.
	Trials []Trial `json:"trials,omitempty"`
	// Releases are what the Application has run as a stage, the current one first. Package imageupdater keeps them.
	Releases []Release `json:"releases,omitempty"`
	// Approval is written by the API's call to promote, and by no other.
	Approval *Approval `json:"approval,omitempty"`
	// Notifications wait for a receiver that is slow or down. The notifier writes them, and other writers keep them.
	Notifications []Notification `json:"notifications,omitempty"`
}

// Sync is the reconciler's part of the record.
type Sync struct {
	// ReconciledAt repeats the status's. If the two differ, another controller has written the status since.
	ReconciledAt time.Time `json:"reconciledAt,omitzero"`
	// Rendering sums up the manifests that the status describes. It is nil if they cannot be summed up.
	Rendering *Rendering `json:"rendering,omitempty"`
	// Holds are what waits, and why. Each is shown as a condition.
	Holds []Hold `json:"holds,omitempty"`
	// DeferredPrunes are those that a sync asked for and a guard held. Each is made once no guard holds it.
	DeferredPrunes []object.Key `json:"deferredPrunes,omitempty"`
	// HeldDeletions is set while prunes wait for a confirmation.
	HeldDeletions *HeldDeletions `json:"heldDeletions,omitempty"`
	// TakeOver is set from the first sight of another controller's Synced status until gitopsd agrees or a person syncs.
	TakeOver *TakeOver `json:"takeOver,omitempty"`
	// Destination is where the last full sync deployed.
	Destination api.Destination `json:"destination,omitzero"`
	// Extras is the digest of the patches and values from outside the sources with which the last full sync began.
	Extras string `json:"extras,omitempty"`
	// Operation belongs to status.operationState.
	Operation Operation `json:"operation,omitzero"`
	// DeletionHooks is set once a PreDelete or PostDelete hook has failed.
	DeletionHooks DeletionHooks `json:"deletionHooks,omitzero"`
}

// Rendering is what a process that has not rendered an Application needs to know of its manifests, beyond status.resources.
type Rendering struct {
	// Reads holds, for each source, the paths outside of which no commit changes the manifests.
	Reads [][]string `json:"reads"`
	// Annotations is a digest of those that the manifests depend on, and is empty without any.
	Annotations string `json:"annotations,omitempty"`
	// Uses are the objects that the manifests name and do not have.
	Uses []object.Key `json:"uses,omitempty"`
}

// MostKeys bounds each list of objects, since all annotations together may take only 256 kB.
const MostKeys = 300

// Hold is a reason why a sync or a deletion waits.
type Hold struct {
	// Condition is the type of the condition that shows it.
	Condition string `json:"condition"`
	// Reason says what the hold waits for.
	Reason string `json:"reason"`
	// Release is the command that ends it.
	Release string `json:"release"`
}

// DeletionHooks is the state of the hooks that run when the Application is deleted.
type DeletionHooks struct {
	// Retries counts the times that new manifests have started the hooks again.
	Retries int `json:"retries,omitempty"`
	// FailedRendering is the digest of the manifests with which the present try has failed.
	FailedRendering string `json:"failedRendering,omitempty"`
}

// TakeOver is what another controller last found Synced.
type TakeOver struct {
	api.SourceSet

	Revisions   []string        `json:"revisions,omitempty"`
	Destination api.Destination `json:"destination"`
}

// Operation is the part of an operation's state that Argo CD's status has no field for.
type Operation struct {
	// ID is that of the operation which this describes.
	ID string `json:"id"`
	// ConfirmsDeletions says that the controller began the operation to make the deletions that a person confirmed.
	ConfirmsDeletions bool `json:"confirmsDeletions,omitempty"`
	// Destination is the Application's when the operation began.
	Destination api.Destination `json:"destination,omitzero"`
	// Superseded says that the operation made way for a newer revision, whose sync is owed even if no object differs.
	Superseded bool `json:"superseded,omitempty"`
	// RetryAt is set while the operation waits to be tried again.
	RetryAt time.Time `json:"retryAt,omitzero"`
	// AttemptSaved says that the present try has been stored, and so may have started a hook.
	AttemptSaved bool `json:"attemptSaved,omitempty"`
	// Attempt is the progress of the current or last try.
	Attempt Attempt `json:"attempt,omitzero"`
	// Timeline is what led to the operation, and how long each step took.
	Timeline []Step `json:"timeline,omitempty"`
}

// Step is a stage of a deployment that has ended.
type Step struct {
	Stage  string    `json:"stage"`
	Time   time.Time `json:"time"`
	Detail string    `json:"detail,omitempty"`
}

// Of returns an Application's record. The caller may change it.
func Of(app *api.Application) Record {
	var r Record
	if err := json.Unmarshal([]byte(app.Annotations[api.AnnotationRecord]), &r); err != nil {
		r = migrate(app)
	}
	// Argo CD may have run another operation since.
	if id := app.Status.OperationState.ID(); r.Operation.ID != id {
		r.Operation = Operation{ID: id}
	}
	return r
}

// RenderingOf returns the Rendering of an Application's record, or nil if another controller has written the status since.
// Every replica asks this of every status that is written, so it decodes nothing else.
func RenderingOf(app *api.Application) *Rendering {
	var r struct {
		ReconciledAt time.Time  `json:"reconciledAt"`
		Rendering    *Rendering `json:"rendering"`
	}
	err := jsonv2.Unmarshal([]byte(app.Annotations[api.AnnotationRecord]), &r)
	if written := app.Status.ReconciledAt; err != nil || written == nil || !written.Time.Equal(r.ReconciledAt) {
		return nil
	}
	return r.Rendering
}

// OfSet returns an ApplicationSet's record, which holds only its held deletions.
func OfSet(set *api.ApplicationSet) Record {
	var r Record
	if err := json.Unmarshal([]byte(set.Annotations[api.AnnotationRecord]), &r); err != nil {
		r = migrateSet(set)
	}
	return r
}

// Store puts the record into the annotations of an Application or a set.
func (r Record) Store(app metav1.ObjectMetaAccessor) {
	r.Version = Version
	data, _ := json.Marshal(r) // Plain data always encodes.
	metav1.SetMetaDataAnnotation(app.GetObjectMeta().(*metav1.ObjectMeta), api.AnnotationRecord, string(data))
}

// AsCondition returns the hold as the Application's status shows it.
func (h Hold) AsCondition() api.Condition {
	return api.Condition{Type: h.Condition, Message: h.Reason + ". To release it: " + h.Release}
}

// HoldOf returns the hold that a condition shows, if it shows one.
func (r Record) HoldOf(c api.Condition) (Hold, bool) {
	at := slices.IndexFunc(r.Holds, func(h Hold) bool {
		return h.Condition == c.Type && h.AsCondition().Message == c.Message
	})
	if at < 0 {
		return Hold{}, false
	}
	return r.Holds[at], true
}
