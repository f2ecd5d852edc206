package admin

import "time"

// The values of Expose.Health.
const (
	Fit   = "fit"
	Unfit = "unfit"
)

// Expose is a server given with --expose.
type Expose struct {
	Service string `json:"service"`
	Backend string `json:"backend"`
	// Connections counts those that are open now.
	Connections int    `json:"connections"`
	Failures    uint64 `json:"failures"`
	LastError   string `json:"last_error"`
	// LastFailure is when LastError happened. It is left out if that is not known.
	LastFailure time.Time `json:"last_failure,omitzero"`
	// Removed marks one that is no longer configured, and still has connections.
	Removed bool `json:"removed"`
	// Health is Fit or Unfit, or empty with no --health. HealthReason says why it is unfit.
	Health       string `json:"health"`
	HealthReason string `json:"health_reason"`
}

// DirectLink is a client's link to another client, past the gateway.
type DirectLink struct {
	Instance string `json:"instance"`
	Wire     int    `json:"wire"`
	Channels int    `json:"channels"`
}

// Forwarder is the Endpoint of a forwarded or exposed socket's channel.
const Forwarder = "forwarder"

// Channel is one end of a channel.
type Channel struct {
	// ID is the same at both ends.
	ID string `json:"id"`
	// Endpoint is a client's instance, or Forwarder.
	Endpoint string `json:"endpoint"`
	Kind     string `json:"kind"`
	Opener   bool   `json:"opener"`
	// Origin is the opener's node.
	Origin string `json:"origin"`
	Target string `json:"target"`
	Direct bool   `json:"direct"`
	// KeptBytes wait to be acknowledged, UnreadBytes to be read at this end.
	KeptBytes   int    `json:"kept_bytes"`
	UnreadBytes int    `json:"unread_bytes"`
	WaitsOn     string `json:"waits_on"`
}

// Client is an attached instance of the client library.
type Client struct {
	Instance string `json:"instance"`
	PID      int    `json:"pid"`
	Release  string `json:"release"`
	// Wire is the version that its link uses.
	Wire     int          `json:"wire"`
	Services List[string] `json:"services"`
	// Silent says that it did not report on its channels: it may be stopped.
	Silent   bool `json:"silent"`
	Channels int  `json:"channels"`
	// QueuedBytes wait in the gateway for it to read them.
	QueuedBytes int              `json:"queued_bytes"`
	Direct      List[DirectLink] `json:"direct"`
}

// Forward is a listener given with --forward.
type Forward struct {
	// Address is the bound address, with the port that was picked for port 0.
	Address string `json:"address"`
	Target  string `json:"target"`
	// Connections counts those that are open now.
	Connections int    `json:"connections"`
	Failures    uint64 `json:"failures"`
	LastError   string `json:"last_error"`
	// LastFailure is when LastError happened. It is left out if that is not known.
	LastFailure time.Time `json:"last_failure,omitzero"`
	// Removed marks one that is no longer configured, and still has connections.
	Removed bool `json:"removed"`
}
