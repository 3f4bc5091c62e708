package imageupdater

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/imageref"
	"github.com/gitopsd/gitopsd/internal/api/record"
	"github.com/gitopsd/gitopsd/internal/image/config"
	"github.com/gitopsd/gitopsd/internal/image/registry"
	"github.com/gitopsd/gitopsd/internal/image/release"
	"github.com/gitopsd/gitopsd/internal/kube"
	"github.com/gitopsd/gitopsd/internal/platform/humanize"
	"github.com/gitopsd/gitopsd/internal/platform/redact"
)

const longestError = 300

// verification is what is remembered of a stage between two runs. Only the run for the stage's key uses it.
type verification struct {
	// retryAt spaces the questions to a server that fails, since each new error is a change of the Application.
	retryAt time.Time
	check   check
}

// syncReleases keeps the releases in the record of a stage. A stage is an Application
// that is promoted, that another is promoted from, or that has a check.
func (u *Updater) syncReleases(ctx context.Context, key string) error {
	u.mu.Lock()
	owned := u.ownsApp(key)
	u.mu.Unlock()
	app := u.store.Apps.Get(key)
	next := u.nextStages(key)
	if app == nil || app.DeletionTimestamp != nil || !owned || len(next) == 0 && !release.IsStage(app) {
		u.verifying.Delete(key)
		return nil
	}
	remembered, _ := u.verifying.LoadOrStore(key, &verification{})
	v := remembered.(*verification)
	if pause := time.Until(v.retryAt); pause > 0 {
		u.releaseQueue.AddAfter(key, pause)
		return nil
	}
	stage := u.Stage(app)
	releases, failure := u.observe(ctx, stage, next, &v.check)
	if failure != nil {
		v.retryAt = time.Now().Add(firstRetry)
		u.releaseQueue.AddAfter(key, firstRetry)
	}
	approved := slices.ContainsFunc(stage.Candidates(), func(c release.Candidate) bool { return c.ApprovedBy != "" })
	_, err := u.store.Apps.Update(ctx, key, func(stored *api.Application) error {
		r := record.Of(stored)
		spent := r.Approval != nil && !approved
		// A change that matters has queued the Application again.
		if matters(app, stored) || !spent && api.SameJSON(r.Releases, releases) {
			return nil
		}
		r.Releases = releases
		if spent {
			r.Approval = nil
		}
		r.Store(stored)
		return nil
	})
	return kube.IgnoreNotFound(err)
}

// observe returns the stage's releases as they are now. Its error is also noted in the current release.
func (u *Updater) observe(
	ctx context.Context, stage release.Stage, next []release.Stage, progress *check,
) ([]record.Release, error) {
	app := stage.App
	stored := record.Of(app).Releases
	// The status of an Application that is not compared says nothing about what runs.
	if app.Status.Sync.Status == "" || app.Skipped() {
		return stored, nil
	}
	// A stage whose tags are set by other means still verifies the images that later stages follow.
	followed := slices.Clone(stage.Config.Images)
	charts, _ := config.Charts(app) // Write-back reports the error.
	var soaks []time.Duration
	for _, later := range next {
		laterCharts, _ := config.Charts(later.App)
		followed = append(followed, later.Config.Images...)
		charts = append(charts, laterCharts...)
		soaks = append(soaks, later.Config.Soak)
	}
	query, checked := app.Annotations[config.AnnotationFailWhen]
	if checked && stage.Config.RevertAfter > 0 {
		soaks = append(soaks, stage.Config.RevertAfter)
	}
	if len(soaks) == 0 {
		soaks = []time.Duration{0}
	}
	versions, err := u.runningCharts(ctx, app, charts)
	running := record.Release{Images: release.Images(app, followed), Charts: versions}
	if err != nil || len(running.Images)+len(running.Charts) == 0 {
		return stored, err
	}
	err = u.identify(ctx, &running, followed, stored)
	releases := release.Track(app, running, soaks, time.Now())
	current := &releases[0]
	var wake time.Time
	switch {
	case current.SoakingSince.IsZero():
	case checked:
		snapshot := u.store.Settings.Current()
		ask := func(at time.Time) (bool, error) { return hasResult(ctx, snapshot, query, at) }
		wake, err = progress.advance(app, current, soaks, ask)
	default:
		wake = release.Soak(current, soaks, time.Now())
	}
	if err != nil {
		current.Unanswered = humanize.Clip(redact.Text(err.Error()), longestError)
	} else if !wake.IsZero() {
		u.releaseQueue.AddAfter(app.Key(), time.Until(wake))
	}
	return releases, err
}

// identify gives a release its digests and its ID. The registries are asked once, when a reference is first seen.
func (u *Updater) identify(
	ctx context.Context, r *record.Release, followed []*config.Image, stored []record.Release,
) error {
	var previous record.Release
	if len(stored) > 0 {
		previous = stored[0]
	}
	for i := range r.Images {
		image := &r.Images[i]
		ref := imageref.Split(image.Reference)
		// A workload that has not changed still runs the build that it pulled, wherever the tag points now.
		known := slices.IndexFunc(previous.Images, func(old record.Image) bool { return old.Reference == image.Reference })
		if known >= 0 && previous.ID != "" {
			*image = previous.Images[known]
			continue
		}
		if ref.Digest != "" {
			continue
		}
		follower := followed[slices.IndexFunc(followed, func(f *config.Image) bool { return f.Is(ref.Name) })]
		digest, err := u.digest(ctx, follower, ref.Tag)
		if err != nil {
			return err
		}
		image.Digest = digest
	}
	r.ID = release.ID(*r)
	return nil
}

// digest returns what a tag stands for now, or "" if the registry does not have the tag.
func (u *Updater) digest(ctx context.Context, image *config.Image, tag string) (string, error) {
	repo, err := u.registry.Open(imageref.Ref{Name: image.Name}, image.PullSecret)
	if err != nil || tag == "" {
		return "", err
	}
	digest, err := repo.Digest(ctx, tag, nil)
	if errors.Is(err, registry.ErrNotFound) {
		return "", nil
	}
	return digest, err
}
