package events_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/gitopsd/gitopsd/events"
	"github.com/gitopsd/gitopsd/test/must"
	"github.com/gitopsd/gitopsd/test/natsserver"
)

func link(t *testing.T, config events.NATSConfig) events.Link {
	t.Helper()
	l, err := events.NATS(config)
	must.Succeed(t, err)
	return l
}

// peer is a bus that notes the repository or Application of each event that it hears.
type peer struct {
	*events.Bus
	heard chan string
}

func newPeer(t *testing.T, config events.NATSConfig) peer {
	t.Helper()
	p := peer{heard: make(chan string, 100)}
	p.Bus = running(t, []events.Link{link(t, config)}, func(bus *events.Bus) {
		events.Subscribe(bus, "test", func(e *events.GitPushed) { p.heard <- e.Repository })
		events.Subscribe(bus, "test", func(e *events.ImagePushed) { p.heard <- e.Image })
		events.Subscribe(bus, "test", func(e *events.SyncFinished) { p.heard <- e.App })
	})
	return p
}

func (p peer) push(repository string) {
	p.Publish(&events.GitPushed{Repository: repository, Via: "github"})
}

func hear(t *testing.T, want string, peers ...peer) {
	t.Helper()
	for i, p := range peers {
		select {
		case got := <-p.heard:
			if got != want {
				t.Fatalf("peer %d heard %s, want %s", i, got, want)
			}
		case <-time.After(time.Minute):
			t.Fatalf("peer %d did not hear %s", i, want)
		}
	}
}

func TestReplicasHearEachOthersHintsOnceAndNothingElse(t *testing.T) {
	config := events.NATSConfig{URL: natsserver.Start(t).URL()}
	a, b := newPeer(t, config), newPeer(t, config)
	a.Publish(&events.SyncFinished{App: "own sync"})
	hear(t, "own sync", a)
	a.Publish(&events.GitPushed{Repository: "own poll", Via: "poll"})
	hear(t, "own poll", a)
	a.push("first")
	hear(t, "first", a, b)
	b.Publish(&events.ImagePushed{Image: "image", Via: "harbor"})
	hear(t, "image", a, b)
	b.push("last")
	hear(t, "last", a, b)
}

func TestEveryEventCanBeReadFromNATS(t *testing.T) {
	url := natsserver.Start(t).URL()
	conn, err := nats.Connect(url)
	must.Succeed(t, err)
	defer conn.Close()
	subscription, err := conn.SubscribeSync("gitopsd.sync.finished")
	must.Succeed(t, err)
	must.Succeed(t, conn.Flush())
	id := newPeer(t, events.NATSConfig{URL: url}).Publish(&events.SyncFinished{App: "argocd/shop"})
	message, err := subscription.NextMsg(time.Minute)
	must.Succeed(t, err)
	if text := string(message.Data); !strings.Contains(text, id) || !strings.Contains(text, `"app":"argocd/shop"`) {
		t.Errorf("the message is %s", text)
	}
}

func TestAnOutageLosesNoHint(t *testing.T) {
	nats := natsserver.Start(t)
	config := events.NATSConfig{URL: nats.URL()}
	a, b := newPeer(t, config), newPeer(t, config)
	a.push("before")
	hear(t, "before", a, b)
	for _, name := range []string{"with its disk", "without its disk"} {
		nats.Stop()
		a.push(name)
		hear(t, name, a)
		nats.Restart()
		hear(t, name, b)
		nats.LoseData()
	}
}

func TestAnEdgeHearsTheHubAndNeedsNoRightToPublishEvents(t *testing.T) {
	nats := natsserver.Start(t, func(o *server.Options) {
		o.Users = []*server.User{{Username: "hub", Password: "secret"}, {Username: "edge", Password: "other", Permissions: &server.Permissions{
			Publish: &server.SubjectPermission{Allow: []string{"$JS.API.INFO", "$JS.API.STREAM.NAMES", "$JS.API.CONSUMER.*.GITOPSD.>", "$JS.ACK.GITOPSD.>"}},
		}}}
	})
	edge := newPeer(t, events.NATSConfig{URL: "nats://edge:other@" + nats.Address, ListenOnly: true})
	hub := newPeer(t, events.NATSConfig{URL: "nats://hub:secret@" + nats.Address})
	edge.push("at the edge")
	hear(t, "at the edge", edge)
	hub.push("at the hub")
	hear(t, "at the hub", hub, edge)
}

