package meter

import (
	"bytes"
	"context"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
)

// Relay is another loopback address of an API server. It passes bytes on, so TLS is between the client and the server.
type Relay struct {
	net.Listener
	// Config reaches the server through the relay.
	Config *rest.Config
	// Used says that a client has connected.
	Used atomic.Bool
}

// StartRelay adds a round trip, which may be zero, to the way to a server.
func StartRelay(ctx context.Context, server *rest.Config, roundTrip time.Duration) (*Relay, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &Relay{Listener: listener, Config: rest.CopyConfig(server)}
	r.Config.Host = "https://" + listener.Addr().String()
	go func() {
		for {
			in, err := listener.Accept()
			if err != nil {
				return
			}
			r.Used.Store(true)
			out, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(server.Host, "https://"))
			if err != nil {
				_ = in.Close()
				continue
			}
			go forward(in, out, roundTrip/2)
			go forward(out, in, roundTrip/2)
		}
	}()
	return r, nil
}

// forward goes on reading while earlier bytes wait, so that the delay does not limit the throughput.
func forward(from, to net.Conn, delay time.Duration) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	underWay := make(chan chunk, 1024)
	defer close(underWay)
	go func() {
		defer to.Close()
		for next := range underWay {
			time.Sleep(time.Until(next.due))
			_, _ = to.Write(next.data) // The opposite direction sees the failure too, and ends both.
		}
	}()
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		underWay <- chunk{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
		if err != nil {
			return
		}
	}
}
