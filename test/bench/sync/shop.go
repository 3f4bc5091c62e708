package main

import (
	"embed"
	"strings"

	"github.com/gitopsd/gitopsd/test/gitserver"
	"github.com/gitopsd/gitopsd/test/manifest"
)

// In these files SERVICE stands for a service's name, and PREFIX for what comes before it.
//
//go:embed shop/*
var shopFiles embed.FS

var shopServices = []string{
	"accounts", "basket", "billing", "catalog", "gateway", "mailer",
	"orders", "pricing", "reviews", "search", "shipping", "stock",
}

// shop is twelve services, each a Deployment, a Service and a ServiceAccount as they are written for production.
type shop struct{}

func shopFile(name string, replacements ...string) string {
	data, _ := shopFiles.ReadFile("shop/" + name) // It is embedded.
	return strings.NewReplacer(replacements...).Replace(string(data))
}

func (shop) manifests(prefix string, r release) string {
	var all strings.Builder
	for _, service := range shopServices {
		all.WriteString(shopFile("service.yaml", "PREFIX", prefix, "SERVICE", service) + "---\n")
	}
	return all.String() + manifest.YAML(r.configMap(prefix))
}

// chart has a template for each service, as most charts do, and not one loop over them all.
func (shop) chart(r release) gitserver.Files {
	files := gitserver.Files{
		"values.schema.json":     shopFile("values.schema.json"),
		"templates/_helpers.tpl": shopFile("helpers.tpl"),
		"templates/release.yaml": manifest.YAML(r.configMap(chartPrefix)),
	}
	values := shopFile("values.yaml")
	for _, service := range shopServices {
		values += shopFile("service-values.yaml", "SERVICE", service)
		files["templates/"+service+".yaml"] = shopFile("service.tpl", "SERVICE", service)
	}
	files["values.yaml"] = values
	return files
}
