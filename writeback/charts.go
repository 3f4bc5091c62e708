package writeback

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/image/config"
	"github.com/gitopsd/gitopsd/internal/image/policy"
	"github.com/gitopsd/gitopsd/internal/image/selection"
	"github.com/gitopsd/gitopsd/internal/platform/redact"
	"github.com/gitopsd/gitopsd/internal/source/artifact"
	"github.com/gitopsd/gitopsd/internal/source/render"
	"github.com/gitopsd/gitopsd/internal/source/yamledit"
	"github.com/gitopsd/gitopsd/writeback/internal/edit"
)

// chartPoll is what the last poll found for one Application.
type chartPoll struct {
	// list is the annotation that was polled for.
	list string
	// upgrades holds, by name, the newest version of each chart that is behind.
	upgrades   map[string]string
	conditions []api.Condition
}

// pollCharts asks the repositories of an Application's charts for their newest versions.
func (w *Writer) pollCharts(ctx context.Context, key string) error {
	app := w.config.Store.Apps.Get(key)
	var poll *chartPoll
	var err error
	if app != nil && config.FollowsCharts(app) && w.owns(key) && w.settings().Watches(app.Namespace) {
		poll, err = w.chooseCharts(ctx, app)
	}
	w.mu.Lock()
	w.charts[key] = poll
	if poll == nil {
		delete(w.charts, key)
	}
	w.mu.Unlock()
	if poll != nil && len(poll.upgrades) > 0 {
		w.request(key)
	} else {
		w.appQueue.Add(key)
	}
	return err
}

// chooseCharts takes the repositories from the rendering, which the project has permitted.
func (w *Writer) chooseCharts(ctx context.Context, app *api.Application) (*chartPoll, error) {
	poll := &chartPoll{list: app.Annotations[config.AnnotationChartList], upgrades: map[string]string{}}
	fail := func(err error) {
		poll.conditions = append(poll.conditions, api.Condition{Type: conditionError, Message: redact.Text(err.Error())})
	}
	charts, err := config.Charts(app)
	if err != nil {
		fail(err)
		return poll, nil
	}
	rendered, err := w.config.Render(ctx, app, nil)
	if err != nil {
		fail(fmt.Errorf("the charts in %s are unknown until the app renders: %w", config.AnnotationChartList, err))
		if !render.IsTransient(err) {
			err = nil
		}
		return poll, err
	}
	for _, chart := range charts {
		uses := usesOf(chart, rendered)
		if len(uses) == 0 {
			fail(fmt.Errorf("%s: the app downloads no such chart; correct %s, or remove the chart's copy from Git",
				chart.Name, config.AnnotationChartList))
			continue
		}
		if app.Annotations[config.AnnotationPromoteFrom] != "" {
			continue // Its releases name the versions.
		}
		newest, err := w.newestChart(ctx, uses[0].Ref, chart.Range)
		if err != nil {
			fail(fmt.Errorf("%s: %w", chart.Name, err))
		} else if slices.ContainsFunc(uses, func(use render.Chart) bool { return isOlder(use.Version, newest) }) {
			poll.upgrades[chart.Name] = newest
		}
	}
	return poll, nil
}

// newestChart lets the Applications of one poll share a request.
func (w *Writer) newestChart(ctx context.Context, ref artifact.Ref, versions string) (string, error) {
	ref.Version = versions
	freshness := artifact.Cached
	if asked, _ := w.chartsAsked.Get(ref); time.Since(asked) > w.interval()/2 {
		freshness = artifact.Refresh
	}
	resolved, err := w.config.Artifacts.Resolve(ctx, ref, freshness)
	if err != nil {
		return "", err
	}
	if freshness == artifact.Refresh {
		w.chartsAsked.Add(ref, time.Now())
	}
	// The text ends up in files and messages, and a registry may have a tag that is spelled like the range.
	if _, err := semver.NewVersion(resolved.Revision); err != nil {
		return "", fmt.Errorf("%.100q is not a version", resolved.Revision)
	}
	return resolved.Revision, nil
}

// usesOf returns the chart's downloads. If some are within its range, the others are another use of it.
func usesOf(chart config.Chart, rendered *render.Result) []render.Chart {
	all := slices.DeleteFunc(rendered.Charts(), func(use render.Chart) bool { return use.Ref.Chart != chart.Name })
	outside := func(use render.Chart) bool { return !edit.Admits(chart.Range, use.Version) }
	if within := slices.DeleteFunc(slices.Clone(all), outside); len(within) > 0 {
		return within
	}
	return all
}

func isOlder(version, than string) bool {
	a, errA := semver.NewVersion(version)
	b, errB := semver.NewVersion(than)
	return errA == nil && errB == nil && a.LessThan(b)
}

