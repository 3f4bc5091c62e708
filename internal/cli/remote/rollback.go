package remote

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/rpc"
	"github.com/gitopsd/gitopsd/internal/cli/client"
	"github.com/gitopsd/gitopsd/internal/cli/term"
	"github.com/gitopsd/gitopsd/internal/platform/humanize"
	"github.com/gitopsd/gitopsd/internal/server/route"
)

func (a *apps) rollback() *cobra.Command {
	var request rpc.RollbackRequest
	command := &cobra.Command{
		Use:   "rollback NAME [ID]",
		Short: "Deploy an entry of the history again, also under auto-sync",
		Long: "Sync to an entry of `gitopsd app history`, by default the one before what runs now. No hooks run.\n\n" +
			"Under auto-sync the Application is also pinned to that entry, and takes no commits or images until\n" +
			"`gitopsd app unpin`. That needs the right to update it, and stops an automatic sync that is running.",
		Example: "  gitopsd app rollback shop\n  gitopsd app rollback shop 12 --prune",
		Args:    cobra.RangeArgs(1, 2),
	}
	timeout := timeoutFlag(command)
	command.Flags().BoolVar(&request.Prune, "prune", false,
		"delete objects that the entry does not have; auto-sync with prune always does")
	command.Flags().BoolVar(&request.DryRun, "dry-run", false, "let the cluster check the changes, and make none")
	return a.onOne(command, func(ctx context.Context, s session, ref rpc.AppRef) (err error) {
		request.AppRef = ref
		request.ID, err = historyID(ctx, s, ref, command.Flags().Arg(1))
		if err != nil {
			return err
		}
		app, err := client.Call(ctx, s.Client, route.RestoreApp, request)
		if err != nil {
			return err
		}
		s.progress().Line("Rolling ", term.Bold.Of(nameOf(ref)), " back to history entry ", request.ID, ", ",
			term.Bold.Of(humanize.Revisions(app.Operation.Sync.AllRevisions()...)))
		_, err = follow(ctx, s, ref, app, *timeout)
		return err
	})
}

func historyID(ctx context.Context, s session, ref rpc.AppRef, given string) (int64, error) {
	if given != "" {
		id, err := strconv.ParseInt(given, 10, 64)
		if err != nil {
			return 0, fmt.Errorf("%q is no ID; `gitopsd app history %s` lists them", given, nameOf(ref))
		}
		return id, nil
	}
	app, err := s.Get(ctx, ref, "")
	if err != nil {
		return 0, err
	}
	id, found := previousEntry(app)
	if !found {
		return 0, fmt.Errorf("%s has no earlier deployment in its history", nameOf(ref))
	}
	return id, nil
}

// previousEntry returns the newest entry that differs from what was last tried. A sync
// that failed or is stuck has no entry, so that may be the last one. Under a pin, it goes back from there.
func previousEntry(app *api.Application) (int64, bool) {
	history := app.Status.History
	if len(history) == 0 {
		return 0, false
	}
	pinned := func(entry api.HistoryEntry) bool { return app.PinnedTo(entry.ID) }
	if at := slices.IndexFunc(history, pinned); at >= 0 {
		history = history[:at+1]
	}
	sources := history[len(history)-1].AllSources()
	revisions := history[len(history)-1].AllRevisions()
	if op := app.Status.OperationState; op != nil && op.Phase != api.PhaseSucceeded && op.SyncResult != nil &&
		op.Operation.Sync != nil && !op.Operation.Sync.DryRun {
		sources = op.SyncResult.AllSources()
		revisions = op.SyncResult.AllRevisions()
	}
	for _, entry := range slices.Backward(history) {
		if !slices.Equal(entry.AllRevisions(), revisions) || !reflect.DeepEqual(entry.AllSources(), sources) {
			return entry.ID, true
		}
	}
	return 0, false
}
