// Package wait judges whether an Application has got to where someone waits for it to be.
package wait

import (
	"cmp"
	"fmt"
	"slices"

	"reflect"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/record"
	"github.com/gitopsd/gitopsd/internal/api/rpc"
	"github.com/gitopsd/gitopsd/internal/platform/humanize"
)

// Judge returns the verdict on an Application, which is nil if it is gone. A
// failure that it already had in `start` does not end the wait, since the caller
// may expect someone to mend it. With no start, every failure does.
func Judge(g rpc.Goal, start, app *api.Application) rpc.Verdict {
	if g == (rpc.Goal{}) {
		g = rpc.Goal{Sync: true, Health: true, Operation: true}
	}
	switch {
	case app == nil && g.Delete:
		return rpc.Verdict{State: rpc.Reached}
	case app == nil:
		return rpc.Verdict{State: rpc.Failed, Reason: "the Application was deleted"}
	case g.Delete:
		return rpc.Verdict{State: rpc.Waiting, Reason: "the Application still exists"}
	case g != (rpc.Goal{Operation: true}) && Outdated(app):
		return rpc.Verdict{State: rpc.Waiting, Reason: "its present spec has not been compared yet"}
	}
	lack := unmet(g, app)
	// A failed PostSync hook leaves an Application Synced and Healthy.
	if failure := syncFailure(app); failure != "" && (start == nil || lack != "" && syncFailure(start) != failure) {
		return rpc.Verdict{State: rpc.Failed, Reason: failure}
	}
	switch {
	case lack == "":
		return rpc.Verdict{State: rpc.Reached}
	case g.Health && !g.Degraded && degradedAfterSync(app) && (start == nil || start.Status.Health.Status != api.Degraded):
		return rpc.Verdict{State: rpc.Failed, Reason: "it is Degraded"}
	}
	return rpc.Verdict{State: rpc.Waiting, Reason: lack}
}

// Outdated reports whether the status comes from the comparison of an earlier spec.
func Outdated(app *api.Application) bool {
	spec, sync := &app.Spec, &app.Status.Sync
	present := api.ComparedTo{
		SourceSet: spec.SourceSet(), Destination: spec.Destination, IgnoreDifferences: spec.IgnoreDifferences,
	}
	compared := sync.ComparedTo
	if len(compared.Sources) > 0 {
		compared.Source = nil // Argo CD writes an empty source beside several.
	}
	// The first test is the quick one. The second passes over the difference between empty and absent.
	return sync.Status != "" && !reflect.DeepEqual(compared, present) && !api.SameJSON(compared, present)
}

// Presented returns the Application as the API shows it. Clients such as `argocd app wait` judge the
// status by themselves, so an outdated one is shown as Unknown.
func Presented(app *api.Application) *api.Application {
	if !Outdated(app) {
		return app
	}
	shown := *app
	unknown := api.Health{Status: api.HealthUnknown, Message: "the present spec has not been compared yet"}
	shown.Status.Sync.Status = api.SyncUnknown
	shown.Status.Health = unknown
	shown.Status.Resources = slices.Clone(app.Status.Resources)
	for i := range shown.Status.Resources {
		shown.Status.Resources[i].Status = api.SyncUnknown
		shown.Status.Resources[i].Health = &unknown
	}
	return &shown
}

// unmet says what the Application still needs, or returns "".
func unmet(g rpc.Goal, app *api.Application) string {
	status := &app.Status
	accepted := map[api.HealthCode]bool{api.Healthy: g.Health, api.Suspended: g.Suspended, api.Degraded: g.Degraded}
	switch {
	case g.Operation && app.Syncing():
		return "a sync is running"
	case g.Sync && status.Sync.Status != api.Synced:
		return "it is " + string(cmp.Or(status.Sync.Status, "not compared yet")) + heldBy(app)
	case (g.Health || g.Suspended || g.Degraded) && !accepted[status.Health.Status]:
		return "its health is " + string(cmp.Or(status.Health.Status, api.HealthUnknown))
	}
	return ""
}

func heldBy(app *api.Application) string {
	for _, condition := range app.Status.Conditions {
		if _, held := record.Of(app).HoldOf(condition); held {
			return ", held by " + condition.Type
		}
	}
	return ""
}

func degradedAfterSync(app *api.Application) bool {
	return app.Status.Health.Status == api.Degraded && app.Status.Sync.Status == api.Synced && !app.Syncing()
}

// syncFailure describes the last sync if it failed at the present revision and no other is coming.
func syncFailure(app *api.Application) string {
	op := app.Status.OperationState
	if op == nil || app.Syncing() || !op.Phase.Unsuccessful() || op.SyncResult == nil || op.Operation.Sync == nil ||
		op.Operation.Sync.DryRun ||
		!slices.Equal(op.SyncResult.AllRevisions(), app.Status.Sync.AllRevisions()) {
		return ""
	}
	return fmt.Sprintf("%s was not deployed: %s", humanize.Revisions(op.SyncResult.AllRevisions()...), op.Message)
}
