package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/gitopsd/gitopsd/events"
	"github.com/gitopsd/gitopsd/handlers"
	"github.com/gitopsd/gitopsd/imageupdater"
	"github.com/gitopsd/gitopsd/internal/app/takeover"
	sets "github.com/gitopsd/gitopsd/internal/appset/controller"
	"github.com/gitopsd/gitopsd/internal/kube"
	"github.com/gitopsd/gitopsd/internal/kube/argocd"
	"github.com/gitopsd/gitopsd/internal/kube/eventrecorder"
	"github.com/gitopsd/gitopsd/internal/kube/replica"
	"github.com/gitopsd/gitopsd/internal/kube/store"
	"github.com/gitopsd/gitopsd/internal/observe/notify"
	"github.com/gitopsd/gitopsd/internal/platform/fence"
	"github.com/gitopsd/gitopsd/internal/platform/version"
	"github.com/gitopsd/gitopsd/internal/server/auth"
	"github.com/gitopsd/gitopsd/internal/server/deliveries"
	"github.com/gitopsd/gitopsd/internal/server/review"
	"github.com/gitopsd/gitopsd/internal/server/ui"
	"github.com/gitopsd/gitopsd/internal/source/artifact"
	"github.com/gitopsd/gitopsd/internal/source/git"
	"github.com/gitopsd/gitopsd/internal/source/render"
	"github.com/gitopsd/gitopsd/reconcile"
	"github.com/gitopsd/gitopsd/writeback"
)

// daemon is the parts of a running gitopsd.
type daemon struct {
	handlers.Stages
	store    *store.Store
	bus      *events.Bus
	replica  *replica.Replica
	recorder *eventrecorder.Recorder
	renderer *render.Renderer
	auth     *auth.Authenticator
	argoCD   *argocd.Detector

	besideArgoCD bool
	deliveries   deliveries.Log
}

// serve runs until the context ends or a part fails.
func serve(ctx context.Context, o serveOptions) error {
	if err := setUpLogging(o.logLevel, o.logFormat); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	d, err := assemble(ctx, o)
	if err != nil {
		return ignoreShutdown(ctx, err)
	}
	defer d.renderer.Close()
	options := followParams(o, d.store.Settings)
	o = options()
	observers, err := d.observe(options)
	if err != nil {
		return err
	}
	d.assembleAPI()
	handlers.Route(d.bus, d.store, d.argoCD, d.replica, d.Stages)
	d.auth.UseOwnDex(o.dexServer)
	d.createDefaults(ctx)

	group.Go(func() error { return d.bus.Run(ctx) })
	group.Go(func() error { return d.replica.Run(ctx) })
	defer d.replica.Leave(ctx)
	// An event that is published before its subscriber runs is lost.
	for _, ready := range []<-chan struct{}{d.bus.Running(), d.replica.Joined()} {
		select {
		case <-ready:
		case <-ctx.Done():
			return group.Wait()
		}
	}
	for _, run := range []func(context.Context){trimMemory, d.Git.Run, d.Shadow.Run} {
		group.Go(func() error { run(ctx); return nil })
	}
	fenced := fence.Under(ctx, d.replica.Term)
	group.Go(func() error { d.recorder.Run(fenced); return nil })
	for _, w := range d.Writers() {
		group.Go(func() error { w.Run(fenced); return nil })
	}
	requests := fence.While(ctx, d.mayWrite)
	group.Go(func() error { return d.serveHTTP(requests, o) })
	observers.start(ctx, group)
	slog.Info("gitopsd is running", "version", version.String(), "namespace", o.namespace, "listen", o.listen)
	defer slog.Info("gitopsd has stopped")
	return group.Wait()
}

