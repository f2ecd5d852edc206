package admin

import "encoding/json"

// Status is what `seamgate status --json` prints. Its strings may come from a
// peer: escape them before they reach a terminal.
type Status struct {
	Node    string `json:"node"`
	Boot    string `json:"boot"`
	Release string `json:"release"`
	PID     int    `json:"pid"`
	// Wire is offered to peers, LocalWire to attached services.
	Wire      WireRange `json:"wire"`
	LocalWire WireRange `json:"local_wire"`
	Cluster   string    `json:"cluster"`
	// Listen is the bound address, with the port that was picked for port 0.
	Listen string `json:"listen"`
	// HTTP is the bound address of --http, or empty.
	HTTP string `json:"http"`
	// Members has one row for each node, this one included.
	Members List[Member] `json:"members"`
	// Links has the links to other gateways that are up now.
	Links List[Link] `json:"links"`
	// Services names the attached and the exposed services.
	Services   List[string]    `json:"services"`
	Transports List[Transport] `json:"transports"`
	Refused    List[Refused]   `json:"refused"`
	Seeds      List[Seed]      `json:"seeds"`
	Clients    List[Client]    `json:"clients"`
	Forwards   List[Forward]   `json:"forwards"`
	Overload   Overload        `json:"overload"`
	// RC is left out if this boot has never had an RDMA device.
	RC      *RC          `json:"rc,omitempty"`
	Exposes List[Expose] `json:"exposes"`
	// Resuming counts the channels on this node that wait for a new path.
	Resuming int `json:"resuming"`
	// Channels is filled only on request.
	Channels List[Channel] `json:"channels"`
	Draining bool          `json:"draining"`
	Allow    List[Allow]   `json:"allow"`
	// NeedsTakeover and NeedsRestart are those of the last Reload that succeeded.
	NeedsTakeover List[string] `json:"needs_takeover"`
	NeedsRestart  List[string] `json:"needs_restart"`
	// Warnings each end in a colon and a remedy.
	Warnings List[string] `json:"warnings"`
	// LogDroppedLines counts the lines that the log did not take.
	LogDroppedLines uint64 `json:"log_dropped_lines"`
	// HostProblems says where the host is not as the gateway needs it.
	HostProblems List[HostProblem] `json:"host_problems"`
	Keeper       Keeper            `json:"keeper"`
}

// Keeper says whether forwarded and exposed connections would outlive the gateway.
type Keeper struct {
	// Attached is set once a keeper holds everything.
	Attached bool `json:"attached"`
	// Sockets counts the connections that it has been given.
	Sockets int `json:"sockets"`
	// Problem says why a keeper that is there does not protect them all.
	Problem string `json:"problem,omitempty"`
}

// HostProblem is something amiss with a file, an address or a name of the host.
type HostProblem struct {
	// Problem ends in a colon and a remedy.
	Problem string `json:"problem"`
	// Unready is set if it keeps services, commands or peers from reaching the gateway.
	Unready bool `json:"unready"`
}

// Allow names the nodes that may reach a service, beside its own.
type Allow struct {
	Service string       `json:"service"`
	Nodes   List[string] `json:"nodes"`
}

// List is a slice that is never null in JSON, so that scripts can iterate it.
type List[T any] []T

// MarshalJSON implements json.Marshaler.
func (l List[T]) MarshalJSON() ([]byte, error) {
	if l == nil {
		return []byte("[]"), nil
	}
	return json.Marshal([]T(l))
}

// WireRange is the lowest and the highest wire version on offer.
type WireRange struct {
	Min int `json:"min"`
	Max int `json:"max"`
}

// The states of a Member.
const (
	Alive = "alive"
	Left  = "left"
	Dead  = "dead"
)

// Member is a node of the cluster.
type Member struct {
	Node    string    `json:"node"`
	Boot    string    `json:"boot"`
	State   string    `json:"state"`
	Release string    `json:"release"`
	Wire    WireRange `json:"wire"`
	// Problem says why no link to the node is possible.
	Problem string `json:"problem"`
	Address string `json:"address"`
	// Keys are the fingerprints of its cluster keys, the one in use first.
	Keys List[string] `json:"keys"`
}

// Link is a link to another gateway.
type Link struct {
	Node      string `json:"node"`
	Boot      string `json:"boot"`
	Transport string `json:"transport"`
	Wire      int    `json:"wire"`
	Encrypted bool   `json:"encrypted"`
	// Integrity is one of the constants of that name. Release 0.1.0 leaves it empty.
	Integrity string `json:"integrity"`
	// ChecksumErrors counts the links to the node that this end dropped for changed bytes.
	ChecksumErrors uint64 `json:"checksum_errors"`
	// Key is the fingerprint of the key that both ends proved, if any.
	Key string `json:"key"`
	// Reason says why no better transport is in use.
	Reason string `json:"reason"`
	// RoundTripMicros is that of the last heartbeat or ping, or zero.
	RoundTripMicros float64 `json:"round_trip_us"`
	Channels        int     `json:"channels"`
	// Reconnects counts the links to the node that came before this one.
	Reconnects  uint64 `json:"reconnects"`
	QueuedBytes int    `json:"queued_bytes"`
	// CreditStalls counts the times that frames had to wait for credit.
	CreditStalls  uint64 `json:"credit_stalls"`
	SentBytes     uint64 `json:"sent_bytes"`
	ReceivedBytes uint64 `json:"received_bytes"`
}

// What keeps the bytes of a link from changing unnoticed.
const (
	IntegrityTLS    = "tls"
	IntegrityCRC32C = "crc32c"
	// IntegrityLocal is a link that never leaves the host's memory.
	IntegrityLocal = "local"
	IntegrityNone  = "none"
)

// Transport says whether this gateway can use a transport, and why not.
type Transport struct {
	Name      string `json:"name"`
	Available bool   `json:"available"`
	Reason    string `json:"reason"`
}

// Refused is a node that is not a member, such as one of another cluster.
type Refused struct {
	Node    string `json:"node"`
	Address string `json:"address"`
	Problem string `json:"problem"`
}

// Seed is an address given with --join.
type Seed struct {
	Address string `json:"address"`
	// Problem says why the last attempt to join through it failed.
	Problem string `json:"problem"`
}
