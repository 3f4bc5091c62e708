package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gitopsd/gitopsd/test/bench/meter"
	"github.com/gitopsd/gitopsd/test/gitserver"
	"github.com/gitopsd/gitopsd/test/harness"
	"github.com/gitopsd/gitopsd/test/manifest"
)

const set = `
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: fleet, namespace: argocd}
spec:
  generators:
    - matrix:
        generators:
          - git: {repoURL: %[1]q, revision: main, directories: [{path: "*"}]}
          - clusters: {selector: {matchLabels: {argocd.argoproj.io/secret-type: cluster}}}
  template:
    metadata: {name: "{{path}}-{{name}}", labels: {component: "{{path}}"}}
    spec:
      project: default
      source: {repoURL: %[1]q, targetRevision: main, path: "{{path}}"}
      destination: {server: "{{server}}", namespace: "{{name}}"}
      syncPolicy: {automated: {prune: true, selfHeal: true}}`

// fleet is registered clusters, and a repository of components for them.
type fleet struct {
	*harness.World

	repo       *gitserver.Repo
	relays     []*meter.Relay
	components int
}

func startFleet(ctx context.Context, clusters, components int) (*fleet, error) {
	world, err := harness.Start(ctx, harness.Options{Cluster: harness.ClusterOptions{NoControllers: true, NoAudit: true}})
	if err != nil {
		return nil, err
	}
	f, files := &fleet{World: world, components: components}, gitserver.Files{}
	for i := range components {
		files[fmt.Sprintf("part-%d/all.yaml", i)] = component(i, "1")
	}
	if f.repo, err = world.Git.Repo("fleet"); err == nil {
		_, err = f.repo.Commit("main", files)
	}
	for i := 0; i < clusters && err == nil; i++ {
		err = f.register(ctx, fmt.Sprint("edge-", i))
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func component(i int, version string) string {
	name := fmt.Sprint("part-", i)
	return manifest.YAML(manifest.Deployment(name, "example.com/part:"+version), manifest.Service(name), manifest.ConfigMap(name, "version", version))
}

func (f *fleet) Close() {
	f.World.Close()
	for _, relay := range f.relays {
		_ = relay.Close()
	}
}

// register limits a cluster to one namespace, or each would see the objects of all.
func (f *fleet) register(ctx context.Context, name string) error {
	relay, err := meter.StartRelay(ctx, f.Cluster.Gitopsd.Config, 0)
	if err != nil {
		return err
	}
	f.relays = append(f.relays, relay)
	secret := harness.Account{Config: relay.Config}.Secret(name).
		With(name, "stringData", "namespaces").With("true", "stringData", "clusterResources")
	return f.Cluster.Apply(ctx, manifest.Namespace(name), secret)
}

func (f *fleet) connected() (count int) {
	for _, relay := range f.relays {
		if relay.Used.Load() {
			count++
		}
	}
	return count
}

func (f *fleet) deploy(ctx context.Context) (time.Duration, error) {
	began := time.Now()
	if err := f.Cluster.Apply(ctx, manifest.Parse(fmt.Sprintf(set, f.repo.URL))); err != nil {
		return 0, err
	}
	head, err := f.repo.Head("main")
	if err == nil {
		err = f.waitUntilSynced(ctx, "", head, len(f.relays)*f.components)
	}
	return time.Since(began), err
}

func (f *fleet) update(ctx context.Context) (time.Duration, error) {
	head, err := f.repo.Commit("main", gitserver.Files{"part-0/all.yaml": component(0, "2")})
	if err != nil {
		return 0, err
	}
	began := time.Now()
	if _, err = f.Webhook(ctx, f.repo, gitserver.Push{Ref: "refs/heads/main", After: head}); err == nil {
		err = f.waitUntilSynced(ctx, "component=part-0", head, len(f.relays))
	}
	return time.Since(began), err
}

// waitUntilSynced watches, since listing hundreds of Applications again and again would load the server that is measured.
func (f *fleet) waitUntilSynced(ctx context.Context, selector, commit string, count int) error {
	apps, err := f.Cluster.Resource("Application", harness.Namespace)
	if err != nil {
		return err
	}
	for synced := map[string]bool{}; ctx.Err() == nil; {
		changes, err := apps.Watch(ctx, metav1.ListOptions{LabelSelector: selector, ResourceVersion: "0"})
		if err != nil {
			return err
		}
		for change := range changes.ResultChan() {
			app := manifest.From(change.Object)
			if app.Text("status", "sync", "status") == "Synced" && app.Text("status", "sync", "revision") == commit {
				synced[app.Name()] = true
			}
			if len(synced) == count {
				changes.Stop()
				return nil
			}
		}
	}
	return fmt.Errorf("not all Applications became Synced:\n%s", f.Gitopsd.LogTail(10, ""))
}

// idleMemory returns the server's resident bytes, less the pages of its own program file. Garbage counts.
func (f *fleet) idleMemory(ctx context.Context) (int, error) {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", f.Gitopsd.PID()))
	if err != nil {
		return 0, err
	}
	var kilobytes int
	_, line, _ := strings.Cut(string(status), "RssAnon:")
	_, err = fmt.Sscan(line, &kilobytes)
	return kilobytes << 10, err
}
