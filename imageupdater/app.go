package imageupdater

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gitopsd/gitopsd/events"
	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/image/config"
	"github.com/gitopsd/gitopsd/internal/image/policy"
	"github.com/gitopsd/gitopsd/internal/image/release"
	"github.com/gitopsd/gitopsd/internal/image/selection"
	"github.com/gitopsd/gitopsd/internal/kube"
	"github.com/gitopsd/gitopsd/internal/platform/redact"
)

// The conditions that this stage keeps on an Application.
const (
	conditionConfigError   = "ImageConfigError"
	conditionConfigWarning = "ImageConfigWarning"
	conditionHeld          = "ImageUpdatesHeld"
	conditionScanError     = "ImageScanError"
	conditionChoiceWarning = "ImageChoiceWarning"
	conditionUnsigned      = "ImageSignatureWarning"
	conditionPromotion     = "ImageWaitingForPromotion"
)

func isOurs(conditionType string) bool {
	fromConfig := []string{conditionConfigError, conditionConfigWarning, conditionHeld}
	return fromScan(conditionType) || slices.Contains(fromConfig, conditionType)
}

func fromScan(conditionType string) bool {
	types := []string{conditionScanError, conditionChoiceWarning, conditionUnsigned, conditionPromotion, api.PromotionReady}
	return slices.Contains(types, conditionType)
}

// trackedApp is the outcome of one evaluation. It is replaced, never changed.
type trackedApp struct {
	config *config.Config
	// selected is nil, like all that follows, if another replica owns the Application.
	selected   *selection.App
	scans      []string
	conditions []api.Condition
	verdicts   []string
	// outcomes holds the last verdict on each image by its label, without the label.
	outcomes map[string]string
	// scanning is set while some image awaits its first scan.
	scanning bool
	// upgrades holds, by label, what each image's own rules would take if the Application were not promoted.
	// An image that is held has no entry.
	upgrades map[string][]policy.Version
	// promoting is the release that is to be written, or nil.
	promoting *release.Candidate
}

func (t *trackedApp) condition(conditionType, message string) {
	t.conditions = append(t.conditions, api.Condition{Type: conditionType, Message: redact.Text(message)})
}

// verdict explains one image's outcome, and with a type also shows it as a condition.
func (t *trackedApp) verdict(image *config.Image, conditionType, format string, args ...any) {
	message := redact.Text(image.Label() + ": " + fmt.Sprintf(format, args...))
	if t.outcomes == nil {
		t.outcomes = map[string]string{}
	}
	t.outcomes[image.Label()] = redact.Text(fmt.Sprintf(format, args...))
	t.verdicts = append(t.verdicts, message)
	if conditionType != "" {
		t.condition(conditionType, message)
	}
}

// ownsApp reports whether this replica follows an Application's images.
func (u *Updater) ownsApp(key string) bool {
	if app := u.store.Apps.Get(key); app != nil && !app.Switched() && u.shadow() {
		return false
	}
	return u.owns(u.groups.key(key))
}

// syncApp evaluates an Application and those that are promoted from it, and writes its conditions.
func (u *Updater) syncApp(ctx context.Context, key string) error {
	u.releaseQueue.Add(key)
	u.mu.Lock()
	u.evaluate("", append(u.promotedFrom(key), key)...)
	tracked := cmp.Or(u.apps[key], &trackedApp{})
	// Ownership may have come since the evaluation, which then found nothing to write.
	owned := u.ownsApp(key) && (tracked.config == nil || tracked.selected != nil)
	u.mu.Unlock()

	// What an earlier process found stands until this one has asked the registry itself.
	replaced := func(conditionType string) bool {
		return isOurs(conditionType) && (!tracked.scanning || !fromScan(conditionType))
	}
	app := u.store.Apps.Get(key)
	if app == nil || !owned {
		return nil
	}
	status := app.Status
	status.SetConditions(replaced, tracked.conditions, metav1.Now())
	if slices.Equal(status.Conditions, app.Status.Conditions) {
		return nil
	}
	_, err := u.store.Apps.Update(ctx, key, func(app *api.Application) error {
		app.Status.SetConditions(replaced, tracked.conditions, metav1.Now())
		return nil
	})
	return kube.IgnoreNotFound(err)
}

