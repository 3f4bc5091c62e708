package reconcile

import (
	"sync/atomic"
	"time"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/app/compare"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
	"github.com/gitopsd/gitopsd/internal/source/render"
	"github.com/gitopsd/gitopsd/reconcile/internal/operation"
)

// appState is what is kept in memory of one Application between runs. All of it can be rebuilt.
type appState struct {
	key string
	// The run tells the triage and the API these, and nothing else writes them.
	sharedState
	// cause is the event that led to the next run. The triage sets it.
	cause atomic.Pointer[string]
	// newest is what NewestRevisions last told of it.
	newest atomic.Pointer[newestRevisions]
	// Only the Application's own runs touch this, and they never overlap.
	cache runCache
}

type sharedState struct {
	// target is the last rendering of the target.
	target atomic.Pointer[render.Result]
	// rendering says that a rendering has begun that is not in target yet.
	rendering atomic.Bool
	// lastPublished is nil until the stored status describes the present spec.
	lastPublished atomic.Pointer[published]
	// runsOnAnyCommit says that even a commit which changes none of its files may give the Application
	// something to do: a sync is owed, or its verdict depends on other Applications.
	runsOnAnyCommit atomic.Bool
	// ownedElsewhere says that the Application is another replica's, or was until now.
	ownedElsewhere atomic.Bool
}

// published is an Application as a run left it, and the rendering that its status describes.
type published struct {
	app       *api.Application
	rendering *render.Result
}

// newestRevisions are those that a stored verdict was found to be true of.
type newestRevisions struct {
	stored    api.SyncStatus
	revisions []string
}

type runCache struct {
	memory resolve.Memory
	// term is the replica's at the last run.
	term uint64
	// cacheMayBeStale says that another replica may have written the Application since it was last read from the server.
	cacheMayBeStale bool
	// unsaved is an operation whose latest state could not be written yet.
	unsaved *unsavedOperation
	// attempt is the rendering of the operation in progress, kept so that it does not depend on Git.
	attempt *attemptRendering
	// hooks shows the hooks that have a finalizer, to be released if the Application vanishes.
	hooks *compare.Comparison
	// contested holds, sorted, the desired objects that last bore another Application's mark.
	contested []object.Key
	// releasedAt is when this replica last stopped working on the Application.
	releasedAt time.Time
	// lastWrite is when the status was last published.
	lastWrite time.Time
	// lastHardRefresh counts from the first run.
	lastHardRefresh time.Time
}

type unsavedOperation struct {
	machine *operation.Machine
	// stored is the Application as the run that could not write it last saw it.
	stored *api.Application
}

// loadMachine returns the Application's operation, and whether that is newer than what is stored.
func (s *appState) loadMachine(app *api.Application) (m *operation.Machine, unsaved bool) {
	last, stored := s.cache.unsaved, app.Status.OperationState
	s.cache.unsaved = nil
	if last == nil || last.stored.UID != app.UID {
		return operation.Load(app), false
	}
	// Another replica has synced since.
	if s.ownedElsewhere.Load() && !api.SameJSON(last.stored.Status.OperationState, stored) {
		return operation.Load(app), false
	}
	if stored.ID() == last.machine.Status.ID() && stored.Phase == api.PhaseTerminating {
		last.machine.Stop()
	}
	return last.machine, true
}
