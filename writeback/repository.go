package writeback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/giturl"
	"github.com/gitopsd/gitopsd/internal/image/config"
	"github.com/gitopsd/gitopsd/internal/image/selection"
)

// The first update is committed at once. What follows it within the gap shares
// the next commit, and the gap doubles for as long as updates keep coming.
// Several images in such a commit show a release under way, whose rest is worth a longer wait.
const (
	shortestGap = time.Second
	longestGap  = 4 * time.Second
	releaseGap  = 8 * time.Second

	parallelRenders = 8
)

// repository is what the last run left. It is replaced, never changed.
type repository struct {
	// outcomes holds conditions by Application.
	outcomes map[string][]api.Condition
	// proposals holds, by head branch, the pull requests that are known to be up to date.
	proposals map[string]proposal
	pushed    time.Time
	gap       time.Duration
}

// run is one pass over all that is pending for a repository.
type run struct {
	*Writer

	name       string
	began      time.Time
	settings   *config.Settings
	last, next *repository
}

func (w *Writer) syncRepository(ctx context.Context, name string) error {
	w.mu.Lock()
	last := cmp.Or(w.repositories[name], &repository{})
	w.mu.Unlock()
	if wait := last.gap - time.Since(last.pushed); wait > 0 {
		w.repoQueue.AddAfter(name, wait)
		return nil
	}
	r := &run{Writer: w, name: name, began: time.Now(), settings: w.settings(), last: last, next: &repository{
		outcomes: map[string][]api.Condition{}, proposals: map[string]proposal{}, pushed: last.pushed, gap: last.gap,
	}}
	tasks := r.gather(ctx)
	var failures []error
	for _, b := range r.branches(ctx, tasks, &failures) {
		failures = append(failures, b.write(ctx))
	}
	if ctx.Err() == nil {
		r.finish(tasks)
	}
	return errors.Join(failures...)
}

// gather returns the tasks that land in the repository.
func (r *run) gather(ctx context.Context) []*task {
	candidates := map[string]*selection.App{}
	for _, selected := range r.config.Selections.Pending() {
		candidates[selected.Key] = selected
	}
	var perApp [][]*task
	for _, app := range r.config.Store.Apps.List() {
		selected := candidates[app.Key()]
		onTrial := mayHaveTrials(app) && len(trialsOf(app)) > 0
		if (selected == nil && !onTrial && len(r.polled(app).upgrades) == 0) || config.Hold(app) != "" ||
			!slices.Contains(selection.Repositories(app), r.name) || !r.owns(app.Key()) {
			continue
		}
		if onTrial {
			selected = r.config.Selections.Selected(app.Key())
		}
		perApp = append(perApp, r.tasksOf(app, selected))
	}
	placed := make([][]*task, len(perApp))
	var group errgroup.Group
	group.SetLimit(parallelRenders)
	for i := range perApp {
		if !slices.ContainsFunc(perApp[i], func(t *task) bool { return t.image.WriteBack.Git }) {
			continue
		}
		group.Go(func() error {
			// The Application's own queue reports the tasks that have no place.
			_, placed[i] = r.locate(ctx, perApp[i])
			return nil
		})
	}
	_ = group.Wait() // Failures are in the tasks.
	return slices.DeleteFunc(slices.Concat(placed...), func(t *task) bool {
		return !t.place.inGit || giturl.Normalize(t.source().RepoURL) != r.name
	})
}

// tasksOf returns all that an Application may have to write, wherever that goes.
func (w *Writer) tasksOf(app *api.Application, selected *selection.App) []*task {
	if config.Hold(app) != "" {
		return nil
	}
	selected = cmp.Or(selected, &selection.App{Key: app.Key()})
	tasks, failed := w.chartTasks(app, selected), failedTrials(app, selected)
	for _, image := range selected.Images {
		if len(image.Upgrades) > 0 || failed[image.Label()] != nil {
			tasks = append(tasks, &task{app: app, selected: selected, image: image, failed: failed[image.Label()]})
		}
	}
	return tasks
}

func (t *task) source() api.Source { return t.app.Spec.AllSources()[t.place.source] }

// branches groups tasks that may share a commit. Those with different credentials
// never do, so that no project's change travels under another's login.
func (r *run) branches(ctx context.Context, tasks []*task, failures *[]error) []*branch {
	branches, fetched := map[string]*branch{}, map[string]error{}
	for _, t := range tasks {
		b, err := r.open(ctx, t, fetched)
		if err != nil {
			t.fail(err)
			continue
		}
		key := fmt.Sprint(b.repo, " ", b.credentials.Fingerprint(), " ", b.base)
		branches[key] = cmp.Or(branches[key], b)
		branches[key].tasks = append(branches[key].tasks, t)
	}
	*failures = slices.AppendSeq(*failures, maps.Values(fetched))
	var sorted []*branch
	for _, key := range slices.Sorted(maps.Keys(branches)) {
		sorted = append(sorted, branches[key])
	}
	return sorted
}

// open finds a task's credentials and base branch. It fetches once per run at most, and only when
// it must: a direct push to a stale tip is found out by the push itself.
func (r *run) open(ctx context.Context, t *task, fetched map[string]error) (*branch, error) {
	writeBack := t.image.WriteBack
	b := &branch{run: r, url: cmp.Or(writeBack.Repository, t.source().RepoURL)}
	var err error
	b.repo, b.credentials, err = r.connect(ctx, t, b.url)
	if err != nil {
		return nil, err
	}
	key := fmt.Sprint(b.repo, " ", b.credentials.Fingerprint())
	if _, done := fetched[key]; !done {
		if _, readable := b.repo.Known("HEAD"); !readable || t.forReview() {
			fetched[key] = b.repo.Fetch(ctx)
		}
	}
	if fetched[key] != nil {
		return nil, fetched[key]
	}
	b.base, err = b.branchOf(ctx, cmp.Or(writeBack.Base, t.source().TargetRevision))
	if err != nil {
		return nil, err
	}
	for i, source := range t.app.Spec.AllSources() {
		if !source.InGit() || giturl.Normalize(source.RepoURL) != r.name {
			continue
		}
		if source.TargetRevision == t.source().TargetRevision || b.followedBy(ctx, source) {
			t.readers = append(t.readers, i)
		}
	}
	return b, nil
}

// notePush lets the next commit wait for company.
func (r *run) notePush(changes []change) {
	r.next.pushed, r.next.gap = time.Now(), shortestGap
	// The run's own length does not count, or a slow host would keep the gap short.
	if r.began.Sub(r.last.pushed) < r.last.gap*3/2 {
		r.next.gap = min(2*r.last.gap, longestGap)
		if slices.ContainsFunc(changes, func(c change) bool { return c.image.Name != changes[0].image.Name }) {
			r.next.gap = releaseGap
		}
	}
}

func (r *run) finish(tasks []*task) {
	for _, t := range tasks {
		if len(t.outcome) > 0 {
			r.next.outcomes[t.app.Key()] = append(r.next.outcomes[t.app.Key()], t.outcome...)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.repositories[r.name] = r.next
	if len(tasks) == 0 && time.Since(r.next.pushed) > 2*releaseGap {
		delete(r.repositories, r.name)
	}
	for _, outcomes := range []map[string][]api.Condition{r.last.outcomes, r.next.outcomes} {
		for key := range outcomes {
			if !slices.Equal(r.last.outcomes[key], r.next.outcomes[key]) {
				r.appQueue.Add(key)
			}
		}
	}
}
