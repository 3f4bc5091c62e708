package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/api/settings"
	"github.com/gitopsd/gitopsd/internal/kube"
	"github.com/gitopsd/gitopsd/test/clustertest"
	"github.com/gitopsd/gitopsd/test/harness"
	"github.com/gitopsd/gitopsd/test/manifest"
	"github.com/gitopsd/gitopsd/test/must"
)

func TestMain(m *testing.M) {
	clustertest.Main(m, harness.ClusterOptions{NoControllers: true, NoCRDs: true, NoAudit: true})
}

// fixture is a Set that reaches the test's control plane.
type fixture struct {
	*Set
	t                *testing.T
	woken, elsewhere sync.Map
}

func newFixture(t *testing.T, local *rest.Config, first *settings.Snapshot) *fixture {
	f := &fixture{t: t}
	f.Set = NewSet(t.Context(), local, settings.NewLive(first), Applications{
		Wake: func(app string) { f.woken.Store(app, true) },
		Keeps: func(app string) bool {
			_, found := f.elsewhere.Load(app)
			return !found
		},
	})
	return f
}

func (f *fixture) connect(secret, app string) *Cluster {
	return must.Get(f.Connect(f.t.Context(), bySecret(f.settings.Current())[secret], app))
}

func (f *fixture) awaitWake(app string) {
	f.t.Helper()
	clustertest.Await(f.t, true, func() bool {
		_, woken := f.woken.LoadAndDelete(app)
		return woken
	})
}

// registered returns settings in which the Secret "prod" reaches the control plane as this account.
func registered(account harness.Account) *settings.Snapshot {
	access := Access{BearerToken: account.Config.BearerToken}
	access.TLS.CAData = account.Config.CAData
	return &settings.Snapshot{Secrets: map[string]settings.Secret{"prod": {
		Name: "prod", Labels: map[string]string{settings.LabelSecretType: "cluster"},
		Data: map[string]string{"name": "prod", "server": account.Config.Host, "config": string(must.Get(json.Marshal(access)))},
	}}}
}

func configMap(namespace, name string) Ref {
	return Ref{kube.ConfigMaps, object.Key{Kind: "ConfigMap", Namespace: namespace, Name: name}}
}

func nothingExcluded(schema.GroupKind) bool { return false }

func TestAnOldDefinitionNeitherRestoresCredentialsNorReopensACluster(t *testing.T) {
	f := newFixture(t, clustertest.Cluster.Admin.Config, registered(clustertest.Cluster.Admin))
	old := bySecret(f.settings.Current())["prod"]
	f.connect("prod", "shop")

	f.settings.Set(registered(clustertest.Cluster.Gitopsd))
	f.awaitWake("shop")
	c := must.Get(f.Connect(t.Context(), old, "shop"))
	if c.config.BearerToken != clustertest.Cluster.Gitopsd.Config.BearerToken || c != f.connect("prod", "shop") {
		t.Error("the connection should be the one with the new token")
	}

	f.settings.Set(&settings.Snapshot{})
	if _, err := f.Connect(t.Context(), old, "shop"); !errors.Is(err, ErrUnknown) || f.Opened(old) != nil {
		t.Errorf("got %v", err)
	}
}

func TestAnApplicationLeavesTheClusterThatItNoLongerDeploysTo(t *testing.T) {
	f := newFixture(t, clustertest.Cluster.Admin.Config, registered(clustertest.Cluster.Admin))
	before := f.connect("", "shop")
	f.SetDestination("shop", before)
	must.Get(before.View(t.Context(), Query{App: "shop", Wanted: []Ref{configMap("default", "a")}}))
	after := f.connect("prod", "shop")
	if before.unused() {
		t.Error("a look at another cluster is no move")
	}
	f.SetDestination("shop", after)
	if !before.unused() || len(before.followers) > 0 || after.unused() {
		t.Error("only the new cluster should know the Application")
	}
}

func TestAViewFollowsTheCluster(t *testing.T) {
	namespace := clustertest.Namespace(t, manifest.ConfigMap("a"), manifest.ConfigMap("unrelated"))
	f := newFixture(t, clustertest.Cluster.Admin.Config, &settings.Snapshot{})
	c := f.connect("", "shop")
	query := Query{App: "shop", Wanted: []Ref{configMap(namespace, "a"), configMap(namespace, "missing")}}
	if view := must.Get(c.View(t.Context(), query)); len(view) != 1 || view[query.Wanted[0].Key].JSON == nil {
		t.Errorf("got %v", view)
	}
	f.woken.Clear()
	must.Succeed(t, clustertest.Cluster.Delete(t.Context(), "ConfigMap", namespace, "a"))
	f.awaitWake("shop")
	if view := must.Get(c.View(t.Context(), query)); len(view) != 0 {
		t.Errorf("got %v", view)
	}
}

