// Package handlers takes webhooks in, and routes each event and each change of
// an object to the stages that act on it. Route shows all that causes work.
package handlers

import (
	"context"

	"github.com/gitopsd/gitopsd/events"
	"github.com/gitopsd/gitopsd/imageupdater"
	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/settings"
	"github.com/gitopsd/gitopsd/internal/app/takeover"
	sets "github.com/gitopsd/gitopsd/internal/appset/controller"
	"github.com/gitopsd/gitopsd/internal/kube/argocd"
	"github.com/gitopsd/gitopsd/internal/kube/replica"
	"github.com/gitopsd/gitopsd/internal/kube/store"
	"github.com/gitopsd/gitopsd/internal/observe/notify"
	"github.com/gitopsd/gitopsd/internal/observe/tracing"
	"github.com/gitopsd/gitopsd/internal/server/review"
	"github.com/gitopsd/gitopsd/internal/server/service"
	"github.com/gitopsd/gitopsd/internal/source/git"
	"github.com/gitopsd/gitopsd/reconcile"
	"github.com/gitopsd/gitopsd/writeback"
)

// Stages are the parts that events and changes set to work.
type Stages struct {
	Git       *git.Store
	Apps      *reconcile.Controller
	Sets      *sets.Controller
	Images    *imageupdater.Updater
	WriteBack *writeback.Writer
	Notifier  *notify.Notifier
	Reviewer  *review.Reviewer
	Traces    *tracing.Follower
	Shadow    *takeover.Shadow
	API       *service.Service
}

// Writer is a stage that writes, and so acts only on this replica's share of the work.
type Writer interface {
	// Run works until the context ends.
	Run(context.Context)
	// Rebalance has the stage look at all its objects again. It does not block.
	Rebalance()
}

// Writers returns the stages that write.
func (s Stages) Writers() []Writer {
	return []Writer{s.Apps, s.Sets, s.Images, s.WriteBack, s.Notifier, s.Reviewer}
}

// Route connects the stages to all that causes work. Call it before the bus and the replica run.
// Every handler only puts a key on its stage's queue, and the stage then reads the state afresh.
//
// Two more causes belong to the stages themselves, because they begin and end with single Applications.
//
// Watches of the destination clusters (package cluster) queue an Application when one of its live
// objects changes, and when its cluster becomes reachable or serves other kinds.
//
// Timers make up for lost events, and end waits:
//
//	Git        polls each repository in use, and publishes git.pushed
//	Apps       wakes for a retry, a sync window, a timeout, and the poll of a chart repository
//	Sets       runs the generators that ask other services again, each at its own interval
//	Images     polls the registries and publishes image.pushed, and wakes at the end of a soak
//	WriteBack  looks again at the updates that wait, and at images on trial
//	Notifier   wakes for triggers that read the clock
//	Reviewer   rests before it brings a review up to date with its base
//	Shadow     compares each of Argo CD's Applications again every few minutes
//
// Besides, every queue retries a failed run after a growing pause.
func Route(bus *events.Bus, objects *store.Store, argoCD *argocd.Detector, self *replica.Replica, stages Stages) {
	routeEvents(bus, stages)
	routeChanges(objects, stages)
	recordEvents(bus, stages)

	// While Argo CD runs, the replica works only on the switched Applications, and the shadow looks at the others.
	argoCD.OnChange(self.Wake)
	argoCD.OnChange(stages.Shadow.LookAtAll)
	objects.Apps.OnChange(func(before, after *api.Application) {
		if after != nil && after.Switched() && (before == nil || !before.Switched()) {
			self.Wake()
		}
	})
	// Work that comes from another replica may have been done at commits that this one has not fetched.
	self.OnTerm(stages.Git.Distrust, func() {
		for _, writer := range stages.Writers() {
			writer.Rebalance()
		}
	})
}