func (u *Updater) evaluateAll() {
	var keys []string
	for _, app := range u.store.Apps.List() {
		keys = append(keys, app.Key())
		if release.IsStage(app) {
			u.releaseQueue.Add(app.Key())
		}
		// They may be left over from a configuration that was removed under another owner.
		if slices.ContainsFunc(app.Status.Conditions, func(c api.Condition) bool { return isOurs(c.Type) }) {
			u.appQueue.Add(app.Key())
		}
	}
	for _, resource := range u.resources.List() {
		u.statusQueue.Add(resource.Key())
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.evaluate("", keys...)
}

// evaluate chooses afresh for these Applications from the last scans. The caller holds u.mu.
func (u *Updater) evaluate(cause string, keys ...string) {
	resources := u.listResources()
	apps := make([]*api.Application, len(keys))
	configs := make([]*config.Config, len(keys))
	regroup := false
	for i, key := range keys {
		apps[i] = u.store.Apps.Get(key)
		if apps[i] != nil && apps[i].DeletionTimestamp == nil {
			configs[i] = config.Resolve(apps[i], resources)
		}
		regroup = u.groups.set(key, writesTo(apps[i], configs[i])) || regroup
	}
	if regroup {
		for _, moved := range u.groups.regroup() {
			u.appQueue.Add(moved)
		}
	}
	for i, key := range keys {
		u.replace(cause, key, apps[i], configs[i])
	}
}

// replace gives one Application a new trackedApp, or none if config is nil.
func (u *Updater) replace(cause, key string, app *api.Application, cfg *config.Config) {
	before, after := cmp.Or(u.apps[key], &trackedApp{}), &trackedApp{config: cfg}
	for _, scanKey := range before.scans {
		delete(u.scans[scanKey].followers, key)
	}
	u.noteSources(key, app, cfg)
	u.apps[key] = after
	if cfg == nil {
		delete(u.apps, key)
	} else if u.ownsApp(key) {
		u.track(app, after)
		u.announce(cause, before.selected, after.selected)
	}
	for _, scanKey := range before.scans {
		s := cmp.Or(u.scans[scanKey], &scan{})
		s.stopUnwanted()
		if len(s.followers) == 0 {
			delete(u.scans, scanKey)
		}
	}
	if after.promoting == nil {
		delete(u.cleared, key)
	}
	if before.scanning != after.scanning || !slices.Equal(before.conditions, after.conditions) {
		u.appQueue.Add(key)
	}
	for _, tracked := range []*trackedApp{before, after} {
		for _, resource := range cmp.Or(tracked.config, &config.Config{}).Resources {
			u.statusQueue.Add(resource)
		}
	}
}

// announce publishes image.selected for each image or promoted chart whose choice, or the place for it, is new.
func (u *Updater) announce(cause string, before, after *selection.App) {
	var known []string
	if before != nil {
		after.Cause = before.Cause
		for _, image := range before.Images {
			known = append(known, describe(image))
		}
	}
	for _, image := range after.Images {
		if len(image.Upgrades) > 0 && !slices.Contains(known, describe(image)) {
			after.Cause = u.bus.Publish(&events.ImageSelected{
				Meta: events.Meta{Cause: cause}, App: after.Key, Image: image.Name,
				OldTag: policy.VersionOf(image.Running).String(), NewTag: image.Upgrades[0].String(),
			})
		}
	}
	for name, version := range after.Charts {
		if before == nil || before.Charts[name] != version {
			after.Cause = u.bus.Publish(&events.ImageSelected{
				Meta: events.Meta{Cause: cause}, App: after.Key, Image: name, NewTag: version,
			})
		}
	}
}

func describe(image *selection.Image) string {
	if len(image.Upgrades) == 0 {
		return ""
	}
	return fmt.Sprint(image.Alias, image.Name, image.Upgrades[0], len(image.Upgrades), image.Helm, image.Plugin,
		image.KustomizeName, image.WriteBack)
}
