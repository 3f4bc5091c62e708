// Package notify tells people and systems what happens to Applications, by the
// triggers, templates and subscriptions of Argo CD's notifications.
package notify

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/settings"
	"github.com/gitopsd/gitopsd/internal/kube"
	"github.com/gitopsd/gitopsd/internal/kube/eventrecorder"
	"github.com/gitopsd/gitopsd/internal/kube/store"
	"github.com/gitopsd/gitopsd/internal/platform/cache"
	"github.com/gitopsd/gitopsd/internal/platform/queue"
	"github.com/gitopsd/gitopsd/internal/source/git"
)

// eventLifetime is how long Kubernetes keeps an Event by default.
const eventLifetime = time.Hour

// Config is what a Notifier works with.
type Config struct {
	Store    *store.Store
	Git      *git.Store
	Recorder *eventrecorder.Recorder
	// Owns, if set, picks the Applications that this replica notifies for. It must not block.
	// Call Rebalance when its answers change.
	Owns func(*api.Application) bool
}

// Notifier judges each version of an Application that has subscriptions, and delivers what is due.
type Notifier struct {
	Config
	// judging, looking and sending are separate, so a receiver holds up nothing but its own notices.
	judging *queue.Queue[subject]
	looking *queue.Queue[string]
	sending *queue.Queue[route]
	// reported holds the problems that have had their Event.
	reported *lru.Cache[problem, time.Time]

	mu sync.Mutex
	// latest is the newest version that was heard of. The store may be ahead of it.
	latest map[string]*api.Application
	// trackers is nil except during Run.
	trackers map[subject]*tracker
	// slots holds a semaphore for each destination.
	slots *lru.Cache[destination, chan struct{}]
}

// New returns a Notifier that does nothing until Run.
func New(config Config) *Notifier {
	setUpEngine(config.Store.Settings.Current)
	n := &Notifier{Config: config, latest: map[string]*api.Application{}}
	n.reported = cache.New[problem, time.Time](4096)
	n.slots = cache.New[destination, chan struct{}](1024)
	return n
}

// Look has the Application with this namespace/name judged again. It never blocks.
func (n *Notifier) Look(key string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if app := n.latest[key]; app != nil {
		n.note(sighting{app: app})
	}
}

// Rebalance has every Application that is now this replica's judged again.
func (n *Notifier) Rebalance() { n.lookAt(func(*api.Application) bool { return true }) }

// Run works until the context ends, and may be called again once it has returned.
// Each time it starts from the annotations, since another replica may have worked in between.
func (n *Notifier) Run(ctx context.Context) {
	configOf(n.Store.Settings.Current()).logProblems()
	n.mu.Lock()
	n.trackers = map[subject]*tracker{}
	n.judging = queue.New("notification-triggers", n.judge)
	n.sending = queue.New("notifications", n.send)
	n.looking = queue.New("notification-timers", func(_ context.Context, key string) error {
		n.Look(key)
		return nil
	})
	n.mu.Unlock()
	n.Rebalance()

	var queues sync.WaitGroup
	queues.Go(func() { n.judging.Run(ctx) })
	queues.Go(func() { n.looking.Run(ctx) })
	n.sending.Run(ctx)
	queues.Wait()

	n.mu.Lock()
	defer n.mu.Unlock()
	n.trackers = nil
}

func (n *Notifier) owns(app *api.Application) bool { return n.Owns == nil || n.Owns(app) }

// ApplicationChanged has the new version judged, or the deletion. It never blocks.
func (n *Notifier) ApplicationChanged(before, after *api.Application) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if before != nil && (after == nil || after.UID != before.UID) {
		delete(n.latest, before.Key())
		// Without a finalizer an Application is never seen with the timestamp that on-deleted asks for.
		if before.DeletionTimestamp == nil {
			gone := *before
			gone.DeletionTimestamp = new(metav1.Now())
			n.note(sighting{app: &gone})
		}
		before = nil
	}
	if after != nil {
		n.latest[after.Key()] = after
		n.note(sight(before, after, time.Now()))
	}
}

// SettingsChanged has every Application judged again if the notification settings have changed.
func (n *Notifier) SettingsChanged(before, after *settings.Snapshot) {
	if maps.Equal(before.ConfigMaps[configMap], after.ConfigMaps[configMap]) &&
		maps.Equal(before.Secrets[secret].Data, after.Secrets[secret].Data) {
		return
	}
	configOf(after).logProblems()
	n.Rebalance()
}

// ProjectChanged has a project's Applications judged again if its subscriptions may have changed.
func (n *Notifier) ProjectChanged(before, after *api.AppProject) {
	if after != nil && (before == nil || !maps.Equal(before.Annotations, after.Annotations)) {
		n.lookAt(func(app *api.Application) bool { return app.Spec.ProjectName() == after.Name })
	}
}

func (n *Notifier) lookAt(chosen func(*api.Application) bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, app := range n.latest {
		if chosen(app) {
			n.note(sighting{app: app})
		}
	}
}

func (n *Notifier) projectOf(app *api.Application) *api.AppProject {
	return n.Store.Projects.Get(n.Store.Namespace + "/" + app.Spec.ProjectName())
}

type problem struct {
	subject
	text string
}

// report makes a problem known once, as an Event of the Application and in the log.
func (n *Notifier) report(app *api.Application, err error) {
	key := problem{subjectOf(app), fmt.Sprintf("%.500s", configOf(n.Store.Settings.Current()).redact(err))}
	if when, known := n.reported.Get(key); known && time.Since(when) < eventLifetime {
		return
	}
	n.reported.Add(key, time.Now())
	slog.Warn("a notification failed", "app", app.Key(), "error", key.text)
	n.Recorder.Warning(kube.Applications, app, "NotificationFailed", key.text)
}
