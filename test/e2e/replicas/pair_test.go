package replicas

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/gitopsd/gitopsd/test/e2e"
	"github.com/gitopsd/gitopsd/test/harness"
	"github.com/gitopsd/gitopsd/test/natsserver"
)

const notifications = "argocd-notifications-cm"

// pair is two replicas. The first works on the Applications that have the edit onFirst, and the
// second on those with onSecond, unless it only stands by. Their objects must name a namespace.
type pair struct {
	first, second     *harness.Gitopsd
	onFirst, onSecond e2e.Edit
}

func leaderAndStandby(c *e2e.Case) pair {
	return pair{start(c, "a"), start(c, "b"), e2e.Into("one"), e2e.Into("another")}
}

func sharingOverNATS(c *e2e.Case) pair {
	nats, credentials := natsserver.StartWithCredentials(c.T)
	second, err := c.NewGitopsd(c.Name + "-b")
	c.Must(err)
	second.Env, second.Flags = []string{"GITOPSD_BUS=" + nats.URL()}, []string{"--replica-name", "b", "--bus-credentials", credentials}
	p := pair{first: start(c, "a", "--bus", nats.URL(), "--bus-credentials", credentials), second: launch(c, second, "b")}
	c.Eventually("both are on the bus", func() bool {
		return p.first.LogTail(1, "bus is connected") != "" && second.LogTail(1, "bus is connected") != ""
	})
	empty := c.NewRepo(c.Name + "-probe")
	c.CommitTo(empty, "main", e2e.Files{"app/README.md": "Nothing to deploy."})
	for i := 0; p.onFirst == nil || p.onSecond == nil; i++ {
		into := e2e.Into(fmt.Sprint("probe-", i))
		probe := c.CreateApp(e2e.Suffix(fmt.Sprint("probe-", i)), e2e.RepoURL(empty.URL), into, e2e.Manual)
		if probe.Wait(e2e.Synced); worksOn(c, p.first, probe.Name) == 1 {
			p.onFirst = into
		} else {
			p.onSecond = into
		}
	}
	return p
}

// onBothBuses runs a test with a leader and a standby, and with two replicas that share the work.
func onBothBuses(t *testing.T, test func(*e2e.Case, pair)) {
	for name, begin := range map[string]func(*e2e.Case) pair{"in process": leaderAndStandby, "NATS": sharingOverNATS} {
		t.Run(name, func(t *testing.T) {
			c := e2e.Alone(t)
			test(c, begin(c))
		})
	}
}

// inbox receives notifications, but answers none while its door is locked.
type inbox struct {
	door sync.RWMutex

	mu       sync.Mutex
	messages []string
}

func newInbox(c *e2e.Case) (_ *inbox, subscribed e2e.Edit) {
	in := &inbox{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		in.mu.Lock()
		in.messages = append(in.messages, string(body))
		in.mu.Unlock()
		in.door.RLock()
		defer in.door.RUnlock()
	}))
	c.T.Cleanup(server.Close)
	c.SetConfigIn(notifications, "service.webhook."+c.Name, "url: "+server.URL)
	return in, e2e.Annotated("notifications.argoproj.io/subscribe.on-deployed."+c.Name, "")
}

func (in *inbox) holds(want ...string) func() bool {
	return func() bool {
		in.mu.Lock()
		defer in.mu.Unlock()
		return slices.Equal(in.messages, want)
	}
}
