package argocd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/gitopsd/gitopsd/test/harness/programs"
)

// needed are Argo CD and what it runs.
var needed = []programs.Program{
	programs.Argocd,
	{Name: "redis-server", Package: "redis-server", Version: "8.8.0"},
	{Name: "helm", Package: "kubernetes-helm", Version: "3.19.0"},
	{Name: "kustomize", Package: "kustomize", Version: "5.8.1"},
}

// OnPath reports whether Prepare has nothing to fetch for Argo CD.
func OnPath() bool {
	return !slices.ContainsFunc(needed, func(program programs.Program) bool {
		_, err := exec.LookPath(program.Name)
		return err != nil
	})
}

// Prepare puts Argo CD's programs on PATH, and leaves the machine's network. Call it
// first, since it may start the calling program afresh.
func Prepare(ctx context.Context) error {
	for _, program := range needed {
		path, err := programs.Finder{}.Find(ctx, program)
		if err != nil {
			return err
		}
		if err := os.Setenv("PATH", os.Getenv("PATH")+":"+filepath.Dir(path)); err != nil {
			return err
		}
	}
	return isolate(ctx)
}

// isolate starts this program afresh in a network namespace that has only
// loopback, and returns nil once it is there. Argo CD's controller serves its
// metrics on every interface, with no flag to say otherwise.
func isolate(ctx context.Context) error {
	interfaces, err := net.Interfaces()
	if err != nil || !slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp }) {
		return err
	}
	// Nothing can be fetched from in there.
	var finder programs.Finder
	_, etcdErr := finder.Etcd(ctx)
	_, serverErr := finder.Find(ctx, programs.Kubernetes("kube-apiserver"))
	_, controllersErr := finder.Find(ctx, programs.Kubernetes("kube-controller-manager"))
	_, gitopsdErr := finder.Gitopsd(ctx)
	self, selfErr := os.Executable()
	if err := errors.Join(etcdErr, serverErr, controllersErr, gitopsdErr, selfErr); err != nil {
		return err
	}
	enter := []string{"unshare", "--map-root-user", "--net", "sh", "-c", `PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"`, "sh"}
	trial := exec.CommandContext(ctx, enter[0], slices.Concat(enter[1:], []string{"true"})...)
	if output, err := trial.CombinedOutput(); err != nil {
		return fmt.Errorf("keeping Argo CD off the network needs unshare, ip and user namespaces: %w\n%s", err, output)
	}
	return syscall.Exec(trial.Path, slices.Concat(enter, []string{self}, os.Args[1:]), os.Environ())
}
