package admin

// Expose is a server given with --expose.
type Expose struct {
	Service string `json:"service"`
	Backend string `json:"backend"`
	// Connections counts those that are open now.
	Connections int    `json:"connections"`
	Failures    uint64 `json:"failures"`
	LastError   string `json:"last_error"`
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
