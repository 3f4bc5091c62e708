package pipeline_test

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/test/e2e"
	"github.com/gitopsd/gitopsd/test/gitserver"
	"github.com/gitopsd/gitopsd/test/harness"
	"github.com/gitopsd/gitopsd/test/manifest"
)

func TestAPushWritesOnlyTheObjectThatChanged(t *testing.T) {
	c := e2e.New(t)
	files := e2e.Paint("red")
	files["app/web.yaml"] = []manifest.Object{manifest.Deployment("web", "shop/web:1"), manifest.Service("web")}
	app := deploy(c, files)
	app.Wait(e2e.Healthy)
	before := len(c.Writes())

	app.Wait(e2e.Deployed(c.Push(e2e.Paint("blue"))), e2e.Healthy)
	c.Equal(color(c), "blue")
	c.Equal(written(c, before), []string{"configmaps/paint"})
}

func TestAPushBesideAnApplicationMovesItsRevisionWithoutASync(t *testing.T) {
	c := e2e.New(t)
	app := deploy(c, e2e.Paint("red"))
	before := len(c.Writes())

	status := app.Wait(e2e.Deployed(c.Push(e2e.Files{"docs/notes.md": "Nothing to deploy."}))).Status
	c.Equal(len(status.History), 1)
	c.Equal(len(c.Writes()), before)
}

func TestTheLastOfManyQuickPushesWins(t *testing.T) {
	c := e2e.New(t)
	app := deploy(c, e2e.Paint("red"))
	var last string
	for _, next := range []string{"orange", "yellow", "green", "blue", "indigo", "violet"} {
		last = c.Push(e2e.Paint(next))
	}
	app.Wait(e2e.Deployed(last))
	c.Equal(color(c), "violet")
}

func TestOnlyAWebhookWithTheRightSignatureCounts(t *testing.T) {
	c := e2e.New(t)
	app := deploy(c, e2e.Paint("red"))
	app.Refresh()
	commit := c.Commit(e2e.Paint("blue"))
	push := harness.GitHubPush(c.Repo, gitserver.Push{Ref: "refs/heads/main", After: commit})
	for secret, body := range map[string][]byte{"a guess": push, c.WebhookSecret: push[:len(push)/2]} {
		status, _, err := c.Gitopsd.Request(c.Context(), http.MethodPost, "/api/webhook", harness.GitHubHeader("push", secret, body), body)
		c.Must(err)
		c.Equal(status/100, 4)
	}
	c.Stays("the commit is not deployed", func() bool { return color(c) == "red" })

	c.Contains(c.Announce(c.Repo, "refs/heads/main"), app.Name)
	app.Wait(e2e.Deployed(commit))
}

func TestPollingFindsACommitThatNobodyAnnounced(t *testing.T) {
	c := e2e.Alone(t)
	app := deploy(c, e2e.Paint("red"))
	c.SetConfig("timeout.reconciliation", "1s")
	for _, next := range []string{"green", "blue"} {
		app.Wait(e2e.Deployed(c.Commit(e2e.Paint(next))))
		c.Equal(color(c), next)
	}
}

func TestTheStatusIsCurrentWhenARefreshIsAnswered(t *testing.T) {
	c := e2e.New(t)
	app := deploy(c, e2e.Paint("red"))
	for next, refresh := range map[string]func() *api.Application{"green": app.Refresh, "blue": app.HardRefresh} {
		commit := c.Commit(e2e.Paint(next))
		c.Equal(refresh().Status.Sync.Revision, commit)
		app.Wait(e2e.Deployed(commit))
		c.Equal(color(c), next)
	}
}

func TestEachKindOfTargetRevisionFollowsItsOwnRef(t *testing.T) {
	c := e2e.New(t)
	first := c.Commit(e2e.Paint("red"))
	c.Must(c.Repo.Reset("staging", first))
	c.Must(c.Repo.AnnotatedTag("stable", first))
	c.Must(c.Repo.Tag("v1.2.0", first))
	apps := map[string]*e2e.App{}
	for name, target := range map[string]string{"default": "", "branch": "staging", "tag": "stable", "range": "~1.2", "commit": first} {
		apps[name] = c.CreateApp(e2e.Suffix(name), e2e.Target(target), e2e.Manual)
	}
	for _, app := range apps {
		app.Wait(e2e.Revision(first))
	}

	onMain, onStaging := c.Push(e2e.Paint("green")), c.PushTo(c.Repo, "staging", e2e.Paint("blue"))
	apps["default"].Wait(e2e.Revision(onMain))
	apps["branch"].Wait(e2e.Revision(onStaging))
	c.Must(c.Repo.AnnotatedTag("stable", onStaging))
	c.Announce(c.Repo, "refs/tags/stable")
	apps["tag"].Wait(e2e.Revision(onStaging))
	c.Must(c.Repo.Tag("v1.3.0", onStaging))
	c.Must(c.Repo.Tag("v1.2.10", onMain))
	c.Announce(c.Repo, "refs/tags/v1.2.10")
	apps["range"].Wait(e2e.Revision(onMain))
	c.Equal(apps["commit"].Refresh().Status.Sync.Revision, first)
}