// polled returns the last poll for the Application's chart-list as it is now.
func (w *Writer) polled(app *api.Application) *chartPoll {
	w.mu.Lock()
	defer w.mu.Unlock()
	if poll := w.charts[app.Key()]; poll != nil && poll.list == app.Annotations[config.AnnotationChartList] {
		return poll
	}
	return &chartPoll{}
}

// chartTasks returns a task for each chart that has a version to move to.
func (w *Writer) chartTasks(app *api.Application, selected *selection.App) (tasks []*task) {
	versions := selected.Charts
	if app.Annotations[config.AnnotationPromoteFrom] == "" {
		versions = w.polled(app).upgrades
	}
	charts, _ := config.Charts(app) // The poll reports the error.
	for _, chart := range charts {
		if version := versions[chart.Name]; version != "" {
			image := &selection.Image{
				Image: &config.Image{Name: chart.Name, WriteBack: chart.WriteBack}, Upgrades: []policy.Version{{Tag: version}},
			}
			tasks = append(tasks, &task{app: app, selected: selected, image: image, chart: &chart})
		}
	}
	return tasks
}

// outdatedUses returns the downloads of the task's chart that are to move.
func (t *task) outdatedUses(rendered *render.Result) []render.Chart {
	to := t.image.Upgrades[0].Tag
	return slices.DeleteFunc(usesOf(*t.chart, rendered), func(use render.Chart) bool {
		return !isOlder(use.Version, to) && (!t.selected.Whole || !isOlder(to, use.Version))
	})
}

// chartLocks has the lock for each file that declares dependencies.
var chartLocks = map[string]string{"Chart.yaml": "Chart.lock", "requirements.yaml": "requirements.lock"}

// findChart returns a place for each source whose download of the chart is outdated.
func (l locator) findChart() (places []place, _ error) {
	for _, use := range l.outdatedUses(l.rendered) {
		p := place{source: use.Source, scope: use.Source, inGit: !use.IsSource}
		source := l.sources[use.Source]
		switch {
		case use.IsSource:
		case !source.InGit():
			return nil, fmt.Errorf("it is a dependency of %s, which is not in Git", cmp.Or(source.Chart, source.RepoURL))
		case !l.writable(source):
			return nil, l.unread("the repository " + l.image.WriteBack.Repository)
		default:
			p.path = within(source.Path, "")
			p.manifests = slices.DeleteFunc(l.rendered.Files(use.Source), func(name string) bool {
				return chartLocks[path.Base(name)] == "" && !slices.Contains(kustomizationFiles, path.Base(name))
			})
		}
		places = append(places, p)
	}
	return places, nil
}

// moveChart keeps the edit if the Application then renders with the new version.
func (p *prover) moveChart(ctx context.Context, t *task) error {
	if p.renderErr != nil {
		return cmp.Or(p.undecided, fmt.Errorf("the edit cannot be proven until the app renders: %w", p.renderErr))
	}
	to, available := t.wanted(p.rejected)
	outdated := func(rendered *render.Result) (versions []string) {
		for _, use := range t.outdatedUses(rendered) {
			if use.Source == t.place.source {
				versions = append(versions, use.Version)
			}
		}
		return versions
	}
	move := edit.ChartMove{Name: t.chart.Name, From: outdated(p.rendered), To: to.Tag}
	if !available || len(move.From) == 0 {
		return nil
	}
	next := p.proven.fork()
	if err := next.moveChart(t.place, move); err != nil {
		return err
	}
	after, err := p.renderWith(ctx, next)
	switch {
	case err != nil:
		return fmt.Errorf("%s is left alone: the app would not render with %s: %w", t.place.describe(), to, err)
	case len(outdated(after)) > 0:
		return fmt.Errorf("%s is left alone: the app would still get %s; its version must be exact or locked, "+
			"in the source's own repository", t.place.describe(), outdated(after)[0])
	case next.equal(p.proven):
		return nil
	}
	return p.keep(next, after, []change{{task: t, from: policy.Version{Tag: move.From[0]}, to: to}})
}

func (w workspace) moveChart(at place, move edit.ChartMove) error {
	if !at.inGit {
		source := &w.sources[at.source]
		source.TargetRevision = move.Version(source.TargetRevision)
		return nil
	}
	for _, name := range at.manifests {
		var err error
		if lock := chartLocks[path.Base(name)]; lock != "" {
			err = w.moveDependency(name, path.Join(path.Dir(name), lock), move)
		} else {
			err = w.editFile(name, move.Kustomization)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w workspace) moveDependency(name, lock string, move edit.ChartMove) error {
	if err := w.editFile(name, move.Dependencies); err != nil {
		return err
	}
	dependencies, err := w.read(name)
	if err != nil {
		return err
	}
	return w.editFile(lock, func(file *yamledit.File) error { return move.Lock(file, dependencies) })
}
