// Package argocd runs a tuned Argo CD in the place of a world's gitopsd, to
// measure the two alike and to switch between them.
package argocd

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gitopsd/gitopsd/test/harness"
)

// The tuning: many workers, a client that is not throttled, and no pause between
// waves.
var (
	tunedFlags = []string{"--status-processors=50", "--operation-processors=25", "--kubectl-parallelism-limit=50"}
	tunedEnv   = []string{"ARGOCD_K8S_CLIENT_QPS=1000", "ARGOCD_K8S_CLIENT_BURST=2000", "ARGOCD_SYNC_WAVE_DELAY=0"}
)

// Installation is the parts of Argo CD that sync Applications and generate them. It takes
// webhooks at the address of the world's gitopsd, and uses its account, so only one of the two may run.
type Installation struct {
	world   *harness.World
	running []*harness.Process
}

// New returns an installation that is not yet started. Call Prepare before the world is started.
func New(world *harness.World) *Installation { return &Installation{world: world} }

// Processes are those of the last start.
func (a *Installation) Processes() []*harness.Process { return a.running }

// Kill ends every part as kill -9 does.
func (a *Installation) Kill() {
	for _, process := range a.running {
		process.Kill()
	}
}

// Start returns when webhooks are taken.
func (a *Installation) Start(ctx context.Context) error {
	dir := filepath.Join(a.world.Dir, "argocd")
	if err := os.MkdirAll(filepath.Join(dir, "empty"), 0o700); err != nil {
		return err
	}
	parts, err := a.parts()
	if err != nil {
		return err
	}
	a.running = nil
	for _, part := range parts {
		command := exec.Command(part.command[0], part.command[1:]...)
		command.Env = a.environment(dir, part.name)
		process, err := harness.StartProcess(dir, part.name, command)
		if err != nil {
			return err
		}
		a.running = append(a.running, process)
	}
	return a.running[len(a.running)-1].WaitReady(ctx, func(ctx context.Context) error {
		status, reply, err := a.world.Gitopsd.Request(ctx, http.MethodGet, "/healthz", nil, nil)
		if err == nil && status != http.StatusOK {
			return fmt.Errorf("/healthz answered %d: %s", status, reply)
		}
		return err
	})
}

// part is one process. Its name tells the argocd program which server to be.
type part struct {
	name    string
	command []string
}

// parts ends with the server that takes webhooks.
func (a *Installation) parts() ([]part, error) {
	const host = "127.0.0.1"
	var ports [9]string
	for i := range ports {
		address, err := harness.FreeAddress()
		if err != nil {
			return nil, err
		}
		ports[i] = strings.TrimPrefix(address, host+":")
	}
	// Nothing listens at absent, which stands for the parts that are left out.
	redis, repo, absent, other := ports[0], ports[1], host+":"+ports[2], ports[3:]
	cache, renderer := "--redis="+host+":"+redis, host+":"+repo
	server := func(name string, flags ...string) part {
		return part{"argocd-" + name, append([]string{"argocd", "--loglevel=warn"}, flags...)}
	}
	return []part{
		{"redis", []string{"redis-server", "--bind", host, "--port", redis, "--save", ""}},
		server("repo-server", cache, "--disable-tls", "--address="+host, "--port="+repo, "--metrics-address="+host, "--metrics-port="+other[0]),
		server("application-controller", append([]string{
			cache, "--repo-server=" + renderer, "--repo-server-plaintext", "--commit-server=" + absent, "--metrics-port=" + other[1],
		}, tunedFlags...)...),
		server("applicationset-controller", "--argocd-repo-server="+renderer, "--repo-server-plaintext",
			"--webhook-addr="+host+":"+other[2], "--metrics-addr="+host+":"+other[3], "--probe-addr="+host+":"+other[4]),
		server("server", cache, "--repo-server="+renderer, "--repo-server-plaintext", "--dex-server="+absent, "--insecure",
			"--address="+host, "--port="+strings.TrimPrefix(a.world.Gitopsd.Address, host+":"), "--metrics-address="+host, "--metrics-port="+other[5]),
	}, nil
}

// environment stands in for a pod: its account, and the folders that would be mounted.
func (a *Installation) environment(dir, name string) []string {
	env := append([]string{
		"ARGOCD_BINARY_NAME=" + name, "PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir,
		"KUBECONFIG=" + a.world.Cluster.Gitopsd.Kubeconfig, "ARGOCD_FAKE_IN_CLUSTER=true",
		"ARGOCD_GPG_ENABLED=false", "ARGOCD_ASK_PASS_SOCK=" + filepath.Join(dir, "askpass"),
	}, tunedEnv...)
	for _, folder := range []string{"GPG_DATA_PATH", "TLS_DATA_PATH", "SSH_DATA_PATH", "PLUGINSOCKFILEPATH"} {
		env = append(env, "ARGOCD_"+folder+"="+filepath.Join(dir, "empty"))
	}
	return env
}
