// Package natsserver runs a real NATS server with JetStream on loopback, inside the test's process.
package natsserver

import (
	"errors"
	"net"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// Server keeps its address and its streams across restarts.
type Server struct {
	// Address is host:port.
	Address string

	t       testing.TB
	options *server.Options
	running *server.Server
}

// Options are those of a server on a free port that keeps its streams in the folder.
func Options(dir string) *server.Options {
	return &server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: dir, NoLog: true, NoSigs: true}
}

// Run starts a server outside a test, and returns when it takes connections.
func Run(options *server.Options) (*server.Server, error) {
	started, err := server.NewServer(options)
	if err != nil {
		return nil, err
	}
	started.Start()
	if !started.ReadyForConnections(time.Minute) {
		return nil, errors.New("NATS did not start")
	}
	return started, nil
}

// Start returns a server that runs until the test ends. The edits may add accounts or TLS.
func Start(t testing.TB, edits ...func(*server.Options)) *Server {
	t.Helper()
	s := &Server{t: t, options: Options(t.TempDir())}
	for _, edit := range edits {
		edit(s.options)
	}
	s.Restart()
	t.Cleanup(s.Stop)
	return s
}

// URL is the server's, without credentials.
func (s *Server) URL() string { return "nats://" + s.Address }

// Stop ends the server, if it runs.
func (s *Server) Stop() {
	if s.running != nil {
		s.running.Shutdown()
		s.running.WaitForShutdown()
		s.running = nil
	}
}

// LoseData makes the next start that of a server with an empty disk.
func (s *Server) LoseData() { s.options.StoreDir = s.t.TempDir() }

// Restart stops the server if it runs, and starts it.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	started, err := Run(s.options.Clone())
	if err != nil {
		s.t.Fatal(err)
	}
	address := started.Addr().(*net.TCPAddr)
	s.running, s.Address, s.options.Port = started, address.String(), address.Port
}
