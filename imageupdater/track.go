package imageupdater

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/imageref"
	"github.com/gitopsd/gitopsd/internal/app/project"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
	"github.com/gitopsd/gitopsd/internal/image/config"
	"github.com/gitopsd/gitopsd/internal/image/policy"
	"github.com/gitopsd/gitopsd/internal/image/selection"
)

func (u *Updater) track(app *api.Application, t *trackedApp) {
	for _, message := range t.config.Errors {
		t.condition(conditionConfigError, message)
	}
	for _, message := range slices.Concat(t.config.Warnings, u.settings().Warnings) {
		t.condition(conditionConfigWarning, message)
	}
	t.upgrades = map[string][]policy.Version{}
	u.trustPullSecrets(app, t.config)
	t.selected = &selection.App{Key: app.Key(), Guards: t.config.Guards}
	for _, image := range t.config.Images {
		selected := &selection.Image{Image: image}
		selected.Shared = slices.ContainsFunc(t.config.Images, func(other *config.Image) bool {
			return other != image && other.Is(image.Name)
		})
		t.selected.Images = append(t.selected.Images, selected)
		if s, f := u.follow(app, t, selected); s != nil {
			u.choose(t, selected, s, f)
		}
	}
	if t.config.PromoteFrom != "" {
		u.promote(app, t)
	}
}

// trustPullSecrets lets an administrator's pull secrets go to any host.
func (u *Updater) trustPullSecrets(app *api.Application, cfg *config.Config) {
	for _, image := range cfg.Images {
		if pull := &image.PullSecret; pull.Reference != "" && !pull.AnyHost {
			pull.AnyHost = u.administers(app)
		}
	}
}

// administers reports whether the Application's authors can read the control namespace's Secrets anyway.
func (u *Updater) administers(app *api.Application) bool {
	rules, err := resolve.EffectiveProject(u.store, app.Spec.ProjectName())
	return err == nil && project.Administers(rules, u.store.Namespace)
}

// follow joins the scan that the image depends on, or returns nil after saying why it needs none.
func (u *Updater) follow(app *api.Application, t *trackedApp, selected *selection.Image) (*scan, follower) {
	image := selected.Image
	f := newFollower(image, selection.Running(app, image))
	repo, err := u.registry.Open(imageref.Ref{Name: image.Name}, image.PullSecret)
	hold := config.Hold(app)
	reason := u.heldReason(app, image)
	if reason != "" || hold != "" || image.Policy.Paused() {
		selected.Scan.State = selection.Paused
	}
	switch {
	case reason != "":
		t.verdict(image, conditionHeld, "%s", reason)
	case err != nil:
		t.verdict(image, conditionConfigError, "%v", err)
	case hold != "":
		t.verdict(image, "", "not updated while the app has %s", hold)
	case image.Policy.Paused():
		t.verdict(image, "", "not updated while ignore-tags has *")
	case len(f.running) == 0 && !image.Force:
		// A resource may list more images than each of its apps runs.
		conditionType := ""
		if image.Resource == "" && app.Status.Sync.Status == api.Synced {
			conditionType = conditionChoiceWarning
		}
		t.verdict(image, conditionType, "no workload of the app runs %s; correct the name, or set force-update", image.Name)
	default:
		key := repo.Key()
		if u.scans[key] == nil {
			u.scans[key] = newScan()
		}
		s := u.scans[key]
		s.followers[app.Key()] = append(s.followers[app.Key()], f)
		t.scans = append(t.scans, key)
		u.ask(key, s, f)
		return s, f
	}
	return nil, f
}

func (u *Updater) choose(t *trackedApp, image *selection.Image, s *scan, f follower) {
	v := s.view(f)
	image.Scan.Time = s.listed
	if v == nil && s.err == nil {
		t.scanning = true
		t.selected.Incomplete = true
		image.Scan.State = selection.Scanning
		t.verdict(f.image, "", "the registry has not answered yet")
		return
	}
	if err := cmp.Or(s.err, cmp.Or(v, &view{}).err); err != nil {
		t.selected.Incomplete = true
		image.Scan.State = selection.ScanFailed
		t.verdict(f.image, conditionScanError, "%v", err)
		return
	}
	var chosen choice
	for i, ref := range f.references() {
		if c := v.choose(image.Policy, policy.VersionOf(ref)); i == 0 || len(c.upgrades) > len(chosen.upgrades) {
			chosen, image.Running = c, ref
		}
	}
	image.Upgrades, image.Builds = chosen.upgrades, v.builds
	// The name that kustomize.image-name replaces must go even if its tag is the best.
	renames := image.Running.Tag != "" && !image.Is(image.Running.Name)
	if renames && len(image.Upgrades) == 0 && chosen.best.Tag == image.Running.Tag {
		image.Upgrades = []policy.Version{chosen.best}
	}
	image.Scan = selection.Scan{State: selection.Withheld, Time: s.listed, Tags: v.tags, Unsigned: v.signatures}
	if t.awaitsRelease(image) || !t.keepSigned(image, v) {
		return
	}
	t.explainChoice(image, chosen)
}

// explainChoice gives the verdict on an image that no guard holds.
func (t *trackedApp) explainChoice(image *selection.Image, chosen choice) {
	state, conditionType := selection.UpToDate, ""
	var verdict string
	switch current := policy.VersionOf(image.Running); {
	case len(image.Upgrades) > 0:
		state = selection.Upgrade
		verdict = image.Upgrades[0].String() + " was chosen"
	case chosen.problem != "":
		state, conditionType = selection.Undecided, conditionChoiceWarning
		verdict = chosen.problem
	case chosen.withheld.Tag != "":
		state = selection.Withheld
		verdict = chosen.withheld.Tag + " is passed over: " + chosen.withheld.Reason
	case chosen.best.Tag == current.Tag:
		verdict = current.String() + " is the best tag"
	default:
		verdict = fmt.Sprintf("the best tag, %s, is not newer than the running %s", chosen.best, current)
	}
	image.Scan.State = state
	t.verdict(image.Image, conditionType, "%s", verdict)
}
