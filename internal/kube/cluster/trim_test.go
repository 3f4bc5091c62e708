package cluster

import (
	"fmt"
	"testing"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/settings"
	"github.com/gitopsd/gitopsd/test/clustertest"
	"github.com/gitopsd/gitopsd/test/manifest"
	"github.com/gitopsd/gitopsd/test/must"
)

func TestOnlyTheObjectsOfKeptApplicationsAreHeldInFull(t *testing.T) {
	const count = fewToFetch + 1
	namespace := clustertest.Namespace(t)
	for i := range count {
		name := fmt.Sprint("far-", i)
		mark := fmt.Sprintf("far:/ConfigMap:%s/%s", namespace, name)
		must.Succeed(t, clustertest.Cluster.Create(t.Context(), manifest.ConfigMap(name).In(namespace).Annotated(api.AnnotationTrackingID, mark)))
	}
	f := newFixture(t, clustertest.Cluster.Admin.Config, &settings.Snapshot{})
	f.elsewhere.Store("far", true)
	c := f.connect("", "near")
	must.Get(c.View(t.Context(), Query{App: "near", Wanted: []Ref{configMap(namespace, "near")}}))
	expect := func(when string, want int) {
		t.Helper()
		c.mu.Lock()
		defer c.mu.Unlock()
		full := 0
		for obj := range c.owned["far"] {
			if obj.JSON != nil {
				full++
			}
		}
		if full != want || len(c.owned["far"]) != count {
			t.Errorf("%s: %d of %d are held in full, want %d of %d", when, full, len(c.owned["far"]), want, count)
		}
	}
	expect("at first", 0)

	f.elsewhere.Delete("far")
	must.Succeed(t, f.Trim(t.Context()))
	expect("after a take-over", count)

	f.elsewhere.Store("far", true)
	must.Succeed(t, f.Trim(t.Context()))
	expect("after a hand-over", 0)

	if view := must.Get(c.View(t.Context(), Query{App: "far"})); len(view) != count || view[configMap(namespace, "far-0").Key].JSON == nil {
		t.Errorf("a view should read what the cache lacks, and has %d objects", len(view))
	}
}
