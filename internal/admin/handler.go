package admin

import (
	"encoding/json"
	"net/http"
)

const statusPath = "/v1/status"

// Backend is the gateway as the commands see it. Its methods are called
// concurrently.
type Backend interface {
	Status() Status
	StatusWithChannels() Status
	Nodes
}

// Handler answers a Remote's requests from backend.
func Handler(backend Backend) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET "+statusPath, operation(func(r *http.Request) (Status, error) {
		if r.URL.Query().Has("channels") {
			return backend.StatusWithChannels(), nil
		}
		return backend.Status(), nil
	}))
	handleNodes(mux, backend)
	if upgrader, ok := backend.(Upgrader); ok {
		handleUpgrades(mux, upgrader)
	}
	if reloader, ok := backend.(Reloader); ok {
		handleReload(mux, reloader)
	}
	if catalogue, ok := backend.(Catalogue); ok {
		handleServices(mux, catalogue)
	}
	if cutter, ok := backend.(Cutter); ok {
		handleConnections(mux, cutter)
	}
	if prober, ok := backend.(Prober); ok {
		handleProbes(mux, prober)
	}
	return mux
}

// operation answers with the result of run in JSON, or with its error as text.
func operation[Result any](run func(*http.Request) (Result, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		result, err := run(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(result) // fails only if the command has gone
	}
}
