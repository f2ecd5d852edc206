package e2e

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

func TestNetHTTPRunsOverDialAndListen(t *testing.T) {
	t.Parallel()
	cluster := clusterOver(t, "tcp")
	forward := harness.Address(t)
	a := cluster.Start("a", "--wire", "1", "--forward", forward+"=web@b")
	b := cluster.Start("b", "--wire", "1-2")
	cluster.WaitMembers()

	// The server returns each body, and holds back the second half until told.
	secondHalf := make(chan struct{}, 1)
	var connections atomic.Int64
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			if err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
				return
			}
			_, _ = w.Write(body[:len(body)/2])
			_ = http.NewResponseController(w).Flush()
			select {
			case <-secondHalf:
				_, _ = w.Write(body[len(body)/2:])
			case <-r.Context().Done():
			}
		}),
		ConnContext: func(ctx context.Context, _ net.Conn) context.Context {
			connections.Add(1)
			return ctx
		},
	}
	listener, err := b.Attach().Listen("web")
	noError(t, err)
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	post := func(transport *http.Transport, host string, sizeBytes int, meanwhile func()) {
		t.Helper()
		body := noise(3, sizeBytes)
		request, err := http.NewRequestWithContext(harness.Context(t), http.MethodPost, "http://"+host, bytes.NewReader(body))
		noError(t, err)
		response, err := transport.RoundTrip(request)
		noError(t, err)
		defer response.Body.Close()
		meanwhile()
		secondHalf <- struct{}{}
		got, err := io.ReadAll(response.Body)
		noError(t, err)
		wantSameBytes(t, "the response", got, body)
	}

	caller := a.Attach()
	dialled := &http.Transport{MaxConnsPerHost: 1, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return caller.Dial(ctx, "web@b")
	}}
	defer dialled.CloseIdleConnections()
	post(dialled, "web", 10, func() {})
	post(dialled, "web", 4<<20, func() {
		a.Restart(syscall.SIGKILL)
		b.Restart(syscall.SIGKILL)
	})
	post(dialled, "web", 10, func() {})
	if got := connections.Load(); got != 1 {
		t.Errorf("three requests and the death of both gateways took %d connections, want 1", got)
	}

	forwarded := new(http.Transport)
	defer forwarded.CloseIdleConnections()
	post(forwarded, forward, 1<<20, func() {})
	a.WaitLink(b, "tcp", 1)
}