func TestAForbiddenKindIsNoOutage(t *testing.T) {
	nobody := rest.CopyConfig(clustertest.Cluster.Admin.Config)
	nobody.Impersonate.UserName = "nobody"
	c := newFixture(t, nobody, &settings.Snapshot{}).connect("", "shop")
	_, err := c.View(t.Context(), Query{App: "shop", Wanted: []Ref{configMap("default", "a")}})
	if !apierrors.IsForbidden(err) || c.State().Err != nil {
		t.Errorf("the view has the error %v, and the cluster %v", err, c.State().Err)
	}
	if _, err := c.View(t.Context(), Query{App: "mail", Search: &Search{Excluded: nothingExcluded}}); err != nil {
		t.Errorf("a search should pass over forbidden kinds: %v", err)
	}
}

func TestApplicationsShareSearchesAndNoneMissesAMark(t *testing.T) {
	namespace := clustertest.Namespace(t)
	mark := func(app, kind string) {
		id := fmt.Sprintf("%s:/%s:%s/old", app, kind, namespace)
		leftover := manifest.New("v1", kind, "old").In(namespace).Annotated(api.AnnotationTrackingID, id)
		must.Succeed(t, clustertest.Cluster.Create(t.Context(), leftover))
	}
	f := newFixture(t, clustertest.Cluster.Admin.Config, &settings.Snapshot{})
	count := func(app string, search *Search) int {
		return len(must.Get(f.connect("", app).View(t.Context(), Query{App: app, Search: search})))
	}
	start := time.Now()
	mark("first", "LimitRange")
	if count("first", nil) != 0 || count("first", &Search{Since: start, Excluded: nothingExcluded}) != 1 {
		t.Error("the first search should be waited for")
	}
	c := f.connect("", "second")
	run := c.searches.last
	if count("second", &Search{Since: start, Excluded: nothingExcluded}); c.searches.last != run || c.searches.next != nil {
		t.Error("a search that began late enough should be shared")
	}

	mark("third", "ResourceQuota")
	count("third", &Search{Since: time.Now(), Excluded: nothingExcluded})
	f.awaitWake("third")
	if count("third", nil) != 1 {
		t.Error("the next search should find what the last one was too early for")
	}

	mark("fourth", "ServiceAccount")
	if count("fourth", &Search{Since: time.Now(), Urgent: true, Excluded: nothingExcluded}) != 1 {
		t.Error("an urgent search should be waited for")
	}
}

func TestANamespaceIsListedAgainOnlyOnRequest(t *testing.T) {
	namespace := clustertest.Namespace(t, manifest.ConfigMap("a"), manifest.Secret("excluded"))
	c := newFixture(t, clustertest.Cluster.Admin.Config, &settings.Snapshot{}).connect("", "shop")
	list := func(since time.Time) (names []string) {
		secrets := func(kind schema.GroupKind) bool { return kind.Kind == "Secret" }
		for _, obj := range must.Get(c.TopLevel(t.Context(), namespace, since, secrets)) {
			names = append(names, obj.Key.Name)
		}
		return names
	}
	start := time.Now()
	list(start)
	must.Succeed(t, clustertest.Cluster.Create(t.Context(), manifest.ConfigMap("b").In(namespace)))
	if kept, fresh := list(start), list(time.Now()); !slices.Equal(kept, []string{"a"}) || !slices.Equal(fresh, []string{"a", "b"}) {
		t.Errorf("got %v and %v", kept, fresh)
	}
}

func TestAutoscalersAreToldApart(t *testing.T) {
	scaler := func(name string) manifest.Object {
		spec := manifest.Parse("{maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: " + name + "}}")
		return manifest.New("autoscaling/v2", "HorizontalPodAutoscaler", name).With(spec, "spec")
	}
	namespace := clustertest.Namespace(t, scaler("plain"), scaler("keda").Labeled("scaledobject.keda.sh/name", "keda"))
	c := newFixture(t, clustertest.Cluster.Admin.Config, &settings.Snapshot{}).connect("", "shop")
	for name, want := range map[string]Autoscaler{"plain": ScalesAboveZero, "keda": ScalesToZero, "other": NoAutoscaler} {
		key := object.Key{Group: "apps", Kind: "Deployment", Namespace: namespace, Name: name}
		if got := must.Get(c.AutoscalerOf(t.Context(), key)); got != want {
			t.Errorf("%s: got %d", name, got)
		}
	}
}
