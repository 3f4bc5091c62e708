package kube

import (
	"io"
	"net/http"

	"github.com/gitopsd/gitopsd/internal/fence"
)

// fenced refuses the writes of work that may have passed to another replica.
type fenced struct{ next http.RoundTripper }

func (f fenced) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		if err := fence.Check(request.Context()); err != nil {
			if request.Body != nil {
				request.Body.Close()
			}
			return nil, err
		}
		if request.Body != nil {
			request = request.WithContext(request.Context())
			request.Body = fencedBody{request.Body, func() error { return fence.Check(request.Context()) }}
		}
	}
	return f.next.RoundTrip(request)
}

// WrappedRoundTripper lets client-go reach the transport beneath.
func (f fenced) WrappedRoundTripper() http.RoundTripper { return f.next }

// fencedBody asks again when the transport takes the bytes, which may be long after RoundTrip began.
type fencedBody struct {
	io.ReadCloser
	check func() error
}

func (b fencedBody) Read(buffer []byte) (int, error) {
	if err := b.check(); err != nil {
		return 0, err
	}
	return b.ReadCloser.Read(buffer)
}
