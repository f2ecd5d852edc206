package admin

import (
	"context"
	"net/http"
	"net/url"
	"slices"
)

const (
	connectionsPath = "/v1/connections"
	cutPath         = "/v1/cut"
	// maxCutIDs keeps one request within the server's limit on a header.
	maxCutIDs = 400
)

// Cutter is the part of a Backend that lists and resets connections.
type Cutter interface {
	Connections() Connections
	Cut(CutRequest) (Cut, error)
}

// Connections is what `seamgate connections --json` prints, the oldest first.
type Connections struct {
	Connections List[Connection] `json:"connections"`
}

// The kinds of Connection.
const (
	Forwarded = "forward"
	Exposed   = "expose"
)

// The states of a Connection.
const (
	Connecting = "connecting"
	Open       = "open"
	Resuming   = "resuming"
	Closing    = "closing"
)

// Connection is a socket that a forward has accepted, or one to an exposed server.
type Connection struct {
	// ID names it on this node, also after a takeover.
	ID   string `json:"id"`
	Kind string `json:"kind"`
	// Address is the forward's listener, or the exposed server.
	Address string `json:"address"`
	// Client is HOST:PORT, or empty unless it came to a forward by TCP. Origin is its node.
	Client string `json:"client"`
	Origin string `json:"origin"`
	// Target is the forward's, or SERVICE@NODE for an exposed server.
	Target string `json:"target"`
	// Node is the one that was reached. It is empty until one has accepted.
	Node  string `json:"node"`
	State string `json:"state"`
	// Removed says that its forward or expose is no longer configured.
	Removed    bool    `json:"removed"`
	AgeSeconds float64 `json:"age_seconds"`
	// SentBytes were read from the socket on this node; ReceivedBytes were written to it.
	SentBytes     uint64 `json:"sent_bytes"`
	ReceivedBytes uint64 `json:"received_bytes"`
}

// CutRequest names the connections to reset. Each that any field names is.
type CutRequest struct {
	IDs []string
	// Target matches a Connection's Target, or its service on the Node that it reached.
	Target  string
	Service string
	// Drained takes every connection, and the channels of libraries too. It fails
	// unless the gateway is draining.
	Drained bool
}

// Cut is what `seamgate cut --json` prints.
type Cut struct {
	Connections List[Connection] `json:"connections"`
	// Unknown holds the IDs that no connection had.
	Unknown List[string] `json:"unknown"`
	// Channels counts the other channels that were ended, for CutRequest.Drained.
	Channels int `json:"channels,omitempty"`
}

func handleConnections(mux *http.ServeMux, backend Cutter) {
	mux.Handle("GET "+connectionsPath, operation(func(*http.Request) (Connections, error) { return backend.Connections(), nil }))
	mux.Handle("POST "+cutPath, operation(func(r *http.Request) (Cut, error) {
		query := r.URL.Query()
		return backend.Cut(CutRequest{IDs: query["id"], Target: query.Get("target"), Service: query.Get("service"), Drained: query.Has("drained")})
	}))
}

// Connections asks for the forwarded and exposed connections.
func (r Remote) Connections(ctx context.Context) (Connections, error) {
	return request[Connections](ctx, r, http.MethodGet, connectionsPath)
}

// Cut resets connections. With an error it returns those that were cut before it.
func (r Remote) Cut(ctx context.Context, req CutRequest) (all Cut, err error) {
	query := url.Values{"target": {req.Target}, "service": {req.Service}}
	if req.Drained {
		query.Set("drained", "true")
	}
	for ids := slices.Compact(slices.Sorted(slices.Values(req.IDs))); ; {
		count := min(len(ids), maxCutIDs)
		query["id"], ids = ids[:count], ids[count:]
		part, err := request[Cut](ctx, r, http.MethodPost, cutPath+"?"+query.Encode())
		all = Cut{append(all.Connections, part.Connections...), append(all.Unknown, part.Unknown...), all.Channels + part.Channels}
		if err != nil || len(ids) == 0 {
			return all, err
		}
	}
}
