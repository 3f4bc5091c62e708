// Package replicas tests several gitopsd processes on one cluster, and what faults do to them.
package replicas

import (
	"fmt"
	"net/http"
	"regexp"
	"testing"

	"github.com/gitopsd/gitopsd/test/e2e"
	"github.com/gitopsd/gitopsd/test/gitserver"
	"github.com/gitopsd/gitopsd/test/harness"
	"github.com/gitopsd/gitopsd/test/manifest"
)

func TestMain(m *testing.M) {
	e2e.Main(m, harness.Options{NoStart: true, Objects: []manifest.Object{
		manifest.ConfigMap(notifications, "template.deployed", `message: "{{.app.status.operationState.syncResult.revision}}"`, "trigger.on-deployed", `
- when: app.status.operationState.phase in ['Succeeded']
  oncePer: app.status.operationState?.syncResult?.revision
  send: [deployed]`).In(harness.Namespace),
	}})
}

// start runs a further replica until the test ends.
func start(c *e2e.Case, name string, flags ...string) *harness.Gitopsd {
	c.T.Helper()
	g, err := c.NewGitopsd(c.Name + "-" + name)
	c.Must(err)
	g.Flags = append(flags, "--replica-name", name)
	return launch(c, g, name)
}

func launch(c *e2e.Case, g *harness.Gitopsd, name string) *harness.Gitopsd {
	c.T.Helper()
	c.Must(g.Start(c.Context()))
	c.T.Cleanup(func() {
		g.Kill()
		// Or the next test would wait for it to expire.
		_ = c.Cluster.Delete(c.Context(), "Lease", harness.Namespace, "gitopsd-"+name)
		if c.T.Failed() {
			c.T.Logf("the end of %s's log:\n%s", name, g.LogTail(25, ""))
		}
	})
	return g
}

// announce delivers the webhook for a commit of main to one replica.
func announce(c *e2e.Case, to *harness.Gitopsd, commit string) error {
	return announceIn(c, c.Repo, to, commit)
}

func announceIn(c *e2e.Case, repo *gitserver.Repo, to *harness.Gitopsd, commit string) error {
	body := harness.GitHubPush(repo, gitserver.Push{Ref: "refs/heads/main", After: commit})
	status, reply, err := to.Request(c.Context(), http.MethodPost, "/api/webhook", harness.GitHubHeader("push", c.WebhookSecret, body), body)
	if err == nil && status != http.StatusOK {
		err = fmt.Errorf("the webhook was answered with %d: %s", status, reply)
	}
	return err
}

// fleet is Applications that deploy one folder, each to its own namespace.
type fleet struct {
	*e2e.Case
	apps  []*e2e.App
	round int
}

func newFleet(c *e2e.Case, size int) *fleet {
	f := &fleet{Case: c}
	f.commit()
	for i := range size {
		c.Apply(manifest.Namespace(f.namespace(i)))
		f.apps = append(f.apps, c.CreateApp(e2e.Suffix(fmt.Sprint(i)), e2e.Into(f.namespace(i))))
	}
	return f
}

func (f *fleet) namespace(i int) string { return fmt.Sprint(f.Name, "-", i) }

func (f *fleet) commit() string {
	f.round++
	return f.Commit(e2e.Files{"app/round.yaml": manifest.ConfigMap("round", "round", fmt.Sprint(f.round))})
}

// push commits a new round, tells one replica, and waits until every Application has it.
func (f *fleet) push(to *harness.Gitopsd) {
	f.T.Helper()
	commit := f.commit()
	f.Must(announce(f.Case, to, commit))
	f.deployed(commit)
}

func (f *fleet) deployed(commit string) {
	f.T.Helper()
	for _, app := range f.apps {
		app.Wait(e2e.Deployed(commit))
	}
}

// share returns the number of Applications that a replica works on, by its metrics.
func (f *fleet) share(g *harness.Gitopsd) int { return worksOn(f.Case, g, f.Name+`[^"]*`) }

// worksOn counts the Applications of a replica whose names match the pattern.
func worksOn(c *e2e.Case, g *harness.Gitopsd, pattern string) int {
	c.T.Helper()
	_, metrics, err := g.Scrape(c.Context(), "/metrics")
	c.Must(err)
	return len(regexp.MustCompile(`(?m)^argocd_app_info\{.*\bname="`+pattern+`"`).FindAllString(metrics, -1))
}
