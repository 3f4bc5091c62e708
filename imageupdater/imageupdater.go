// Package imageupdater is the stage that scans registries and chooses the
// version of each image that an Application follows. It writes none: it
// publishes image.selected, and holds the choice for package writeback to read.
package imageupdater

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/gitopsd/gitopsd/events"
	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/imageref"
	"github.com/gitopsd/gitopsd/internal/api/imageupdater"
	"github.com/gitopsd/gitopsd/internal/api/settings"
	"github.com/gitopsd/gitopsd/internal/image/config"
	"github.com/gitopsd/gitopsd/internal/image/registry"
	"github.com/gitopsd/gitopsd/internal/image/selection"
	"github.com/gitopsd/gitopsd/internal/kube"
	"github.com/gitopsd/gitopsd/internal/kube/store"
	"github.com/gitopsd/gitopsd/internal/platform/cache"
	"github.com/gitopsd/gitopsd/internal/platform/queue"
	"github.com/gitopsd/gitopsd/internal/source/render"
)

// viaPoll marks the image.pushed events that this stage publishes itself.
const viaPoll = "poll"

// Config is what an Updater stands on.
type Config struct {
	Store *store.Store
	Bus   *events.Bus
	// Render tells which versions of charts a stage has deployed.
	Render func(context.Context, *api.Application) (*render.Result, error)
	// Owns reports whether this replica is the one to work on a key: the normal
	// form of a Git URL, or an object's namespace/name. It must not block. Nil owns all.
	Owns func(key string) bool
	// Shadow, if set, reports whether Argo CD runs, and leaves only the switched Applications to gitopsd.
	Shadow func() bool
}

// Updater is the stage. It is safe for concurrent use.
type Updater struct {
	store    *store.Store
	bus      *events.Bus
	owns     func(key string) bool
	shadow   func() bool
	registry *registry.Client
	render   func(context.Context, *api.Application) (*render.Result, error)
	// upgrading says that an earlier release has already followed the annotations here.
	upgrading bool
	// signed holds the digests that a key is known to have signed.
	signed    *lru.Cache[signature, struct{}]
	resources *store.Collection[imageupdater.ImageUpdater]

	appQueue, scanQueue, statusQueue *queue.Queue[string]
	viewQueue                        *queue.Queue[viewID]
	// releaseQueue holds the stages whose releases are to be judged, and clearanceQueue those that are to take one.
	releaseQueue, clearanceQueue *queue.Queue[string]
	// verifying holds a *verification for each stage that has needed one.
	verifying sync.Map
	// rulesChanged asks for all Applications to be evaluated again.
	rulesChanged chan struct{}
	ready        chan struct{}

	// mu is held across all the choices that one scan causes, so that a reader sees them together.
	mu sync.Mutex
	// apps also holds the Applications of other replicas, with their configuration alone.
	apps   map[string]*trackedApp
	groups groups
	scans  map[string]*scan
	// promoted holds, for each Application with promote-from, the names of its sources.
	promoted map[string][]string
	// cleared holds, by Application, what the registries said of the release that it is to take.
	cleared map[string]clearance
	// written holds, by ImageUpdater and alias, the last update until its status has it.
	written map[string]map[string]imageupdater.RecentUpdate
}

// New returns a stage that does nothing until Run. Call it before any stage runs.
func New(config Config) *Updater {
	s := config.Store
	u := &Updater{
		store: s, bus: config.Bus, owns: config.Owns, render: config.Render, shadow: config.Shadow, upgrading: upgrading(s),
		resources:    store.NewCollection[imageupdater.ImageUpdater](s.Client, kube.ImageUpdaters, s.AppWatch()),
		rulesChanged: make(chan struct{}, 1), ready: make(chan struct{}),
		apps: map[string]*trackedApp{}, scans: map[string]*scan{}, promoted: map[string][]string{},
		cleared: map[string]clearance{},
		written: map[string]map[string]imageupdater.RecentUpdate{},
	}
	if u.owns == nil {
		u.owns = func(string) bool { return true }
	}
	if u.shadow == nil {
		u.shadow = func() bool { return false }
	}
	u.registry = registry.New(registry.Options{Settings: s.Settings.Current, Namespace: s.Namespace, Secrets: u.secret})
	u.signed = cache.New[signature, struct{}](cachedSignatures)
	u.appQueue = queue.New("image-apps", u.syncApp)
	u.scanQueue = queue.New("image-scans", u.runScan)
	u.viewQueue = queue.New("image-builds", u.readView)
	u.statusQueue = queue.New("image-updaters", u.syncStatus)
	u.releaseQueue = queue.New("releases", u.syncReleases)
	u.clearanceQueue = queue.New("promotions", u.syncClearance)
	return u
}

// Run works until the context ends.
func (u *Updater) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	known := make(chan struct{})
	running.Go(func() { u.watchResources(ctx, sync.OnceFunc(func() { close(known) })) })
	// A resource overrides annotations, so nothing is chosen before the resources are known.
	select {
	case <-known:
	case <-ctx.Done():
		return
	}
	u.recordFirstStart(ctx)
	u.evaluateAll()
	close(u.ready)
	queues := []*queue.Queue[string]{u.appQueue, u.scanQueue, u.statusQueue, u.releaseQueue, u.clearanceQueue}
	for _, q := range queues {
		running.Go(func() { q.Run(ctx) })
	}
	running.Go(func() { u.viewQueue.Run(ctx) })
	u.poll(ctx)
}

// Resources returns the ImageUpdater resources, which Run watches.
func (u *Updater) Resources() *store.Collection[imageupdater.ImageUpdater] { return u.resources }

