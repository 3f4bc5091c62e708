package pipeline_test

import (
	"slices"
	"testing"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/test/e2e"
	"github.com/gitopsd/gitopsd/test/manifest"
	"github.com/gitopsd/gitopsd/test/must"
)

func TestPruneTakesOnlyWhatThisApplicationDeployed(t *testing.T) {
	c := e2e.New(t)
	c.Apply(manifest.Service("by-hand"))
	files := e2e.Paint("red")
	files["app/web.yaml"], files["neighbour/api.yaml"] = manifest.Service("web"), manifest.Service("api")
	app := deploy(c, files)
	c.CreateApp(e2e.Suffix("neighbour"), e2e.Path("neighbour")).Wait(e2e.Synced)

	status := app.Wait(e2e.Deployed(c.Push(e2e.Files{"app/web.yaml": nil}))).Status
	var left []string
	for _, service := range c.List("Service") {
		left = append(left, service.Name())
	}
	c.Equal(left, []string{"api", "by-hand"})
	c.Equal(slices.ContainsFunc(status.OperationState.SyncResult.Resources, func(r api.ResourceResult) bool {
		return r.Name == "web" && r.Status == api.ResultPruned
	}), true)
}

func TestWithoutPruneALeftoverIsShownUntilASyncAsksForIt(t *testing.T) {
	c := e2e.New(t)
	files := e2e.Paint("red")
	files["app/web.yaml"] = manifest.Service("web")
	app := deploy(c, files, e2e.Automated(api.Automated{SelfHeal: true}))

	seen := app.Wait(e2e.Revision(c.Push(e2e.Files{"app/web.yaml": nil})), e2e.OutOfSync, e2e.Idle)
	c.Equal(e2e.Resource(seen, "Service", "web").RequiresPruning, true)
	c.Stays("the Service is kept", func() bool { return c.Live("Service", "web") != nil })

	c.Equal(app.Sync(api.SyncOperation{Prune: true}).Phase, api.PhaseSucceeded)
	c.WaitGone("Service", "web")
	app.Wait(e2e.Synced)
}

func TestSelfHealRestoresWhatGitSetsAndKeepsWhatOthersAdd(t *testing.T) {
	c := e2e.New(t)
	app := deploy(c, e2e.Paint("red"))

	c.Patch("ConfigMap", "paint", "data: {color: black, finish: matt}")
	c.WaitField("ConfigMap", "paint", "red", "data", "color")
	app.Wait(e2e.Synced, e2e.Idle)
	c.Equal(c.Live("ConfigMap", "paint").Data("finish"), "matt")

	c.Delete("ConfigMap", "paint")
	c.WaitField("ConfigMap", "paint", "red", "data", "color")
}

func TestWithoutSelfHealDriftLastsUntilTheNextChange(t *testing.T) {
	c := e2e.New(t)
	app := deploy(c, e2e.Paint("red"), e2e.Automated(api.Automated{}))

	c.Patch("ConfigMap", "paint", "data: {color: black}")
	c.Equal(e2e.Resource(app.Wait(e2e.OutOfSync), "ConfigMap", "paint").Status, api.OutOfSync)
	c.Stays("the edit is kept", func() bool { return color(c) == "black" })

	app.Wait(e2e.Deployed(c.Push(e2e.Paint("blue"))))
	c.Equal(color(c), "blue")
}

func TestAFieldThatLeavesGitLeavesTheCluster(t *testing.T) {
	c := e2e.New(t)
	app := deploy(c, e2e.Files{"app/paint.yaml": manifest.ConfigMap("paint", "color", "red", "finish", "matt")})
	app.Wait(e2e.Deployed(c.Push(e2e.Paint("red"))))
	c.Equal(c.Live("ConfigMap", "paint").Get("data"), map[string]any{"color": "red"})
}

func TestAManualApplicationChangesOnlyOnARealSync(t *testing.T) {
	c := e2e.New(t)
	older, newer := c.Commit(e2e.Paint("red")), c.Commit(e2e.Paint("blue"))
	app := c.CreateApp(e2e.Manual)
	app.Wait(e2e.Revision(newer), e2e.OutOfSync, e2e.Missing)

	c.Equal(app.Sync(api.SyncOperation{DryRun: true}).Phase, api.PhaseSucceeded)
	c.Equal(len(c.Writes()), 0)

	state := app.Sync(api.SyncOperation{Revision: older})
	c.Equal(state.SyncResult.Revision, older)
	c.Equal(state.Operation.InitiatedBy.Username, "tester")
	c.Equal(color(c), "red")
	app.Wait(e2e.Revision(newer), e2e.OutOfSync, e2e.Healthy)

	app.Sync(api.SyncOperation{})
	c.Equal(len(app.Wait(e2e.Deployed(newer)).Status.History), 2)
	c.Equal(color(c), "blue")
}

func TestANamespaceIsCreatedOnlyWithCreateNamespace(t *testing.T) {
	c := e2e.New(t)
	namespace := c.Name + "-new"
	c.Commit(e2e.Paint("red"))
	app := c.CreateApp(e2e.Into(namespace), e2e.Manual)
	app.Wait(e2e.OutOfSync)

	state := app.Sync(api.SyncOperation{})
	c.Equal(state.Phase, api.PhaseFailed)
	c.Contains(state.Message, namespace)
	c.Equal(c.Live("Namespace", namespace) == nil, true)

	app.Patch("spec: {syncPolicy: {syncOptions: [CreateNamespace=true]}}")
	c.Equal(app.Sync(api.SyncOperation{}).Phase, api.PhaseSucceeded)
	c.Equal(c.LiveIn(namespace, "ConfigMap", "paint").Data("color"), "red")
}

func TestAnEditOfAValueThatTheServerTookBeforeIsUndoneWithoutADryRun(t *testing.T) {
	c := e2e.New(t)
	commit := c.Commit(e2e.Paint("red"))
	app := c.CreateApp(e2e.SyncOptions("PruneLast=true"))
	app.Wait(e2e.Deployed(commit))
	dryRuns := func() (count int) {
		for _, request := range must.Get(c.Cluster.Requests()) {
			if request.DryRun() && request.Object.Namespace == c.Name {
				count++
			}
		}
		return count
	}
	c.Patch("ConfigMap", "paint", "data: {color: green}")
	c.WaitField("ConfigMap", "paint", "red", "data", "color")
	c.Equal(dryRuns(), 0)
}
