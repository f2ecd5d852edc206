package admin

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

const upgradePath = "/v1/upgrade"

// RunningBinary is, to any gateway, the binary that it runs. The kernel keeps that
// also when its file has been replaced or deleted.
const RunningBinary = "/proc/self/exe"

// Upgrader is the part of a Backend that replaces the gateway, or empties it.
type Upgrader interface {
	Upgrade(ctx context.Context, req UpgradeRequest) (Upgrade, error)
	Drain(draining bool) Drain
	Draining() Drain
}

// UpgradeRequest asks a gateway to have another binary take it over.
type UpgradeRequest struct {
	// Binary is an absolute path, as the gateway sees it.
	Binary string
	// Check stops after the preflight.
	Check bool
	// Timeout is how long the binary has to get ready.
	Timeout time.Duration
}

// Upgrade is what `seamgate upgrade --json` prints.
type Upgrade struct {
	Node string `json:"node"`
	// TakenOver is false after a check.
	TakenOver   bool   `json:"taken_over"`
	FromRelease string `json:"from_release"`
	ToRelease   string `json:"to_release"`
	FromPID     int    `json:"from_pid"`
	ToPID       int    `json:"to_pid"`
	// Boot is the new one.
	Boot string `json:"boot"`
	// Sockets counts the forwarded and exposed connections that were carried, or would be.
	Sockets int `json:"sockets"`
	// PauseMillis is the time from the freeze until the new process was serving.
	// Applications also wait for its links.
	PauseMillis float64 `json:"pause_ms"`
	// Warning says that a cold start would not run the binary that has taken over.
	Warning string `json:"warning,omitempty"`
}

func handleUpgrades(mux *http.ServeMux, backend Upgrader) {
	mux.Handle("POST "+upgradePath, operation(func(r *http.Request) (Upgrade, error) {
		query := r.URL.Query()
		timeout, err := time.ParseDuration(query.Get("timeout"))
		if err != nil {
			return Upgrade{}, fmt.Errorf("timeout: %w", err)
		}
		return backend.Upgrade(r.Context(), UpgradeRequest{query.Get("binary"), query.Get("check") == "true", timeout})
	}))
	handleDrain(mux, backend)
}

// Upgrade waits for the outcome. If ctx ends first, a takeover that is not yet
// decided is broken off.
func (r Remote) Upgrade(ctx context.Context, req UpgradeRequest) (Upgrade, error) {
	query := url.Values{"binary": {req.Binary}, "check": {strconv.FormatBool(req.Check)}, "timeout": {req.Timeout.String()}}
	return request[Upgrade](ctx, r, http.MethodPost, upgradePath+"?"+query.Encode())
}