// routeEvents is the first channel: news of Git and registries, which travels on the bus.
//
//	Git webhook, poll, write-back → git.pushed → fetch → revision.changed → reconcile, generate, review, show
//	pull request webhook → git.pushed → generate, review
//	reconcile → app.compared, sync.started, sync.finished, health.changed → notify
//	registry webhook, poll → image.pushed → scan → image.selected → commit → git.pushed
func routeEvents(bus *events.Bus, stages Stages) {
	events.Subscribe(bus, "fetch", func(push *events.GitPushed) {
		stages.Git.Hint(push.Repository, commits(push), push.Verified, push.ID)
	})
	events.Subscribe(bus, "generate", stages.Sets.GitPushed)
	events.Subscribe(bus, "review", stages.Reviewer.GitPushed)

	events.Subscribe(bus, "reconcile", stages.Apps.RevisionChanged)
	events.Subscribe(bus, "generate", stages.Sets.RevisionChanged)
	events.Subscribe(bus, "write-back", stages.WriteBack.RevisionChanged)
	events.Subscribe(bus, "review", stages.Reviewer.RevisionChanged)
	events.Subscribe(bus, "show", stages.API.RevisionChanged)

	events.Subscribe(bus, "scan", stages.Images.ImagePushed)
	events.Subscribe(bus, "write-back", stages.WriteBack.ImageSelected)

	events.Subscribe(bus, "notify", func(e *events.SyncFinished) { stages.Notifier.Look(e.App) })
	events.Subscribe(bus, "notify", func(e *events.HealthChanged) { stages.Notifier.Look(e.App) })
}

// routeChanges is the second channel: the watches of the objects that configure gitopsd.
// The API, the UI, kubectl and the sets all ask for work in this way, by writing an object.
func routeChanges(objects *store.Store, stages Stages) {
	objects.Apps.OnChange(stages.Apps.ApplicationChanged)
	objects.Apps.OnChange(stages.Sets.ApplicationChanged)
	objects.Apps.OnChange(stages.Images.ApplicationChanged)
	objects.Apps.OnChange(stages.WriteBack.ApplicationChanged)
	objects.Apps.OnChange(stages.Notifier.ApplicationChanged)
	objects.Apps.OnChange(stages.Shadow.ApplicationChanged)

	objects.Sets.OnChange(stages.Sets.SetChanged)
	stages.Images.Resources().OnChange(stages.Images.ResourceChanged)

	objects.Projects.OnChange(stages.Apps.ProjectChanged)
	objects.Projects.OnChange(stages.Sets.ProjectChanged)
	objects.Projects.OnChange(stages.Images.ProjectChanged)
	objects.Projects.OnChange(stages.Notifier.ProjectChanged)
	objects.Projects.OnChange(stages.Reviewer.ProjectChanged)
	objects.Projects.OnChange(func(_, _ *api.AppProject) { stages.Shadow.LookAtAll() })

	objects.Settings.OnChange(stages.Git.SettingsChanged)
	objects.Settings.OnChange(stages.Apps.SettingsChanged)
	objects.Settings.OnChange(stages.Sets.SettingsChanged)
	objects.Settings.OnChange(stages.Images.SettingsChanged)
	objects.Settings.OnChange(stages.WriteBack.SettingsChanged)
	objects.Settings.OnChange(stages.Notifier.SettingsChanged)
	objects.Settings.OnChange(stages.Reviewer.SettingsChanged)
	objects.Settings.OnChange(func(_, _ *settings.Snapshot) { stages.Shadow.LookAtAll() })
}

// recordEvents feeds the timelines and the traces, which tell what caused what.
func recordEvents(bus *events.Bus, stages Stages) {
	journal := stages.Apps.Journal()
	events.Subscribe(bus, "timeline", journal.GitPushed)
	events.Subscribe(bus, "timeline", journal.ImagePushed)
	events.Subscribe(bus, "timeline", journal.ImageSelected)

	trace := stages.Traces.Hear
	events.Subscribe(bus, "trace", func(e *events.GitPushed) { trace(e, e.Meta, "") })
	events.Subscribe(bus, "trace", func(e *events.RevisionChanged) { trace(e, e.Meta, "") })
	events.Subscribe(bus, "trace", func(e *events.ImagePushed) { trace(e, e.Meta, "") })
	events.Subscribe(bus, "trace", func(e *events.ImageSelected) { trace(e, e.Meta, e.App) })
	events.Subscribe(bus, "trace", func(e *events.AppCompared) { trace(e, e.Meta, e.App) })
	events.Subscribe(bus, "trace", func(e *events.SyncStarted) { trace(e, e.Meta, e.App) })
	events.Subscribe(bus, "trace", func(e *events.SyncFinished) { trace(e, e.Meta, e.App) })
	events.Subscribe(bus, "trace", func(e *events.HealthChanged) { trace(e, e.Meta, e.App) })
}

func commits(push *events.GitPushed) []string {
	var all []string
	for _, ref := range push.Refs {
		if ref.Commit != "" {
			all = append(all, ref.Commit)
		}
	}
	return all
}
