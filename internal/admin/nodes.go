package admin

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

const (
	pingPath   = "/v1/ping"
	forgetPath = "/v1/forget"
)

// Nodes is the part of a Backend that deals with one node.
type Nodes interface {
	Ping(ctx context.Context, node string) (Pong, error)
	Forget(node string) error
}

// Pong is what `seamgate ping --json` prints.
type Pong struct {
	Node string `json:"node"`
	// Transport is "local" for the gateway's own node.
	Transport       string  `json:"transport"`
	Wire            int     `json:"wire"`
	RoundTripMicros float64 `json:"round_trip_us"`
}

func handleNodes(mux *http.ServeMux, backend Nodes) {
	mux.Handle("GET "+pingPath, operation(func(r *http.Request) (Pong, error) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		if timeout, err := time.ParseDuration(r.FormValue("timeout")); err == nil && timeout > 0 {
			defer time.AfterFunc(timeout, cancel).Stop()
		}
		return backend.Ping(ctx, r.FormValue("node"))
	}))
	mux.Handle("POST "+forgetPath, operation(func(r *http.Request) (struct{}, error) {
		return struct{}{}, backend.Forget(r.FormValue("node"))
	}))
}

// Ping has the gateway ping a node. The gateway keeps the timeout, unless that
// is zero, so that its error can say what was in the way.
func (r Remote) Ping(ctx context.Context, node string, timeout time.Duration) (Pong, error) {
	return request[Pong](ctx, r, http.MethodGet, pingPath+"?"+url.Values{"node": {node}, "timeout": {timeout.String()}}.Encode())
}

// Forget has the gateway drop a node that is gone.
func (r Remote) Forget(ctx context.Context, node string) error {
	_, err := request[struct{}](ctx, r, http.MethodPost, forgetPath+"?"+url.Values{"node": {node}}.Encode())
	return err
}
