package replicas

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gitopsd/gitopsd/test/e2e"
	"github.com/gitopsd/gitopsd/test/harness"
	"github.com/gitopsd/gitopsd/test/manifest"
	"github.com/gitopsd/gitopsd/test/must"
	"github.com/gitopsd/gitopsd/test/natsserver"
)

// Polling takes longer than any of these tests waits, so each push here travels by its webhook.

func TestAStandbyTakesWebhooksAndTakesOverFromALeaderThatStops(t *testing.T) {
	c := e2e.Alone(t)
	leader, standby := start(c, "a"), start(c, "b")
	f := newFleet(c, 2)
	f.deployed(c.Head("main"))
	f.push(standby)
	c.Equal([]int{f.share(leader), f.share(standby)}, []int{2, 0})

	c.Must(leader.Terminate(c.Context()))
	f.push(standby)
	c.Equal(f.share(standby), 2)
}

func TestAFrozenReplicaThatWakesWritesNothing(t *testing.T) {
	onBothBuses(t, func(c *e2e.Case, p pair) {
		f := newFleet(c, 8)
		f.deployed(c.Head("main"))
		// It is frozen in the middle of a sync, and wakes with that, the old commit, and news of objects that no longer match it.
		c.Must(announce(c, p.first, f.commit()))
		c.Eventually("a sync has begun", f.anyAtThisRound)
		c.Must(p.first.Signal(syscall.SIGSTOP))
		f.push(p.second)
		c.Eventually("the other has all the work", func() bool { return f.share(p.second) == allApps(c) })

		before := len(writes(c))
		nothingIsWritten := func() {
			time.Sleep(e2e.Quiet)
			if late := writes(c)[before:]; len(late) > 0 {
				c.T.Fatal("it wrote:", late)
			}
		}
		c.Must(p.first.Signal(syscall.SIGCONT))
		c.Eventually("it has a Lease again", func() bool { return c.LiveIn(harness.Namespace, "Lease", "gitopsd-a") != nil })
		nothingIsWritten()

		// Nor does it bring the old commit back when its turn comes.
		c.Must(p.second.Terminate(c.Context()))
		c.Eventually("it has all the work", func() bool { return f.share(p.first) == allApps(c) })
		nothingIsWritten()
	})
}

func (f *fleet) anyAtThisRound() bool {
	return slices.ContainsFunc(list(f.Case, "ConfigMap", ""), func(object manifest.Object) bool {
		return strings.HasPrefix(object.Namespace(), f.Name) && object.Data("round") == fmt.Sprint(f.round)
	})
}

func allApps(c *e2e.Case) int { return len(list(c, "Application", harness.Namespace)) }

// writes returns what gitopsd has written, less Leases, and the Events that trickle out after a sync.
// A request that was half sent at a freeze does arrive, and is refused.
func writes(c *e2e.Case) (found []string) {
	requests, err := c.Cluster.Requests()
	c.Must(err)
	for _, request := range requests {
		if object := request.Object; request.Write() && request.Response.Code < 400 && object.Resource != "leases" && object.Resource != "events" {
			found = append(found, fmt.Sprint(request, " ", request.Response.Code))
		}
	}
	return found
}

func TestNotificationsGoOnWhenTheShareOfTheWorkChanges(t *testing.T) {
	c := e2e.Alone(t)
	p := sharingOverNATS(c)
	in, subscribed := newInbox(c)
	in.door.Lock()
	open := sync.OnceFunc(in.door.Unlock)
	defer open()
	first := c.Commit(atRound(c, 0, "app"))
	app := c.CreateApp(p.onFirst, subscribed)
	c.Eventually("the first is on its way", in.holds(first))
	second := c.Commit(atRound(c, 1, "app"))
	app.Refresh()
	app.Wait(e2e.Deployed(second))

	c.Must(p.second.Terminate(c.Context()))
	c.Eventually("one has all the work", func() bool { return worksOn(c, p.first, c.Name+`[^"]*`) == allApps(c) })
	open()
	c.Eventually("the second follows", in.holds(first, second))
}

func TestThreeReplicasShareTheWorkOverNATS(t *testing.T) {
	c := e2e.Alone(t)
	nats := natsserver.Start(t)
	var all []*harness.Gitopsd
	for _, name := range []string{"a", "b", "c"} {
		all = append(all, start(c, name, "--bus", nats.URL()))
	}
	const size = 30
	f := newFleet(c, size)
	f.deployed(c.Head("main"))
	c.Eventually("each has about a third", func() bool {
		a, b, c := f.share(all[0]), f.share(all[1]), f.share(all[2])
		return a+b+c == size && min(a, b, c) >= size/6
	})

	t.Log("any replica takes a webhook or an API call")
	for _, g := range all {
		f.push(g)
	}
	commit, token := f.commit(), must.Get(all[0].LogIn(c.Context(), "admin", c.AdminPassword))
	for _, g := range all {
		path := fmt.Sprintf("/api/v1/applications/%s-0?refresh=normal", c.Name)
		_, reply, err := g.Request(c.Context(), http.MethodGet, path, http.Header{"Authorization": {"Bearer " + token}}, nil)
		c.Must(err)
		c.Contains(reply, commit)
	}

	t.Log("an outage of NATS loses nothing")
	nats.Stop()
	commit = f.commit()
	c.Must(announce(c, all[0], commit))
	nats.Restart()
	f.deployed(commit)

	t.Log("the Applications of a killed replica move")
	all[2].Kill()
	killed := time.Now()
	f.push(all[1])
	t.Log("they had the next commit after", time.Since(killed).Round(100*time.Millisecond))
	c.Equal(f.share(all[0])+f.share(all[1]), size)

	t.Log("while NATS stays away, polling converges")
	nats.Stop()
	c.SetConfig("timeout.reconciliation", "1s")
	f.deployed(f.commit())
}

func TestAnEdgeClusterHearsThePushesThatTheHubReceives(t *testing.T) {
	c := e2e.Alone(t)
	nats := natsserver.Start(t)
	// A hub of its own namespace knows as little of these Applications as one in another cluster would.
	hub := start(c, "hub", "--bus", nats.URL(), "--namespace", c.Name)
	start(c, "edge", "--bus", nats.URL(), "--bus-listen-only")
	f := newFleet(c, 1)
	f.deployed(c.Head("main"))
	f.push(hub)
}

func TestAnApplicationFollowsItsDestinationToAnotherReplica(t *testing.T) {
	c := e2e.Alone(t)
	nats := natsserver.Start(t)
	a, _ := start(c, "a", "--bus", nats.URL()), start(c, "b", "--bus", nats.URL())
	f := newFleet(c, 1)
	f.deployed(c.Head("main"))
	for first, i := f.share(a), 1; f.share(a) == first; i++ {
		c.Apply(manifest.Namespace(f.namespace(i)))
		f.apps[0].Patch("spec: {destination: {namespace: " + f.namespace(i) + "}}")
		c.Eventually("it is deployed there", func() bool { return c.LiveIn(f.namespace(i), "ConfigMap", "round") != nil })
		f.push(a)
	}
}
