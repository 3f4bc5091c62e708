package remote

import (
	"cmp"
	"strings"
	"time"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/cli/term"
	"github.com/gitopsd/gitopsd/internal/platform/humanize"
	"github.com/gitopsd/gitopsd/internal/platform/redact"
)

var stateStyles = map[string]term.Style{
	"Synced": term.Green, "Healthy": term.Green, "Succeeded": term.Green, "Pruned": term.Green,
	"OutOfSync": term.Yellow, "Missing": term.Yellow, "Suspended": term.Yellow, "PruneSkipped": term.Yellow,
	"Terminating": term.Yellow,
	"Progressing": term.Cyan, "Running": term.Cyan,
	"Degraded": term.Red, "Failed": term.Red, "Error": term.Red, "SyncFailed": term.Red, "Unknown": term.Red,
}

// state colours a sync code, health code, phase or result.
func state[T ~string](code T) term.Span { return stateStyles[string(code)].Of(code) }

func moment(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

func policyOf(app *api.Application) string {
	automation := app.Spec.AutoSync()
	if automation == nil {
		return "manual"
	}
	policy := "auto"
	if automation.Prune {
		policy += "+prune"
	}
	if automation.SelfHeal {
		policy += "+heal"
	}
	return policy
}

func destinationOf(app *api.Application) string {
	to := app.Spec.Destination
	cluster := cmp.Or(to.Name,
		strings.TrimPrefix(strings.Replace(redact.Text(to.Server), "kubernetes.default.svc", "in-cluster", 1), "https://"))
	return strings.TrimSuffix(cluster+"/"+to.Namespace, "/")
}

// printState writes the line that heads an explanation, and ends a sync or a wait.
func printState(p *term.Printer, name string, sync api.SyncCode, health api.HealthCode, revisions []string) {
	line := []any{term.Bold.Of(name), " is ", state(cmp.Or(sync, api.SyncUnknown)), " and ",
		state(cmp.Or(health, api.HealthUnknown))}
	if at := humanize.Revisions(revisions...); at != "" {
		line = append(line, " at ", at)
	}
	p.Line(line...)
}

func printAppState(p *term.Printer, app *api.Application) {
	printState(p, shownName(app), app.Status.Sync.Status, app.Status.Health.Status, app.Status.Sync.AllRevisions())
}

func printSummary(p *term.Printer, app *api.Application) {
	printAppState(p, app)
	rows := []term.Row{{"Project:", app.Spec.ProjectName()}, {"Destination:", destinationOf(app)}}
	for _, source := range app.Spec.AllSources() {
		words := []string{redact.Text(source.RepoURL), cmp.Or(source.Chart, source.Path), "at",
			cmp.Or(source.TargetRevision, "HEAD")}
		rows = append(rows, term.Row{"Source:", strings.Join(strings.Fields(strings.Join(words, " ")), " ")})
	}
	rows = append(rows, term.Row{"Sync policy:", policyOf(app)})
	if op := app.Status.OperationState; op != nil {
		rows = append(rows, term.Row{
			"Last sync:", string(op.Phase) + ", begun by " + op.Operation.InitiatedBy.Name() + " at " +
				moment(op.StartedAt.Time),
		})
		if op.Phase != api.PhaseSucceeded && op.Message != "" {
			rows = append(rows, term.Row{"", op.Message})
		}
	}
	for _, image := range app.Status.Summary.Images {
		rows = append(rows, term.Row{"Image:", image})
	}
	for _, address := range app.Status.Summary.ExternalURLs {
		rows = append(rows, term.Row{"URL:", address})
	}
	p.Line()
	p.Table("", rows)
}

// printSection writes a table after an empty line, unless it has no rows.
func printSection(p *term.Printer, header term.Row, rows []term.Row) {
	if len(rows) > 0 {
		p.Line()
		p.Table("", append([]term.Row{header}, rows...))
	}
}

func printConditions(p *term.Printer, app *api.Application) {
	var rows []term.Row
	for _, c := range app.Status.Conditions {
		style := term.Yellow
		if strings.HasSuffix(c.Type, "Error") {
			style = term.Red
		}
		rows = append(rows, term.Row{style.Of(c.Type), c.Message})
	}
	printSection(p, term.Header("CONDITION", "MESSAGE"), rows)
}

func printParameters(p *term.Printer, app *api.Application) {
	var rows []term.Row
	for i, source := range app.Spec.AllSources() {
		if source.Helm != nil {
			for _, parameter := range source.Helm.Parameters {
				rows = append(rows, term.Row{i + 1, parameter.Name, parameter.Value})
			}
		}
		if source.Kustomize != nil {
			for _, image := range source.Kustomize.Images {
				rows = append(rows, term.Row{i + 1, "image", image})
			}
		}
	}
	printSection(p, term.Header("SOURCE", "PARAMETER", "VALUE"), rows)
}

func printResources(p *term.Printer, app *api.Application) {
	var rows []term.Row
	for _, r := range app.Status.Resources {
		health := cmp.Or(r.Health, &api.Health{})
		sync := state(r.Status)
		message := health.Message
		if r.Hook {
			sync = term.Faint.Of("hook")
		} else if r.RequiresPruning {
			message = "no longer in the sources"
		}
		rows = append(rows, term.Row{r.Kind, r.Namespace, r.Name, sync, state(health.Status), message})
	}
	printSection(p, term.Header("KIND", "NAMESPACE", "NAME", "SYNC", "HEALTH", "MESSAGE"), rows)
}

func printResults(p *term.Printer, op *api.OperationState) {
	if op == nil || op.SyncResult == nil {
		return
	}
	var rows []term.Row
	for _, r := range op.SyncResult.Resources {
		rows = append(rows, term.Row{r.SyncPhase, r.Key(), state(outcome(r)), r.Message})
	}
	printSection(p, term.Header("PHASE", "OBJECT", "RESULT", "MESSAGE"), rows)
}

func outcome(r api.ResourceResult) string {
	if r.HookType != "" {
		return string(r.HookPhase)
	}
	return string(r.Status)
}
