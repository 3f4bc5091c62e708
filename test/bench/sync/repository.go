package main

import (
	"fmt"
	"maps"

	"github.com/gitopsd/gitopsd/test/gitserver"
	"github.com/gitopsd/gitopsd/test/manifest"
)

type style int

const (
	plain style = iota
	kustomize
	helm
)

// content is the objects that are alike in all apps.
type content interface {
	// manifests returns them as YAML, with the prefix before each name.
	manifests(prefix string, r release) string
	// chart returns the files of a chart that makes the same, less Chart.yaml.
	chart(r release) gitserver.Files
}

// release is a ConfigMap that every app has, and that one push changes for all.
type release struct{ name, value string }

func (r release) configMap(prefix string) manifest.Object { return valueMap(prefix+r.name, r.value) }

func valueMap(name, value string) manifest.Object { return manifest.ConfigMap(name, "value", value) }

// chartPrefix is the prefix of the names in a chart.
const chartPrefix = "{{ .Release.Name }}-"

// web is a Deployment, a Service and a ServiceAccount, with a few fields each.
type web struct {
	// shared adds the release's ConfigMap.
	shared bool
	// headless spares the API server its search for a free address, which grows with the number of Services.
	headless bool
}

func (w web) manifests(prefix string, r release) string {
	name := prefix + "web"
	service := manifest.Service(name)
	if w.headless {
		service = service.With("None", "spec", "clusterIP")
	}
	objects := []manifest.Object{
		manifest.Deployment(name, "example.com/web:1.0.0"), service, manifest.New("v1", "ServiceAccount", name),
	}
	if w.shared {
		objects = append(objects, r.configMap(prefix))
	}
	return manifest.YAML(objects...)
}

func (w web) chart(r release) gitserver.Files {
	return gitserver.Files{"templates/all.yaml": w.manifests(chartPrefix, r)}
}

// app is the content, and a ConfigMap that only its own folder decides.
type app struct {
	name, namespace string
	style           style
	// ownName is that ConfigMap's, without the prefix.
	ownName, value string
}

func (w workload) newApps(count int) []*app {
	apps := make([]*app, count)
	for i := range apps {
		apps[i] = &app{
			name: fmt.Sprint("app-", i), namespace: fmt.Sprint("team-", i%w.namespaces), style: w.styles[i%len(w.styles)],
			ownName: "own", value: "first",
		}
	}
	return apps
}

func (a *app) own() string { return a.name + "-" + a.ownName }

// files is the whole repository: one Kustomize base, one chart, and a folder for each app.
func (w workload) files(apps []*app, r release) gitserver.Files {
	files := gitserver.Files{
		"base/kustomization.yaml":  "resources: [all.yaml]\n",
		"base/all.yaml":            w.content.manifests("", r),
		"chart/Chart.yaml":         "apiVersion: v2\nname: web\nversion: 1.0.0\n",
		"chart/templates/own.yaml": manifest.YAML(valueMap(chartPrefix+"{{ .Values.own }}", "{{ .Values.value }}")),
	}
	for name, text := range w.content.chart(r) {
		files["chart/"+name] = text
	}
	for _, a := range apps {
		maps.Copy(files, w.folder(a, r))
	}
	return files
}

func (w workload) folder(a *app, r release) gitserver.Files {
	dir := "apps/" + a.name + "/"
	switch a.style {
	case plain:
		return gitserver.Files{
			dir + "all.yaml": w.content.manifests(a.name+"-", r),
			dir + "own.yaml": manifest.YAML(valueMap(a.own(), a.value)),
		}
	case kustomize:
		return gitserver.Files{
			dir + "own.yaml": manifest.YAML(valueMap(a.ownName, a.value)),
			dir + "kustomization.yaml": fmt.Sprintf(
				"resources: [../../base, own.yaml]\nnamePrefix: %s-\nlabels:\n- {includeSelectors: true, pairs: {instance: %[1]s}}\n",
				a.name),
		}
	default:
		return gitserver.Files{dir + "values.yaml": fmt.Sprintf("own: %s\nvalue: %s\n", a.ownName, a.value)}
	}
}

// application gives Argo CD the hint that spares it the apps that a push does not touch. gitopsd needs none.
func (a *app) application(repoURL, server string, hinted bool) manifest.Object {
	dir := "apps/" + a.name
	application := manifest.Application(a.name, repoURL, dir, a.namespace)
	application.Spec.Destination.Server = server
	// No garbage collector runs, so a deletion in the foreground would never end.
	application.Spec.SyncPolicy.SyncOptions = []string{"PrunePropagationPolicy=background"}
	object := manifest.From(application)
	reads := "."
	switch a.style {
	case kustomize:
		reads += ";/base"
	case helm:
		reads += ";/" + dir
		object = object.With("chart", "spec", "source", "path").
			With([]string{"../" + dir + "/values.yaml"}, "spec", "source", "helm", "valueFiles")
	}
	if hinted {
		return object.Annotated("argocd.argoproj.io/manifest-generate-paths", reads)
	}
	return object
}
