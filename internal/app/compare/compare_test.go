package compare

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/api/settings"
	"github.com/gitopsd/gitopsd/internal/kube/cluster"
	"github.com/gitopsd/gitopsd/internal/source/render"
	"github.com/gitopsd/gitopsd/test/manifest"
	"github.com/gitopsd/gitopsd/test/must"
)

var catalog = cluster.NewCatalog("v1.34.0", nil, []*metav1.APIResourceList{{GroupVersion: "v1", APIResources: []metav1.APIResource{
	{Name: "configmaps", Kind: "ConfigMap", Namespaced: true, Verbs: []string{"list", "watch"}},
	{Name: "namespaces", Kind: "Namespace", Verbs: []string{"list", "watch"}},
}}})

// prepare describes the targets and warnings of the objects, or the error. Endpoints are excluded.
func prepare(namespace string, objects ...manifest.Object) string {
	var rendered []render.Object
	for i, object := range objects {
		data, _ := json.Marshal(object)
		rendered = append(rendered, render.Object{JSON: data, File: fmt.Sprint(i, ".yaml")})
	}
	desired, err := Prepare(rendered, Placement{App: "shop", Namespace: namespace, Catalog: catalog}, func(kind schema.GroupKind) bool { return kind.Kind == "Endpoints" }, nil)
	if err != nil {
		return "error: " + err.Error()
	}
	var parts []string
	for _, target := range desired.Targets {
		parts = append(parts, target.Key.String())
	}
	for _, warning := range desired.Warnings {
		parts = append(parts, warning.Type+": "+warning.Message)
	}
	return strings.Join(parts, "; ")
}

func TestPreparePlacesEachObjectOrSaysWhyNot(t *testing.T) {
	widget := manifest.New("example.com/v1", "Widget", "w")
	definition := manifest.New("apiextensions.k8s.io/v1", "CustomResourceDefinition", "d").With(manifest.Parse("{group: example.com, names: {kind: Widget}, scope: Cluster}"), "spec")
	unnamed := manifest.ConfigMap("").With("a-", "metadata", "generateName")
	hook := unnamed.Annotated(api.AnnotationHook, "Sync")
	for _, test := range []struct{ got, want string }{
		{prepare("prod", manifest.ConfigMap("a"), manifest.ConfigMap("a").In("other"), manifest.Namespace("n").In("other")), "ConfigMap prod/a; ConfigMap other/a; Namespace n"},
		{prepare("prod", widget), "Widget prod/w"},
		{prepare("prod", widget, definition), "Widget w;"},
		{prepare("prod", hook, hook), "ConfigMap prod/; ConfigMap prod/"},
		{prepare("prod", manifest.ConfigMap("a"), manifest.ConfigMap("a").In("prod")), "ConfigMap prod/a; RepeatedResourceWarning: ConfigMap prod/a appears more than once; the one in 1.yaml"},
		{prepare("prod", manifest.New("v1", "Endpoints", "e")), "ExcludedResourceWarning: Endpoints e"},
		{prepare("prod", manifest.ConfigMap("a").Annotated(api.AnnotationSyncWave, "x")), "ConfigMap prod/a; UnsupportedFeatureWarning: ConfigMap prod/a: the wave"},
		{prepare("", manifest.ConfigMap("a")), "error: 0.yaml: ConfigMap a has no namespace"},
		{prepare("prod", unnamed), "error: 0.yaml: the ConfigMap with generateName a- is not a hook"},
	} {
		if !strings.HasPrefix(test.got, test.want) {
			t.Errorf("got %q, want %q", test.got, test.want)
		}
	}
}

func rulesOf(data map[string]string) (*Rules, error) {
	return RulesFor(&settings.Snapshot{ConfigMaps: map[string]map[string]string{settings.MainConfigMap: data}})
}

func TestIgnoreRulesAreGatheredFromEveryPlace(t *testing.T) {
	rules, err := rulesOf(map[string]string{
		ignorePrefix + "all": "jsonPointers: [/all]", ignorePrefix + "apps_Deployment": "jsonPointers: [/split]", ignorePrefix + "Service": "jsonPointers: [/core]",
		customizationsKey: "{apps/*: {ignoreDifferences: 'jsonPointers: [/combined]'}, Service: {health.lua: return}}",
	})
	if err != nil {
		t.Fatal(err)
	}
	own := []api.IgnoreDifference{
		{Group: "*", Kind: "*", Name: "web", Namespace: "prod", JSONPointers: []string{"/named"}},
		{Kind: "Deployment", JSONPointers: []string{"/groupless"}},
	}
	for key, want := range map[object.Key]string{
		{Group: "apps", Kind: "Deployment", Namespace: "prod", Name: "web"}: "/all /combined /named /split",
		{Group: "apps", Kind: "DaemonSet", Namespace: "test", Name: "web"}:  "/all /combined",
		{Kind: "Service", Namespace: "prod", Name: "db"}:                    "/all /core",
		{Group: "serving.example.com", Kind: "Service"}:                     "/all",
	} {
		if got := strings.Join(slices.Sorted(slices.Values(rules.IgnoreFor(key, own).Pointers)), " "); got != want {
			t.Errorf("%s: got %q, want %q", key, got, want)
		}
	}
}

