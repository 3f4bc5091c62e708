package remote

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/rpc"
	"github.com/gitopsd/gitopsd/internal/cli/term"
	"github.com/gitopsd/gitopsd/internal/platform/humanize"
)

func (a *apps) list() *cobra.Command {
	var query rpc.AppQuery
	var cluster, path string
	command := &cobra.Command{
		Use:               "list",
		Short:             "List Applications",
		Example:           "  gitopsd app list\n  gitopsd app list --project shop -l tier=web -o name",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := command.Flags()
	flags.StringVarP(&query.Selector, "selector", "l", "", "only those that match this label `selector`")
	flags.StringArrayVarP(&query.Projects, "project", "p", nil, "only those of this `project`; may be repeated")
	flags.StringVarP(&query.Repo, "repo", "r", "", "only those with a source at this `URL`")
	flags.StringVarP(&cluster, "cluster", "c", "", "only those that deploy to this `cluster`, by name or URL")
	flags.StringVarP(&path, "path", "P", "", "only those with a source at this `path`")
	return a.attach(command, func(ctx context.Context, s session, _ []string) error {
		query.AppNamespace = a.namespace
		found, err := s.List(ctx, query)
		if err != nil {
			return err
		}
		found = slices.DeleteFunc(found, func(app *api.Application) bool {
			to := app.Spec.Destination
			return cluster != "" && cluster != to.Name && cluster != to.Server ||
				path != "" && !slices.ContainsFunc(app.Spec.AllSources(), func(source api.Source) bool {
					return source.Path == path
				})
		})
		return s.show(found, func(p *term.Printer) {
			if s.format != "name" {
				printList(p, found)
				return
			}
			for _, app := range found {
				p.Line(app.Key())
			}
		})
	}, "name")
}

func printList(p *term.Printer, all []*api.Application) {
	rows := []term.Row{term.Header("NAME", "PROJECT", "SYNC", "HEALTH", "REVISION", "POLICY", "DESTINATION", "CONDITIONS")}
	for _, app := range all {
		var conditions []string
		for _, condition := range app.Status.Conditions {
			if !slices.Contains(conditions, condition.Type) {
				conditions = append(conditions, condition.Type)
			}
		}
		rows = append(rows, term.Row{
			shownName(app), app.Spec.ProjectName(), state(app.Status.Sync.Status), state(app.Status.Health.Status),
			humanize.Revisions(app.Status.Sync.AllRevisions()...), policyOf(app), destinationOf(app),
			term.Yellow.Of(strings.Join(conditions, ",")),
		})
	}
	p.Table("", rows)
}

func (a *apps) get() *cobra.Command {
	command := &cobra.Command{
		Use:     "get NAME",
		Short:   "Show an Application, its conditions and its objects",
		Example: "  gitopsd app get shop --refresh\n  gitopsd app get shop -o json | jq -r .status.sync.revision",
	}
	refresh := refreshFlags(command)
	timeout := timeoutFlag(command)
	showOperation := command.Flags().Bool("show-operation", false, "also show what the last sync did with each object")
	showParams := command.Flags().Bool("show-params", false,
		"also show the Helm parameters and Kustomize images that the Application sets")
	return a.onOne(command, func(ctx context.Context, s session, ref rpc.AppRef) error {
		if *timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, time.Duration(*timeout)*time.Second, no("timed out after %ds", *timeout))
			defer cancel()
		}
		app, err := s.Get(ctx, ref, refresh())
		if err != nil {
			return err
		}
		return s.show(app, func(p *term.Printer) {
			printSummary(p, app)
			printConditions(p, app)
			if *showParams {
				printParameters(p, app)
			}
			printResources(p, app)
			if *showOperation {
				printResults(p, app.Status.OperationState)
			}
		})
	})
}

func (a *apps) history() *cobra.Command {
	command := &cobra.Command{
		Use:     "history NAME",
		Short:   "List an Application's deployments, oldest first",
		Example: "  gitopsd app history shop\n  gitopsd app history shop -o id",
	}
	return a.onOne(command, func(ctx context.Context, s session, ref rpc.AppRef) error {
		app, err := s.Get(ctx, ref, "")
		if err != nil {
			return err
		}
		return s.show(append([]api.HistoryEntry{}, app.Status.History...), func(p *term.Printer) {
			if s.format != "id" {
				printHistory(p, app)
				return
			}
			for _, entry := range app.Status.History {
				p.Line(entry.ID)
			}
		})
	}, "id")
}

func printHistory(p *term.Printer, app *api.Application) {
	rows := []term.Row{term.Header("ID", "DEPLOYED", "REVISION", "BY")}
	for _, entry := range app.Status.History {
		row := term.Row{entry.ID, moment(entry.DeployedAt.Time), humanize.Revisions(entry.AllRevisions()...),
			entry.InitiatedBy.Name()}
		if app.PinnedTo(entry.ID) {
			row = append(row, term.Yellow.Of("pinned"))
		}
		rows = append(rows, row)
	}
	p.Table("", rows)
}
