package admin

import (
	"context"
	"net/http"
)

const reloadPath = "/v1/reload"

// Reloader is the part of a Backend that reads its settings and keys again.
type Reloader interface {
	Reload(ctx context.Context) (Reload, error)
}

// Reload is what `seamgate reload --json` prints. Settings are named as their
// flags are, without the dashes.
type Reload struct {
	// Applied names the settings that changed and are in force.
	Applied List[string] `json:"applied"`
	// NeedsTakeover and NeedsRestart name those that differ from the running ones
	// still. Every reload lists them again.
	NeedsTakeover List[string] `json:"needs_takeover"`
	NeedsRestart  List[string] `json:"needs_restart"`
	// Keys are the fingerprints that the gateway holds now, the one in use first.
	Keys        List[string] `json:"keys"`
	KeysChanged bool         `json:"keys_changed"`
	Warnings    List[string] `json:"warnings"`
}

func handleReload(mux *http.ServeMux, backend Reloader) {
	mux.Handle("POST "+reloadPath, operation(func(r *http.Request) (Reload, error) { return backend.Reload(r.Context()) }))
}

// Reload returns once the new settings are in force. If the gateway answers with
// an error, nothing has changed.
func (r Remote) Reload(ctx context.Context) (Reload, error) {
	return request[Reload](ctx, r, http.MethodPost, reloadPath)
}