func TestAMalformedRuleIsAnErrorThatNamesItsKey(t *testing.T) {
	for key, value := range map[string]string{
		ignorePrefix + "all": "jsonPointers: /a", ignorePrefix + "Service": "jqPathExpressions: ['.a[']", customizationsKey: "[]", optionsKey: "ignoreAggregatedRoles: [",
	} {
		if _, err := rulesOf(map[string]string{key: value}); err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("%s: got %v", key, err)
		}
	}
}

func TestSettingsSayWhoseStatusCountsAndWhichFieldsHaveKnownTypes(t *testing.T) {
	widget := object.Key{Group: "example.com", Kind: "Widget"}
	definition := object.Key{Group: object.CRD.Group, Kind: object.CRD.Kind}
	for value, want := range map[string][2]bool{"": {}, "all": {}, "crd": {true, false}, "none": {true, true}, "off": {true, true}} {
		rules := must.Get(rulesOf(map[string]string{optionsKey: "ignoreResourceStatusField: " + value}))
		if got := [2]bool{rules.comparesStatus(widget), rules.comparesStatus(definition)}; got != want {
			t.Errorf("%q: got %v", value, got)
		}
	}
	for key, value := range map[string]string{
		knownTypesPrefix + "example.com_Widget": "[{field: spec.pod, type: core/v1/PodSpec}]",
		customizationsKey:                       "example.com/Widget: {knownTypeFields: [{field: spec.pod, type: core/v1/PodSpec}]}",
	} {
		got := must.Get(rulesOf(map[string]string{key: value})).IgnoreFor(widget, nil).KnownTypes
		if fmt.Sprint(got) != "[{spec.pod core/v1/PodSpec}]" {
			t.Errorf("%s: got %v", key, got)
		}
	}
}

func TestGitStopsAndStartsAWorkloadAndItsAutoscalerDoesTheRest(t *testing.T) {
	const hpa, keda = cluster.ScalesAboveZero, cluster.ScalesToZero
	for name, test := range map[string]struct {
		replicas
		kept bool
	}{
		"no autoscaler":                   {replicas{recorded: true}, false},
		"2 to 3":                          {replicas{autoscaler: hpa, recorded: true}, true},
		"2 to 0":                          {replicas{autoscaler: keda, recorded: true, wantsZero: true}, false},
		"0 to 2":                          {replicas{autoscaler: keda, recorded: true, appliedZero: true, isZero: true}, false},
		"0 to 2 while KEDA runs it":       {replicas{autoscaler: keda, recorded: true, appliedZero: true}, true},
		"KEDA's zero":                     {replicas{autoscaler: keda, recorded: true, isZero: true}, true},
		"started by KEDA":                 {replicas{autoscaler: keda, recorded: true, wantsZero: true, appliedZero: true}, true},
		"started by hand":                 {replicas{autoscaler: hpa, recorded: true, wantsZero: true, appliedZero: true}, false},
		"server-side, 2 to 0":             {replicas{autoscaler: hpa, wantsZero: true}, false},
		"server-side, 2 to 0 with KEDA":   {replicas{autoscaler: keda, wantsZero: true}, false},
		"server-side, started by KEDA":    {replicas{autoscaler: keda, wantsZero: true, author: "keda"}, true},
		"server-side, 0 to 2":             {replicas{autoscaler: keda, isZero: true}, false},
		"server-side, KEDA's zero":        {replicas{autoscaler: keda, isZero: true, author: "keda"}, true},
		"server-side, stopped by kubectl": {replicas{autoscaler: hpa, isZero: true, author: "kubectl"}, false},
	} {
		if got := test.replicas.kept(); got != test.kept {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestURLsComeFromLinksAndIngressRules(t *testing.T) {
	ingress := manifest.New("networking.k8s.io/v1", "Ingress", "web").
		Annotated(linkPrefix+"docs", "https://docs.example.com").Annotated(linkPrefix+"script", "javascript:void(0)").
		With(manifest.Parse(`{tls: [{hosts: ["*.example.com"]}], rules: [
			{host: a.example.com, http: {paths: [{path: /shop/*}]}}, {host: example.org, http: {paths: [{}]}}, {http: {paths: [{path: /}]}}]}`), "spec")
	for want, object := range map[string]manifest.Object{
		"https://docs.example.com https://a.example.com/shop/ http://example.org/": ingress,
		"https://docs.example.com": ingress.Annotated("argocd.argoproj.io/ignore-default-links", "true"),
	} {
		if got := strings.Join(urls(&unstructured.Unstructured{Object: object}), " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
