package reconcile

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gitopsd/gitopsd/internal/api"
)

const (
	// largestApplication leaves room below etcd's 1.5 MiB for managed fields and for what others write.
	largestApplication = 1200 << 10
	// surelyFits is a size from which no one write can pass largestApplication. A sync copies the spec's sources
	// four times: into the request, the operation's state, its result and the history.
	surelyFits = largestApplication / 6
	// typicalEntry is more than most entries of a list of objects take.
	typicalEntry = 1000
)

// mayNotFit spares ordinary Applications the cost of being measured. Stored is the size of the last version.
func mayNotFit(app *api.Application, stored int) bool {
	entries := len(app.Status.Resources)
	if op := app.Status.OperationState; op != nil && op.SyncResult != nil {
		entries += len(op.SyncResult.Resources)
	}
	return stored > surelyFits || entries*typicalEntry > surelyFits
}

// truncateStatus cuts the lists of an Application's status until it can be stored, and says what is missing.
// What tells least goes first. Nothing that the Application shares with another version is changed.
func truncateStatus(app *api.Application) string {
	var cut []string
	excess := sizeOf(app) - largestApplication
	status := &app.Status

	newest := len(status.History) - 1
	status.History, excess = drop(status.History, excess, false, func(at int) bool {
		return at < newest && !app.PinnedTo(status.History[at].ID)
	})
	if kept := len(status.History); kept > 0 && int64(kept) < min(historyLimit(app), status.History[kept-1].ID+1) {
		cut = append(cut, fmt.Sprintf("the history has only %d entries", kept))
	}

	// A sync that goes on finds again that an object needs no write. Only hooks and failures must be remembered.
	if op := status.OperationState; excess > 0 && op != nil && op.SyncResult != nil {
		state, result := *op, *op.SyncResult
		result.Resources, excess = drop(result.Resources, excess, true, func(at int) bool {
			return at > 0 && result.Resources[at].HookType == "" && !result.Resources[at].HookPhase.Unsuccessful()
		})
		state.SyncResult = &result
		status.OperationState = &state
		cut = append(cut, "the sync's result leaves out objects that were synced")
	}

	all := len(status.Resources)
	untroubled := func(r api.ResourceStatus) bool {
		return r.Status == api.Synced && (r.Health == nil || r.Health.Status == api.Healthy)
	}
	for _, dispensable := range []func(api.ResourceStatus) bool{untroubled, func(api.ResourceStatus) bool { return true }} {
		// The first of each kind stays, since the list names the kinds in which to look for what to prune.
		status.Resources, excess = drop(status.Resources, excess, true, func(at int) bool {
			return at > 0 && kindOf(status.Resources[at-1]) == kindOf(status.Resources[at]) && dispensable(status.Resources[at])
		})
	}
	if kept := len(status.Resources); kept < all {
		cut = append(cut, fmt.Sprintf("status.resources lists %d of %d objects, though all are compared and synced", kept, all))
	}
	if len(cut) == 0 {
		return ""
	}
	return "the status is cut to fit into etcd: " + strings.Join(cut, "; ")
}

// drop leaves out dispensable items, from the start or the end, until the excess is gone. It returns what is left of both.
func drop[T any](items []T, excess int, fromEnd bool, dispensable func(at int) bool) ([]T, int) {
	if excess <= 0 {
		return items, excess
	}
	order := slices.All(items)
	if fromEnd {
		order = slices.Backward(items)
	}
	var kept []T
	for at, item := range order {
		if excess > 0 && dispensable(at) {
			excess -= sizeOf(item) + 1
		} else {
			kept = append(kept, item)
		}
	}
	if fromEnd {
		slices.Reverse(kept)
	}
	return kept, excess
}

func sizeOf(value any) int {
	data, _ := json.Marshal(value) // It was decoded from JSON, or is plain data.
	return len(data)
}

func kindOf(r api.ResourceStatus) schema.GroupKind { return r.Key().GroupKind() }
