package admin

import (
	"context"
	"net/http"
)

const drainPath = "/v1/drain"

// Drain is what is still open.
type Drain struct {
	Draining bool `json:"draining"`
	// Channels counts those that cross the gateway now.
	Channels int `json:"channels"`
	// Sockets counts forwarded and exposed connections, also those that wait for a path.
	Sockets int `json:"sockets"`
}

func handleDrain(mux *http.ServeMux, backend Upgrader) {
	mux.Handle("GET "+drainPath, operation(func(*http.Request) (Drain, error) { return backend.Draining(), nil }))
	mux.Handle("PUT "+drainPath, operation(func(*http.Request) (Drain, error) { return backend.Drain(true), nil }))
	mux.Handle("DELETE "+drainPath, operation(func(*http.Request) (Drain, error) { return backend.Drain(false), nil }))
}

// Draining asks how a drain stands.
func (r Remote) Draining(ctx context.Context) (Drain, error) {
	return request[Drain](ctx, r, http.MethodGet, drainPath)
}

// Drain starts or ends draining.
func (r Remote) Drain(ctx context.Context, draining bool) (Drain, error) {
	method := http.MethodDelete
	if draining {
		method = http.MethodPut
	}
	return request[Drain](ctx, r, method, drainPath)
}
