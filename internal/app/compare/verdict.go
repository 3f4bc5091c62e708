package compare

import (
	"cmp"
	"context"
	"crypto/sha256"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/app/apply"
	"github.com/gitopsd/gitopsd/internal/app/fielddiff"
	"github.com/gitopsd/gitopsd/internal/kube/cluster"
)

// mostPresumed bounds the fields whose authors are looked up. For more, a dry run costs less.
const mostPresumed = 8

// Verdict is how one object stands.
type Verdict struct {
	// Status is empty for a hook.
	Status api.SyncCode
	// Changes are the fields that make an existing object OutOfSync.
	Changes []fielddiff.Path
	// UnknownFields are the fields of the manifest that the server drops. They make the object OutOfSync too.
	UnknownFields []fielddiff.Path
	// Differs says that applying the manifest would change something, if only an ignored field.
	Differs bool
	Observed
}

type verdictKey struct {
	key    object.Key
	target [sha256.Size]byte
}

// circumstances is what verdicts depend on besides their own manifest and live object.
type circumstances struct {
	rules [sha256.Size]byte
	// random identifies the versions of the live objects that hold random values.
	random      string
	discoveries int
}

type cachedVerdict struct {
	Verdict
	live      liveVersion
	madeUnder circumstances
	// replicas is nil unless the verdict depends on an autoscaler.
	replicas *replicas
	// dryRun is the server's last answer about the object.
	dryRun dryRunResult
	// dryRunFailed says that the server could not be asked, so the verdict is good for this comparison only.
	dryRunFailed bool
	// verbatim says that the live object had the manifest's very values, and so that the server rewrites none of them.
	verbatim bool
	// presumed says that the changes were taken for drift without asking the server. That is good until the next Sweep.
	presumed bool
}

// liveVersion has the size too, since one resource version may be read with fewer fields and then whole: see Cluster.Learn.
type liveVersion struct {
	resourceVersion string
	size            int
}

func versionOf(live *cluster.Object) liveVersion {
	return liveVersion{live.ResourceVersion, len(live.JSON)}
}

func (m *Comparer) judge(ctx context.Context, c *Comparison, r *Resource, now circumstances) error {
	if r.Live == nil {
		r.Verdict = absent(r)
		return nil
	}
	key := verdictKey{key: r.Key}
	if r.Target != nil {
		key.target = r.Target.digest
	}
	if r.Target == nil || len(r.Target.Unstable) == 0 {
		now.random = ""
	}
	v := cmp.Or(m.recent[key], m.older[key])
	if v == nil {
		v = &cachedVerdict{}
	}
	if m.recent == nil {
		m.recent = make(map[verdictKey]*cachedVerdict, len(c.Resources))
	}
	m.recent[key] = v
	// A new CRD may have the fields that were unknown.
	if len(v.UnknownFields) > 0 && v.madeUnder.discoveries != now.discoveries {
		v.live = liveVersion{}
		v.dryRun = dryRunResult{}
	}
	current := v.live == versionOf(r.Live) && !v.dryRunFailed &&
		v.madeUnder.rules == now.rules && v.madeUnder.random == now.random
	if current && v.replicas != nil {
		autoscaler, err := c.Cluster.AutoscalerOf(ctx, r.Key)
		current = err == nil && autoscaler == v.replicas.autoscaler
	}
	if !current {
		v.live = liveVersion{}
		v.verbatim = v.verbatim && v.madeUnder.rules == now.rules
		if err := v.renew(ctx, c, r); err != nil {
			return err
		}
		v.live = versionOf(r.Live)
		v.madeUnder = now
	}
	r.Verdict = v.Verdict
	if r.Target == nil {
		r.Traits = r.LiveTraits
	}
	return nil
}

func absent(r *Resource) Verdict {
	switch {
	case r.Traits.Hook:
		return Verdict{}
	case r.Refused != nil:
		return Verdict{Status: api.SyncUnknown, Differs: true}
	}
	return Verdict{Status: api.OutOfSync, Differs: true, Observed: Observed{Health: &api.Health{Status: api.Missing}}}
}

