package replicas

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/test/e2e"
	"github.com/gitopsd/gitopsd/test/harness"
	"github.com/gitopsd/gitopsd/test/manifest"
	"github.com/gitopsd/gitopsd/test/must"
)

func TestEveryReplicaShowsTheNewestRevisionHoweverLateTheStoredOneIs(t *testing.T) {
	onBothBuses(t, func(c *e2e.Case, p pair) {
		paint := func(color string) e2e.Files {
			return e2e.Files{"app/paint.yaml": manifest.ConfigMap("paint", "color", color).In(c.Name)}
		}
		stored := c.Commit(paint("red"))
		app := c.CreateApp(p.onFirst)
		app.Wait(e2e.Deployed(stored))
		refuseWrites(c, app.Name)

		unrelated := c.Commit(e2e.Files{"README.md": "No manifest."})
		c.Must(announce(c, p.first, unrelated))
		shown := map[*harness.Gitopsd]func() (one, listed string){}
		for _, replica := range []*harness.Gitopsd{p.first, p.second} {
			shown[replica] = revisionsShownBy(c, replica, app.Name)
			c.Eventually("the new revision is shown", func() bool {
				one, listed := shown[replica]()
				return one == unrelated && listed == unrelated
			})
		}
		c.Equal(app.Get().Status.Sync.Revision, stored)

		// The status is not true of a commit that changes the manifests, and the revision does not go back either.
		c.Must(announce(c, p.second, c.Commit(paint("blue"))))
		c.WaitField("ConfigMap", "paint", "blue", "data", "color")
		for _, revisions := range shown {
			c.Stays("the revision before it is shown", func() bool {
				one, listed := revisions()
				return one == unrelated && listed == unrelated
			})
		}
	})
}

// refuseWrites has the API server refuse each update of an Application until the test ends.
func refuseWrites(c *e2e.Case, name string) {
	const group, kind = "admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy"
	policy := manifest.New(group, kind, c.Name).With(manifest.Parse(fmt.Sprintf(`
matchConstraints:
  resourceRules: [{apiGroups: [argoproj.io], apiVersions: ["*"], operations: [UPDATE], resources: [applications]}]
validations: [{expression: "object.metadata.name != '%s'"}]`, name)), "spec")
	binding := manifest.New(group, kind+"Binding", c.Name).
		With(manifest.Object{"policyName": c.Name, "validationActions": []string{"Deny"}}, "spec")
	c.Must(c.Cluster.Apply(c.Context(), policy, binding))
	c.T.Cleanup(func() { c.Must(c.Cluster.Delete(c.Context(), kind+"Binding", "", c.Name)) })
	c.Eventually("writes are refused", func() bool {
		return c.Cluster.Patch(c.Context(), "Application", harness.Namespace, name, manifest.Object{}.Labeled("probe", "true")) != nil
	})
}

// revisionsShownBy returns a function that asks a replica for one Application, and for the list.
func revisionsShownBy(c *e2e.Case, replica *harness.Gitopsd, name string) func() (one, listed string) {
	header := http.Header{"Authorization": {"Bearer " + must.Get(replica.LogIn(c.Context(), "admin", c.AdminPassword))}}
	get := func(path string, into any) {
		_, reply, err := replica.Request(c.Context(), http.MethodGet, "/api/v1/applications"+path, header, nil)
		c.Must(err)
		c.Must(json.Unmarshal([]byte(reply), into))
	}
	return func() (one, listed string) {
		var app api.Application
		var list struct{ Items []api.Application }
		get("/"+name, &app)
		get("?name="+name, &list)
		c.Equal(len(list.Items), 1)
		return app.Status.Sync.Revision, list.Items[0].Status.Sync.Revision
	}
}

func TestAnObjectThatAnotherReplicasApplicationUsesIsNotPruned(t *testing.T) {
	c := e2e.Alone(t)
	p := sharingOverNATS(c)
	c.Commit(e2e.Files{
		"app/shared.yaml": manifest.ConfigMap("shared").In(c.Name), "app/other.yaml": manifest.ConfigMap("other").In(c.Name),
	})
	owner := c.CreateApp(p.onFirst)
	owner.Wait(e2e.Synced, e2e.Idle)

	// No pod names it, and the first replica has no reason to render this repository.
	idle := manifest.Deployment("web", "web:1").In(c.Name).With(0, "spec", "replicas")
	using := idle.With([]manifest.Object{{"name": "shared", "configMap": manifest.Object{"name": "shared"}}}, "spec", "template", "spec", "volumes")
	repo := c.NewRepo(c.Name + "-user")
	commit := c.CommitTo(repo, "main", e2e.Files{"app/web.yaml": using})
	c.CreateApp(e2e.Suffix("user"), e2e.RepoURL(repo.URL), p.onSecond).Wait(e2e.Deployed(commit))

	c.Must(announce(c, p.first, c.Commit(e2e.Files{"app/shared.yaml": nil})))
	owner.Wait(e2e.Idle, e2e.Condition(api.PruneHeld, "shared"))

	c.Must(announceIn(c, repo, p.second, c.CommitTo(repo, "main", e2e.Files{"app/web.yaml": idle})))
	c.WaitGone("ConfigMap", "shared")
}
