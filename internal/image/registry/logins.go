package registry

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os/exec"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/gitopsd/gitopsd/internal/api/imageref"
	"github.com/gitopsd/gitopsd/internal/platform/cache"
	"github.com/gitopsd/gitopsd/internal/platform/redact"
)

const (
	dockerLoginLifetime = 10 * time.Minute
	longestOutput       = 64 << 10
)

// loginCache keeps the logins that cost a run of a program.
type loginCache struct {
	timeout time.Duration
	entries *lru.Cache[string, cachedLogin]
	flights singleflight.Group
}

type cachedLogin struct {
	login   authn.AuthConfig
	fetched time.Time
}

func newLoginCache(timeout time.Duration) *loginCache {
	return &loginCache{timeout: timeout, entries: cache.New[string, cachedLogin](cachedHosts)}
}

func (c *loginCache) fromProgram(
	ctx context.Context, program string, lifetime time.Duration, refused *authn.AuthConfig,
) (authn.AuthConfig, error) {
	return c.get(ctx, formExt+":"+program, lifetime, refused, func(ctx context.Context) (authn.AuthConfig, error) {
		output, err := run(ctx, "", program)
		if err != nil {
			return authn.AuthConfig{}, err
		}
		return parseLogin(output)
	})
}

// fromDocker looks up the host that is asked, so that a mirror never gets the login of the registry it stands for.
func (c *loginCache) fromDocker(ctx context.Context, e *endpoint, refused *authn.AuthConfig) (authn.AuthConfig, error) {
	host := imageref.CanonicalHost(e.api.Host)
	lifetime := cmp.Or(e.credsExpire, dockerLoginLifetime)
	return c.get(ctx, host, lifetime, refused, func(ctx context.Context) (authn.AuthConfig, error) {
		return dockerLogin(ctx, host)
	})
}

// get serves a login until its lifetime, if it has one, is over or a registry refuses it.
func (c *loginCache) get(ctx context.Context, key string, lifetime time.Duration, refused *authn.AuthConfig,
	fetch func(context.Context) (authn.AuthConfig, error),
) (authn.AuthConfig, error) {
	if cached, found := c.entries.Get(key); found {
		if (lifetime == 0 || time.Since(cached.fetched) < lifetime) && (refused == nil || *refused != cached.login) {
			return cached.login, nil
		}
	}
	flight := c.flights.DoChan(key, func() (any, error) {
		// Others may be waiting for the result, so it outlives the first caller.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.timeout)
		defer cancel()
		login, err := fetch(ctx)
		if err == nil {
			c.entries.Add(key, cachedLogin{login: login, fetched: time.Now()})
		}
		return login, err
	})
	select {
	case result := <-flight:
		return result.Val.(authn.AuthConfig), result.Err
	case <-ctx.Done():
		return authn.AuthConfig{}, ctx.Err()
	}
}

// run returns what a program printed. Its complaints go to the log and not into
// the error, which tenants see.
func run(ctx context.Context, input, program string, args ...string) (string, error) {
	var stdout, stderr cappedOutput
	command := exec.CommandContext(ctx, program, args...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(input), &stdout, &stderr
	command.WaitDelay = time.Second // A child that it left behind may hold the pipes open.
	err := command.Run()
	if err == nil {
		return string(stdout), nil
	}
	if len(stderr) > 0 {
		slog.Warn("a program that gives registry logins failed",
			"program", program, "stderr", redact.Text(fmt.Sprintf("%.500s", string(stderr))))
	}
	return string(stdout), fmt.Errorf("running %s: %w", program, cmp.Or(ctx.Err(), err))
}

type cappedOutput []byte

func (o *cappedOutput) Write(data []byte) (int, error) {
	if len(*o)+len(data) > longestOutput {
		return 0, fmt.Errorf("it printed more than %d bytes", longestOutput)
	}
	*o = append(*o, data...)
	return len(data), nil
}