// ApplicationChanged queues an Application whose change may bear on a choice. It never blocks.
func (u *Updater) ApplicationChanged(before, after *api.Application) {
	if before == nil || after == nil || matters(before, after) {
		u.appQueue.Add(cmp.Or(after, before).Key())
	} else if !slices.Equal(problems(before.Status.Conditions), problems(after.Status.Conditions)) {
		u.appQueue.Add(after.Key()) // An ImageUpdater's status sums them up.
	}
}

// ResourceChanged queues an ImageUpdater whose spec has changed, and the Applications of its namespace.
func (u *Updater) ResourceChanged(before, after *imageupdater.ImageUpdater) {
	if before != nil && after != nil && before.Generation == after.Generation {
		return
	}
	resource := cmp.Or(after, before)
	u.statusQueue.Add(resource.Key())
	for _, app := range u.store.Apps.List() {
		if app.Namespace == resource.Namespace {
			u.appQueue.Add(app.Key())
		}
	}
}

// ProjectChanged looks at every Application again. It never blocks.
func (u *Updater) ProjectChanged(_, _ *api.AppProject) { u.Rebalance() }

// SettingsChanged looks at every Application again. It never blocks.
func (u *Updater) SettingsChanged(_, _ *settings.Snapshot) { u.Rebalance() }

// Rebalance looks at every Application again. Call it when Owns may have other answers. It never blocks.
func (u *Updater) Rebalance() {
	select {
	case u.rulesChanged <- struct{}{}:
	default:
	}
}

// matters drops the status writes that can change no choice and no soak time.
func matters(before, after *api.Application) bool {
	a, b := &before.Status, &after.Status
	return !api.SameUserAnnotations(before.Annotations, after.Annotations) || !maps.Equal(before.Labels, after.Labels) ||
		before.Spec.Project != after.Spec.Project || !before.DeletionTimestamp.Equal(after.DeletionTimestamp) ||
		!slices.Equal(selection.Repositories(before), selection.Repositories(after)) ||
		!slices.Equal(a.Summary.Images, b.Summary.Images) || a.Sync.Status != b.Sync.Status ||
		a.Health.Status != b.Health.Status || a.OperationState.InProgress() != b.OperationState.InProgress() ||
		releasesDiffer(before, after)
}

// poll starts all scans at the same moment, so that one release's images share a commit.
func (u *Updater) poll(ctx context.Context) {
	current := &config.Settings{}
	for last := time.Now(); ; {
		next := u.settings()
		if len(next.Obsolete) > 0 && !slices.Equal(next.Obsolete, current.Obsolete) {
			slog.Info("these keys tune Argo CD Image Updater's own process and have no effect",
				"configMap", config.ConfigMap, "keys", next.Obsolete)
		}
		var due <-chan time.Time
		current = next
		if current.Interval > 0 {
			due = time.After(time.Until(last.Add(current.Interval)))
		}
		select {
		case <-ctx.Done():
			return
		case last = <-due:
			u.startScans(func(*scan) bool { return true })
		case <-u.rulesChanged:
			u.evaluateAll()
			u.startScans((*scan).failed)
		}
		u.recordFirstStart(ctx)
	}
}

func (u *Updater) settings() *config.Settings {
	return config.SettingsOf(u.store.Settings.Current())
}

// ImagePushed scans the event's repository now, if some Application follows it.
func (u *Updater) ImagePushed(event *events.ImagePushed) {
	if event.Via == viaPoll {
		return
	}
	u.registry.Forget(event.Image, event.Tag)
	pushed := imageref.Ref{Name: event.Image}.Repository()
	u.startScans(func(s *scan) bool {
		if !s.knownAs(pushed) {
			return false
		}
		s.cause, s.expected = event.ID, event.Tag
		return true
	})
}

// Followers returns the namespace/name of each Application that takes updates of the image, sorted.
// Of another replica's Applications it knows only the configuration, and so counts all that name the image.
func (u *Updater) Followers(image string) []string {
	repository := imageref.Ref{Name: image}.Repository()
	u.mu.Lock()
	defer u.mu.Unlock()
	var apps []string
	for _, s := range u.scans {
		if s.knownAs(repository) {
			apps = slices.AppendSeq(apps, maps.Keys(s.followers))
		}
	}
	isIt := func(image *config.Image) bool { return image.Is(repository) }
	for key, tracked := range u.apps {
		if tracked.selected == nil && slices.ContainsFunc(tracked.config.Images, isIt) {
			apps = append(apps, key)
		}
	}
	slices.Sort(apps)
	return slices.Compact(apps)
}

func (u *Updater) startScans(wanted func(*scan) bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for key, s := range u.scans {
		if wanted(s) {
			u.scanQueue.Add(key)
		}
	}
}

// Outcome is Explain for the one image with this label.
func (u *Updater) Outcome(app, label string) string {
	u.mu.Lock()
	defer u.mu.Unlock()
	if tracked := u.apps[app]; tracked != nil {
		return tracked.outcomes[label]
	}
	return ""
}

// Explain says, in a line for each image that the Application follows, what was
// chosen or why nothing was. Only the replica that owns the Application knows.
func (u *Updater) Explain(app string) []string {
	u.mu.Lock()
	defer u.mu.Unlock()
	if tracked := u.apps[app]; tracked != nil {
		return tracked.verdicts
	}
	return nil
}

func (u *Updater) secret(ctx context.Context, namespace, name string) (registry.Secret, error) {
	secret, kind, err := u.store.Secret(ctx, namespace, name)
	return registry.Secret{Type: kind, Labels: secret.Labels, Annotations: secret.Annotations, Data: secret.Data}, err
}
