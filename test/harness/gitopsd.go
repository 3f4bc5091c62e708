package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// Gitopsd is the real `gitopsd serve`. It keeps its addresses, cache and log across restarts.
type Gitopsd struct {
	// Process is the newest run. It is nil before Start.
	*Process
	// URL serves webhooks, the API and the health checks; MetricsURL serves /metrics.
	URL, MetricsURL string
	// Address is the host:port of URL.
	Address  string
	CacheDir string
	// Kubeconfig, Flags and Env may be changed before a Start.
	Kubeconfig string
	Flags, Env []string

	binary, dir, metricsAddress string
}

func newGitopsd(binary, dir, kubeconfig string) (*Gitopsd, error) {
	g := &Gitopsd{binary: binary, dir: dir, Kubeconfig: kubeconfig, CacheDir: filepath.Join(dir, "cache")}
	var err error
	if g.Address, err = FreeAddress(); err != nil {
		return nil, err
	}
	if g.metricsAddress, err = FreeAddress(); err != nil {
		return nil, err
	}
	g.URL, g.MetricsURL = "http://"+g.Address, "http://"+g.metricsAddress
	return g, os.MkdirAll(dir, 0o700)
}

// Command returns a command of the same binary, such as one of the client's. It
// sees neither the user's files nor other programs: gitopsd must need none.
func (g *Gitopsd) Command(args ...string) *exec.Cmd {
	command := exec.Command(g.binary, args...)
	command.Env = append([]string{"PATH=", "HOME=" + g.dir, "TMPDIR=" + g.dir}, g.Env...)
	for _, name := range []string{"GOCOVERDIR", "GORACE"} {
		if value := os.Getenv(name); value != "" {
			command.Env = append(command.Env, name+"="+value)
		}
	}
	return command
}

// Start starts the server, with the flags added for this run only, and waits until it is ready.
func (g *Gitopsd) Start(ctx context.Context, flags ...string) error {
	if err := g.Launch(flags...); err != nil {
		return err
	}
	return g.WaitReady(ctx, func(ctx context.Context) error { return getOK(ctx, g.URL+"/readyz") })
}

// Launch is Start without the wait. An earlier run that is still there is killed.
func (g *Gitopsd) Launch(flags ...string) error {
	g.Kill()
	process, err := StartProcess(g.dir, "gitopsd", g.Command(slices.Concat([]string{
		"serve", "--kubeconfig", g.Kubeconfig, "--namespace", Namespace, "--listen", g.Address,
		"--metrics-listen", g.metricsAddress, "--cache-dir", g.CacheDir, "--insecure",
	}, g.Flags, flags)...))
	if err == nil {
		g.Process = process
	}
	return err
}

// Kill ends the newest run. Unlike the embedded method, it may be deferred before that has begun.
func (g *Gitopsd) Kill() { g.Process.Kill() }

// Request sends a request to a path of URL, and returns the reply's status and body.
func (g *Gitopsd) Request(ctx context.Context, method, path string, header http.Header, body []byte) (status int, reply string, err error) {
	return send(ctx, method, g.URL+path, header, body)
}

// LogIn returns the token of a new session.
func (g *Gitopsd) LogIn(ctx context.Context, username, password string) (string, error) {
	body, _ := json.Marshal(map[string]string{"username": username, "password": password})
	status, reply, err := g.Request(ctx, http.MethodPost, "/api/v1/session", http.Header{"Content-Type": {"application/json"}}, body)
	if err != nil {
		return "", err
	}
	var session struct{ Token string }
	if json.Unmarshal([]byte(reply), &session) != nil || session.Token == "" {
		return "", fmt.Errorf("logging in as %s: status %d: %s", username, status, reply)
	}
	return session.Token, nil
}

// Scrape is Request for a GET of MetricsURL.
func (g *Gitopsd) Scrape(ctx context.Context, path string) (status int, reply string, err error) {
	return send(ctx, http.MethodGet, g.MetricsURL+path, http.Header{}, nil)
}

func send(ctx context.Context, method, url string, header http.Header, body []byte) (status int, reply string, err error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	// A kept connection would be dead after a restart.
	request.Close = true
	maps.Copy(request.Header, header)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return response.StatusCode, string(data), err
}

func getOK(ctx context.Context, url string) error {
	status, reply, err := send(ctx, http.MethodGet, url, nil, nil)
	if err == nil && status != http.StatusOK {
		return fmt.Errorf("%s answered %d: %s", url, status, reply)
	}
	return err
}