func TestABranchThatIsForcedBackIsFollowed(t *testing.T) {
	c := e2e.New(t)
	app := deploy(c, e2e.Paint("red"))
	good := c.Head("main")
	app.Wait(e2e.Deployed(c.Push(e2e.Paint("blue"))))

	c.Must(c.Repo.Reset("main", good))
	c.Announce(c.Repo, "refs/heads/main")
	app.Wait(e2e.Deployed(good))
	c.Equal(color(c), "red")
}

func TestAPrivateRepositoryOpensAsSoonAsItsSecretExists(t *testing.T) {
	t.Parallel()
	for transport, access := range map[string]func(*e2e.Case) (url string, keys []string){
		"HTTPS with a private CA": func(c *e2e.Case) (string, []string) {
			c.Repo.SetPassword("open-sesame")
			return c.Repo.HTTPSURL, []string{"username", "deploy", "password", "open-sesame"}
		},
		"SSH": func(c *e2e.Case) (string, []string) { return c.Repo.SSHURL, []string{"sshPrivateKey", c.Git.SSHKey} },
	} {
		t.Run(transport, func(t *testing.T) {
			c := e2e.New(t)
			url, keys := access(c)
			commit := c.Commit(e2e.Paint("red"))
			app := c.CreateApp(e2e.RepoURL(url))
			app.Wait(e2e.Condition(api.ComparisonError, c.Git.Host))

			c.Apply(harness.RepositorySecret(c.Name, url, keys...))
			app.Wait(e2e.Deployed(commit), e2e.Not(e2e.Condition(api.ComparisonError)))
			app.Wait(e2e.Deployed(c.Push(e2e.Paint("blue"))))
		})
	}
}

func TestAChangeToAFileThatTheRenderReadIsDeployed(t *testing.T) {
	t.Parallel()
	for sourceType, tool := range map[api.SourceType]struct{ files, change e2e.Files }{
		api.SourceKustomize: {
			e2e.Files{
				"app/kustomization.yaml":  "resources: [../base]\n",
				"base/kustomization.yaml": "resources: [paint.yaml]\n",
				"base/paint.yaml":         manifest.ConfigMap("paint", "color", "red"),
			},
			e2e.Files{"base/paint.yaml": manifest.ConfigMap("paint", "color", "blue")},
		},
		api.SourceHelm: {
			e2e.Files{
				"app/Chart.yaml":           "apiVersion: v2\nname: paint\nversion: 1.0.0\n",
				"app/values.yaml":          "color: red\n",
				"app/templates/paint.yaml": manifest.ConfigMap("paint", "color", "{{ .Values.color }}"),
			},
			e2e.Files{"app/values.yaml": "color: blue\n"},
		},
	} {
		t.Run(string(sourceType), func(t *testing.T) {
			c := e2e.New(t)
			app := deploy(c, tool.files)
			c.Equal(color(c), "red")
			c.Equal(app.Wait(e2e.Deployed(c.Push(tool.change))).Status.SourceType, sourceType)
			c.Equal(color(c), "blue")
		})
	}
}

func TestARevertThatArrivesDuringARenderingIsNotMissed(t *testing.T) {
	c := e2e.New(t)
	base := c.NewRepo(c.Name + "-base")
	tip := c.CommitTo(base, "main", e2e.Files{"web/kustomization.yaml": "resources: [web.yaml]", "web/web.yaml": manifest.ConfigMap("web")})
	onBase := func(ref string) string { return "resources: ['" + base.URL + "//web?ref=" + ref + "']" }
	app := deploy(c, e2e.Files{"app/kustomization.yaml": onBase("main"), "other/other.yaml": manifest.ConfigMap("other", "color", "red")})
	// A sync's own writes would wake it again.
	app.Patch("spec: {syncPolicy: null}")
	c.CreateApp(e2e.Suffix("other"), e2e.Path("other")).Wait(e2e.Deployed(c.Head("main")))

	// No ref leads to this commit, so fetching it is no news.
	stray := c.CommitTo(base, "main", e2e.Files{"web/web.yaml": manifest.ConfigMap("web", "color", "stray")})
	c.Must(base.Reset("main", tip))
	_, err := base.Git("config", "uploadpack.allowAnySHA1InWant", "true")
	c.Must(err)
	var rendering atomic.Bool
	stalled, release := context.WithCancel(t.Context())
	defer release()
	base.BeforeRequest(func(string) {
		rendering.Store(true)
		<-stalled.Done()
	})
	c.Push(e2e.Files{"app/kustomization.yaml": onBase(stray)})
	c.Eventually("the base is asked for", rendering.Load)
	// To the Application's last finished rendering, this commit changes nothing.
	revert := c.Push(e2e.Files{"app/kustomization.yaml": onBase("main"), "other/other.yaml": manifest.ConfigMap("other", "color", "blue")})
	c.WaitField("ConfigMap", "other", "blue", "data", "color")
	release()
	app.Wait(e2e.Deployed(revert))
}