func TestBothSidesProveThemselvesWithTLS(t *testing.T) {
	certFile, keyFile := selfSigned(t)
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	must.Succeed(t, err)
	trusted := x509.NewCertPool()
	trusted.AddCert(pair.Leaf)
	nats := natsserver.Start(t, func(o *server.Options) {
		o.TLSConfig = &tls.Config{Certificates: []tls.Certificate{pair}, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert}
		o.TLSTimeout = 30
	})
	config := events.NATSConfig{URL: "tls://" + nats.Address, CAFile: certFile, CertFile: certFile, KeyFile: keyFile}
	a, b := newPeer(t, config), newPeer(t, config)
	a.push("from a peer")
	hear(t, "from a peer", a, b)
	refused(t, events.NATSConfig{URL: config.URL, CAFile: certFile})
	otherCA, _ := selfSigned(t)
	refused(t, events.NATSConfig{URL: config.URL, CAFile: otherCA, CertFile: certFile, KeyFile: keyFile})
}

func TestACredentialsFileLetsAReplicaIn(t *testing.T) {
	nats, credentials := natsserver.StartWithCredentials(t)
	config := events.NATSConfig{URL: nats.URL(), CredentialsFile: credentials}
	a, b := newPeer(t, config), newPeer(t, config)
	a.push("from a peer")
	hear(t, "from a peer", a, b)
	refused(t, events.NATSConfig{URL: nats.URL()})
}

func refused(t *testing.T, config events.NATSConfig) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	if events.Connects(ctx, link(t, config)) {
		t.Errorf("%+v was let in", config)
	}
}

func selfSigned(t *testing.T) (certFile, keyFile string) {
	public, private, err := ed25519.GenerateKey(nil)
	must.Succeed(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must.Succeed(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must.Succeed(t, err)
	certFile, keyFile = filepath.Join(t.TempDir(), "tls.crt"), filepath.Join(t.TempDir(), "tls.key")
	must.Succeed(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600))
	must.Succeed(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return certFile, keyFile
}

func TestABadConfigurationIsNamedWithoutItsPassword(t *testing.T) {
	const url = "nats://127.0.0.1:4222"
	for want, config := range map[string]events.NATSConfig{
		"nats://HOST:PORT": {URL: "http://user:hunter2@127.0.0.1"},
		"tls://HOST:PORT":  {URL: url + ",user:hunter2@127.0.0.1"},
		"missing.creds":    {URL: url, CredentialsFile: "missing.creds"},
		"missing-ca.pem":   {URL: url, CAFile: "missing-ca.pem"},
		"missing.crt":      {URL: url, CertFile: "missing.crt", KeyFile: "missing.key"},
	} {
		if _, err := events.NATS(config); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v gave %v, want %s", config, err, want)
		}
	}
}

func TestARefusedEventDoesNotBlockTheHintsBehindIt(t *testing.T) {
	nats := natsserver.Start(t, func(o *server.Options) {
		o.Users = []*server.User{{Username: "hub", Password: "secret", Permissions: &server.Permissions{
			Publish: &server.SubjectPermission{Deny: []string{"gitopsd.sync.>"}},
		}}}
	})
	config := events.NATSConfig{URL: "nats://hub:secret@" + nats.Address}
	a, b := newPeer(t, config), newPeer(t, config)
	a.Publish(&events.SyncFinished{App: "refused"})
	hear(t, "refused", a)
	for _, name := range []string{"first", "second"} {
		a.push(name)
		hear(t, name, a, b)
	}
}
