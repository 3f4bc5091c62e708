// Package preflight says what would change if gitopsd took over from Argo CD,
// or gave back to it. It only reads, and asks for dry runs.
package preflight

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/settings"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
	"github.com/gitopsd/gitopsd/internal/kube"
	"github.com/gitopsd/gitopsd/internal/kube/cluster"
	"github.com/gitopsd/gitopsd/internal/kube/store"
	"github.com/gitopsd/gitopsd/internal/source/artifact"
	"github.com/gitopsd/gitopsd/internal/source/git"
	"github.com/gitopsd/gitopsd/internal/source/render"
)

// parallel is how many Applications are looked at together. Most of their time is spent waiting.
const parallel = 16

// Options say where to look.
type Options struct {
	// Client and Config reach the cluster that Argo CD runs in.
	Client *kube.Client
	Config *rest.Config
	// Namespace and AppNamespaces are as for the server.
	Namespace     string
	AppNamespaces []string
	// Back checks the switch to Argo CD.
	Back bool
	// Patches also looks for the changes to projects and settings that would let Applications render.
	Patches bool
	// Timeout bounds the work for one Application or set.
	Timeout time.Duration
	// Progress, if set, is called after each Application, perhaps concurrently.
	Progress func(total int)
}

// check is one run.
type check struct {
	Options
	store     *store.Store
	settings  *settings.Snapshot
	git       *git.Store
	inspector *resolve.Inspector
	trials    []trial
	patches   patches
	findings
}

// Run returns the report. The program must call render.ServeIfChild when it starts.
func Run(ctx context.Context, options Options) (*Report, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	st, err := store.Open(ctx, options.Client, options.Namespace, options.AppNamespaces)
	if err != nil {
		return nil, err
	}
	c := &check{Options: options, store: st, settings: st.Settings.Current()}
	apps := st.Apps.List()
	if len(apps)+len(st.Projects.List()) == 0 {
		return nil, fmt.Errorf("the namespace %s holds no Application or AppProject; name Argo CD's with --namespace",
			options.Namespace)
	}
	if options.Back {
		c.checkWayBack(apps)
	} else if err := c.checkSwitch(ctx, apps); err != nil {
		return nil, err
	}
	report := c.report(options.Back, len(apps), len(st.Sets.List()))
	if options.Patches {
		report.Patches = c.listPatches()
	}
	return report, nil
}

func (c *check) checkSwitch(ctx context.Context, apps []*api.Application) error {
	cache, err := os.MkdirTemp("", "gitopsd-preflight-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(cache) }()
	c.checkPods(ctx)
	live := c.store.Settings
	c.git = git.New(git.Config{Dir: cache, Settings: live})
	defer c.git.Close()
	config := render.Config{
		Git: c.git, Artifacts: artifact.New(artifact.Config{Settings: live}), Settings: live,
	}
	renderer := render.New(config)
	defer renderer.Close()
	c.inspector = &resolve.Inspector{
		Store: c.store, Renderer: renderer, Clusters: cluster.NewSet(ctx, c.Config, live, cluster.Applications{}),
	}

	if c.Patches {
		c.trials = c.openTrials(config)
		for _, trial := range c.trials[1:] {
			defer trial.inspector.Renderer.Close()
		}
	}

	c.checkSettings()
	c.checkProjects()
	if err := c.checkImages(ctx, apps); err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(parallel)
	start := func(work func(context.Context)) {
		group.Go(func() error {
			bounded, cancel := context.WithTimeoutCause(ctx, c.Timeout, errors.New("it took longer than --timeout"))
			defer cancel()
			work(bounded)
			return ctx.Err()
		})
	}
	for _, app := range apps {
		start(func(ctx context.Context) {
			c.checkApp(ctx, app)
			if c.Progress != nil {
				c.Progress(len(apps))
			}
		})
	}
	if err := c.store.Sets.Wait(ctx); err != nil && !apierrors.IsNotFound(err) {
		c.add(setsUnread, Subject{Kind: kindSetting, Name: "ApplicationSets"}, err.Error())
	}
	for _, set := range c.store.Sets.List() {
		start(func(ctx context.Context) { c.checkSet(ctx, set) })
	}
	return group.Wait()
}

// subjectOf names an object as commands take it.
func (c *check) subjectOf(kind string, object metav1.Object) Subject {
	if object.GetNamespace() == c.Namespace {
		return Subject{Kind: kind, Name: object.GetName()}
	}
	return Subject{Kind: kind, Name: object.GetNamespace() + "/" + object.GetName()}
}
