// Package local expands ApplicationSets with no cluster. Objects from files stand in for the control namespace.
package local

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/settings"
	"github.com/gitopsd/gitopsd/internal/app/fielddiff"
	"github.com/gitopsd/gitopsd/internal/appset"
	"github.com/gitopsd/gitopsd/internal/kube"
	"github.com/gitopsd/gitopsd/internal/kube/store"
	"github.com/gitopsd/gitopsd/internal/source/git"
	"github.com/gitopsd/gitopsd/internal/source/render"
	"github.com/gitopsd/gitopsd/internal/source/render/files"
)

// Files is the sets that some files hold, and the Secrets and ConfigMaps beside them.
type Files struct {
	Sets     []*api.ApplicationSet
	settings *settings.Snapshot
}

// New returns Files that hold nothing.
func New() *Files {
	return &Files{
		settings: &settings.Snapshot{ConfigMaps: map[string]map[string]string{}, Secrets: map[string]settings.Secret{}},
	}
}

// Add takes in one file's objects, and passes over those of other kinds. Call it before Expand.
func (f *Files) Add(objects []*unstructured.Unstructured) error {
	for _, object := range objects {
		fielddiff.Normalize(object)
		data, err := json.Marshal(object.Object)
		if err != nil {
			return err
		}
		if err := f.add(object, data).Err; err != nil {
			return fmt.Errorf("the %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

func (f *Files) add(object *unstructured.Unstructured, data []byte) store.DecodeProblems {
	switch object.GroupVersionKind().GroupKind() {
	case kube.ApplicationSets.GroupKind():
		set, problems := store.Decode[api.ApplicationSet](data)
		f.Sets = append(f.Sets, set)
		return problems
	case kube.Secrets.GroupKind():
		secret, problems := store.Decode[store.Secret](data)
		f.settings.Secrets[object.GetName()] = secret.Decoded()
		return problems
	case kube.ConfigMaps.GroupKind():
		configMap, problems := store.Decode[store.ConfigMap](data)
		f.settings.ConfigMaps[object.GetName()] = configMap.Decoded()
		return problems
	}
	return store.DecodeProblems{}
}

// Expand fetches what the set reads into a temporary folder. The result is never nil.
func (f *Files) Expand(ctx context.Context, set *api.ApplicationSet) *appset.Result {
	cache, err := os.MkdirTemp("", "gitopsd-appset-")
	if err != nil {
		return &appset.Result{Failure: err}
	}
	defer func() { _ = os.RemoveAll(cache) }()
	mirrors := git.New(git.Config{Dir: cache, Settings: settings.NewLive(f.settings)})
	defer mirrors.Close()
	result := appset.Expand(ctx, set, appset.Inputs{
		Settings: f.settings, Secret: f.secret, ConfigMap: f.configMap,
		Git: func(ctx context.Context, repoURL, revision string) (files.Tree, error) {
			return tree(ctx, mirrors, appset.FixedProject(set), repoURL, revision)
		},
	})
	if result.Uses.Clusters && len(f.settings.SecretsOfType("cluster")) == 0 {
		result.Warnings = append(result.Warnings,
			"only the local cluster is known; log in to a server, or add a file with the clusters' Secrets")
	}
	return result
}

func tree(ctx context.Context, mirrors *git.Store, project, repoURL, revision string) (files.Tree, error) {
	tree, err := mirrors.TreeAt(ctx, repoURL, project, revision)
	if err != nil {
		return nil, err
	}
	return render.CommitTree(tree.WithSubmodules(func(string) error { return nil })), nil
}

func (f *Files) secret(_ context.Context, name string) (settings.Secret, error) {
	return named(f.settings.Secrets, "Secret", name)
}

func (f *Files) configMap(_ context.Context, name string) (map[string]string, error) {
	return named(f.settings.ConfigMaps, "ConfigMap", name)
}

func named[T any](all map[string]T, kind, name string) (T, error) {
	value, found := all[name]
	if !found {
		return value, fmt.Errorf("the %s %s is in none of the files", kind, name)
	}
	return value, nil
}
