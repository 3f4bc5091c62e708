// Package harness runs gitopsd among real servers on loopback: etcd,
// kube-apiserver, kube-controller-manager, a Git host and an OCI registry. Only
// the nodes are a stand-in. Tests, benchmarks and the demo all use it.
//
// It never reads or writes the user's kubeconfig, and leaves no process or
// folder behind, however the program that uses it ends.
package harness

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"

	"golang.org/x/crypto/bcrypt"

	"github.com/gitopsd/gitopsd/test/gitserver"
	"github.com/gitopsd/gitopsd/test/harness/programs"
	"github.com/gitopsd/gitopsd/test/manifest"
)

// Namespace is the control namespace.
const Namespace = "argocd"

const labelSecretType = "argocd.argoproj.io/secret-type"

// Options shapes a World. The zero value has gitopsd's defaults, except that registries are polled every second.
type Options struct {
	Cluster ClusterOptions
	// Settings are keys of argocd-cm.
	Settings map[string]string
	// Objects are applied before gitopsd starts. One named like a ConfigMap or Secret of the settings adds to it.
	Objects []manifest.Object
	// Flags are added to every `gitopsd serve`.
	Flags []string
	// NoStart leaves it to the caller to start Gitopsd.
	NoStart bool
}

// World is a cluster with gitopsd's settings and default project, a Git host, a registry and gitopsd.
type World struct {
	// Dir holds the repositories, and gitopsd's cache and log.
	Dir      string
	Cluster  *Cluster
	Git      *gitserver.Server
	Registry *Registry
	Gitopsd  *Gitopsd
	// WebhookSecret is set for GitHub, GitLab, Gogs and Bitbucket Server.
	WebhookSecret string
	// AdminPassword is that of gitopsd's admin account.
	AdminPassword string

	binary  string
	flags   []string
	closers []func()
}

// Start returns when everything is ready. The context only bounds the start; Close ends it.
func Start(ctx context.Context, options Options) (*World, error) {
	w := &World{WebhookSecret: rand.Text(), AdminPassword: rand.Text(), flags: options.Flags}
	if err := w.start(ctx, options); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Close ends every server and removes every folder.
func (w *World) Close() {
	for _, closer := range slices.Backward(w.closers) {
		closer()
	}
	w.closers = nil
}

func (w *World) start(ctx context.Context, options Options) (err error) {
	if w.binary, err = (programs.Finder{}).Gitopsd(ctx); err != nil {
		return err
	}
	var remove func()
	if w.Dir, remove, err = tempDir("gitopsd-world-"); err != nil {
		return err
	}
	w.closers = append(w.closers, remove)
	if w.Git, err = gitserver.Start(filepath.Join(w.Dir, "git")); err != nil {
		return err
	}
	w.Registry = StartRegistry()
	w.closers = append(w.closers, w.Git.Close, w.Registry.Close)
	if w.Cluster, err = StartCluster(ctx, options.Cluster); err != nil {
		return err
	}
	w.closers = append(w.closers, w.Cluster.Close)
	if err := w.install(ctx, options); err != nil {
		return err
	}
	if w.Gitopsd, err = w.NewGitopsd("gitopsd"); err != nil || options.NoStart {
		return err
	}
	return w.Gitopsd.Start(ctx)
}

// NewGitopsd returns a further replica with its own addresses and cache, not yet started.
func (w *World) NewGitopsd(name string) (*Gitopsd, error) {
	g, err := newGitopsd(w.binary, filepath.Join(w.Dir, name), w.Cluster.Gitopsd.Kubeconfig)
	if err != nil {
		return nil, err
	}
	g.Flags = slices.Clone(w.flags)
	w.closers = append(w.closers, g.Kill)
	return g, nil
}

func (w *World) install(ctx context.Context, options Options) error {
	password, err := bcrypt.GenerateFromPassword([]byte(w.AdminPassword), bcrypt.MinCost)
	if err != nil {
		return err
	}
	secret := manifest.Secret("argocd-secret",
		"server.secretkey", rand.Text()+rand.Text(), "admin.password", string(password), "admin.passwordMtime", "2020-01-01T00:00:00Z")
	for _, host := range []string{"github", "gitlab", "gogs", "bitbucketserver"} {
		secret = secret.With(w.WebhookSecret, "stringData", "webhook."+host+".secret")
	}
	if err := w.Cluster.Apply(ctx, manifest.Namespace(Namespace)); err != nil {
		return err
	}
	for _, object := range []manifest.Object{
		secret,
		manifest.ConfigMap("argocd-cm").With(options.Settings, "data"),
		manifest.ConfigMap("argocd-cmd-params-cm"),
		manifest.ConfigMap("argocd-rbac-cm"),
		manifest.ConfigMap("argocd-gpg-keys-cm"),
		manifest.ConfigMap("argocd-ssh-known-hosts-cm", "ssh_known_hosts", w.Git.KnownHosts),
		manifest.ConfigMap("argocd-tls-certs-cm", w.Git.Host, w.Git.CA),
		manifest.ConfigMap("argocd-image-updater-config", "interval", "1s", "registries.conf", w.Registry.Conf()),
		manifest.Secret("argocd-image-updater-secret"),
		manifest.Project("default"),
	} {
		if err := w.Cluster.Create(ctx, object.In(Namespace).Labeled("app.kubernetes.io/part-of", "argocd")); err != nil {
			return fmt.Errorf("creating %s %s: %w", object.Kind(), object.Name(), err)
		}
	}
	return w.Cluster.Apply(ctx, options.Objects...)
}

// RepositorySecret returns the Secret that gives gitopsd the credentials of a
// repository, with further keys as key, value, key, value.
func RepositorySecret(name, url string, data ...string) manifest.Object {
	return manifest.Secret(name, append([]string{"url", url}, data...)...).In(Namespace).Labeled(labelSecretType, "repository")
}
