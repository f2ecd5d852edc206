package metrics

import (
	"time"

	"github.com/seamgate/seamgate/gateway/internal/forward"
	"github.com/seamgate/seamgate/gateway/internal/relay"
	"github.com/seamgate/seamgate/internal/admin"
)

// Sample is a gateway at one moment. No total in it ever falls within a boot.
type Sample struct {
	// Status is gathered without asking the clients, so it lacks their channels.
	admin.Status
	Ready     bool
	Relay     relay.Stats
	Forwarder forward.Status
	Peers     []Peer
	Memory    []Pool
	// MemoryLimitBytes is --memory.
	MemoryLimitBytes int64
	// ClientWires counts the attached clients by the version that their links use.
	ClientWires       map[int]int
	ClientQueuedBytes int
	// HandshakeRefusals is by cause, with a zero for each cause that has not occurred.
	HandshakeRefusals map[string]uint64
	// ChecksumErrors counts the links and handshakes that ended for changed bytes.
	ChecksumErrors uint64
	// RouteRefusals counts the channels that were refused for lack of a route.
	RouteRefusals uint64
}

// Peer is a node that this boot has had a link to. Its totals span those links.
type Peer struct {
	Node        string
	Linked      bool
	RoundTrip   time.Duration // zero if unknown
	QueuedBytes int

	Reconnects, CreditStalls uint64
	SentBytes, ReceivedBytes uint64
	ChecksumErrors           uint64
}

// Pool is a part of --memory.
type Pool struct {
	Name                  string
	UsedBytes, LimitBytes int64
}