// assemble reads the control cluster's objects and joins the stages. Nothing runs yet.
func assemble(ctx context.Context, o serveOptions) (*daemon, error) {
	config, err := controlCluster(o.kubeconfig)
	if err != nil {
		return nil, err
	}
	client, err := kube.NewClient(config)
	if err != nil {
		return nil, err
	}
	d := &daemon{recorder: eventrecorder.New(client), besideArgoCD: o.besideArgoCD}
	d.store, err = store.Open(ctx, client, o.namespace, o.appNamespaces)
	if err != nil {
		return nil, err
	}
	d.argoCD = argocd.Detect(ctx, client, o.namespace)
	d.argoCD.PassParamsTo(d.store)
	d.replica, d.bus, err = d.joinPeers(config, o)
	if err != nil {
		return nil, err
	}
	d.Git = git.New(git.Config{
		Dir: filepath.Join(o.cacheDir, "git"), Settings: d.store.Settings,
		Polled: func(repository string) {
			d.bus.Publish(&events.GitPushed{Repository: repository, Via: "poll", Verified: true})
		},
		Changed: func(repository, cause string) {
			d.bus.Publish(&events.RevisionChanged{Meta: events.Meta{Cause: cause}, Repository: repository})
		},
	})
	artifacts := artifact.New(artifact.Config{Dir: filepath.Join(o.cacheDir, "artifacts"), Settings: d.store.Settings})
	d.renderer = render.New(render.Config{Git: d.Git, Artifacts: artifacts, Settings: d.store.Settings})
	d.Apps = reconcile.New(ctx, reconcile.Config{
		Store: d.store, Renderer: d.renderer, Git: d.Git, Bus: d.bus, Recorder: d.recorder,
		Local: config, Owns: d.replica.Owns, Shadow: d.isShadow,
	})
	d.Shadow = takeover.NewShadow(d.Apps.Inspector(), d.isShadow)
	d.Sets = sets.New(sets.Config{
		Store: d.store, Git: d.Git, Recorder: d.recorder, Observed: d.Apps.Observed, Deletions: d.Apps.Deletions(),
		Owns: d.ownsUnlessShadow,
	})
	d.Images = imageupdater.New(imageupdater.Config{
		Store: d.store, Bus: d.bus, Owns: d.replica.Owns, Shadow: d.isShadow,
		Render: d.Apps.Inspector().RenderTarget,
	})
	d.WriteBack = writeback.New(writeback.Config{
		Store: d.store, Bus: d.bus, Git: d.Git, Recorder: d.recorder,
		Selections: d.Images.Selections(), Owns: d.ownsWriteBack, Shadow: d.isShadow,
		Artifacts: artifacts, Render: d.Apps.Inspector().RenderDraft,
	})
	d.Notifier = notify.New(notify.Config{Store: d.store, Git: d.Git, Recorder: d.recorder, Owns: d.Apps.Owns})
	d.Reviewer = review.New(review.Config{
		Deletions: d.Apps.Deletions(), Git: d.Git, Recorder: d.recorder, Owns: d.ownsUnlessShadow,
	})
	return d, nil
}

// controlCluster never falls back to the user's own kubeconfig:
// a controller that prunes must be pointed at its cluster.
func controlCluster(kubeconfig string) (*rest.Config, error) {
	if kubeconfig != "" {
		config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
		if err != nil {
			return nil, fmt.Errorf("reading --kubeconfig: %w", err)
		}
		return config, nil
	}
	config, err := rest.InClusterConfig()
	if errors.Is(err, rest.ErrNotInCluster) {
		return nil, errors.New("not running in a cluster; name one with --kubeconfig")
	}
	return config, err
}

// routes is what the main port serves besides the API.
func (d *daemon) routes() http.Handler {
	mux := withProbes(d.store.Err)
	mux.Handle("/api/webhook", handlers.GitWebhook(d.bus, d.store, &d.deliveries))
	mux.Handle("/webhook", handlers.RegistryWebhook(d.bus, d.store.Settings, d.Images.Followers, &d.deliveries))
	mux.Handle("/", ui.New(ui.Config{
		Service: d.API, Auth: d.auth, Settings: d.store.Settings, Namespace: d.store.Namespace,
	}))
	return mux
}

// withProbes returns a mux that answers the probes. The ports open only when the
// objects are loaded and the bus runs, so a process is ready for as long as its watches work.
func withProbes(watchErr func() error) *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		// Anyone may ask, so the cause is left to the log.
		if watchErr() != nil {
			http.Error(w, "a watch of the control cluster is down; the log says which", http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	})
	return mux
}

func ignoreShutdown(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}