func (v *cachedVerdict) renew(ctx context.Context, c *Comparison, r *Resource) error {
	live, err := object.Decode(r.Live.JSON)
	if err != nil {
		return err
	}
	v.Verdict = Verdict{Observed: observe(live, c.Rules.health)}
	v.replicas = nil
	v.dryRunFailed = false
	v.presumed = false
	if r.Target == nil {
		if !v.LiveTraits.Hook {
			v.Status = api.OutOfSync
		}
		return nil
	}
	if r.Traits.Hook {
		return nil
	}
	write, scale, err := c.writeFor(ctx, r, live)
	if err != nil {
		return err
	}
	v.replicas = scale
	ignore := c.Rules.IgnoreFor(r.Key, c.Spec.IgnoreDifferences)
	ignore.Pointers = append(ignore.Pointers, r.Target.neverDrift()...)
	if err := v.findChanges(ctx, c, r, write, ignore); err != nil {
		return err
	}
	var unpredicted []fielddiff.Path
	if scale.mustBeRecorded() && !slices.ContainsFunc(v.Changes, replicasPath.Overlaps) {
		unpredicted = append(unpredicted, replicasPath)
	}
	if c.Rules.comparesStatus(r.Key) {
		unpredicted = append(unpredicted, fielddiff.StatusChanges(write.Manifest, live)...)
	}
	unpredicted, err = ignore.Filter(unpredicted, live, live.Object, write.Manifest.Object)
	v.Changes = slices.Concat(v.Changes, unpredicted)
	v.Status = api.Synced
	if len(v.Changes)+len(v.UnknownFields) > 0 {
		v.Status = api.OutOfSync
		v.Differs = true
	}
	return err
}

// findChanges predicts what an apply would change, and asks the server where it is in doubt.
func (v *cachedVerdict) findChanges(
	ctx context.Context, c *Comparison, r *Resource, write apply.Write, ignore fielddiff.Rules,
) error {
	wasVerbatim := v.verbatim
	v.verbatim = false
	write.IgnoreForeignLastApplied()
	local := fielddiff.NewApply(write.Manifest, write.Live, write.Keep)
	predicted, err := local.Predict()
	if err != nil {
		return err
	}
	v.Differs = local.NewStatus
	if predicted == write.Live && !fielddiff.HasUnknownMetadata(write.Manifest) {
		v.verbatim = true
		return nil
	}
	// With no record of the last manifest, the server is the only one who can tell a default from a change.
	unrecorded := object.Annotation(write.Live, api.AnnotationLastApplied) == ""
	sameManifest := local.SameManifest || unrecorded || len(r.Target.Unstable) > 0
	changes, err := fielddiff.Between(write.Live, predicted, fielddiff.Rules{})
	if err != nil {
		return err
	}
	edited := !sameManifest || local.NewStatus
	v.Differs = edited || len(changes) > 0
	if len(changes) > 0 && (!ignore.Empty() || len(ignore.KnownTypes) > 0) {
		if changes, err = fielddiff.Between(write.Live, predicted, ignore); err != nil {
			return err
		}
	}
	if local.SameManifest {
		changes = slices.DeleteFunc(changes, func(change fielddiff.Change) bool { return change.Reordered })
	}
	v.Changes = paths(changes)
	switch {
	case len(changes) == 0 && !fielddiff.MayHaveUnknownFields(write.Manifest):
		v.verbatim = true
		return nil
	// The server took these values before, so undoing someone's edit need not wait for it to say so again.
	case len(changes) > 0 && wasVerbatim && editedByOthers(write.Live, v.Changes):
		v.presumed = true
		return nil
	// An edit of an ignored field, say, leaves the other changes as doubtful as they were.
	case len(changes) > 0 && !sameManifest && local.Explains(changes):
		return nil
	}
	if err := v.dryRun.update(ctx, c.Cluster, write, predicted, changes, ignore); err != nil {
		// The suspicion stands, and the sync that follows reports the error.
		v.dryRunFailed = apply.ClassOf(err) == apply.Transient
		return nil
	}
	v.Changes = v.dryRun.changes
	v.UnknownFields = v.dryRun.unknownFields
	v.verbatim = len(changes)+len(v.UnknownFields) == 0
	if len(changes) > 0 && ignore.Empty() {
		v.Differs = edited
	}
	return nil
}

// editedByOthers reports whether a manager other than gitopsd has set each field.
func editedByOthers(live *unstructured.Unstructured, fields []fielddiff.Path) bool {
	return len(fields) <= mostPresumed && !slices.ContainsFunc(fields, func(field fielddiff.Path) bool {
		_, exists := field.Get(live.Object)
		_, known := fielddiff.AuthorOf(live, field)
		return !exists || !known
	})
}

func paths(changes []fielddiff.Change) []fielddiff.Path {
	var found []fielddiff.Path
	for _, change := range changes {
		found = append(found, change.Path)
	}
	return found
}
