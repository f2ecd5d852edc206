package gateway

import (
	"os"
	"time"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/rundir"
	"github.com/seamgate/seamgate/negotiate"
)

// DefaultPort carries gossip and links unless another is given.
const DefaultPort = "7470"

// Config is everything that a gateway can be told. Start from DefaultConfig.
type Config struct {
	// Dir is the run directory, which holds the gateway's sockets.
	Dir     string
	Name    string
	Cluster string
	// Listen is the HOST:PORT of gossip and links; port 0 picks a free one.
	Listen string
	// Advertise is the HOST:PORT at which peers reach Listen, if it differs.
	Advertise string
	// Join holds seeds as HOST:PORT.
	Join []string
	// HTTP is the HOST:PORT of /metrics, /healthz and /readyz; empty serves none.
	HTTP string

	// Wire is offered to peers, LocalWire to attached services.
	Wire, LocalWire negotiate.Range
	// Transports are those allowed between gateways, in any order.
	Transports []fabric.Transport
	// PeerReleases is a constraint that peers' releases must meet; empty allows all.
	PeerReleases string

	Expose  []Expose
	Forward []Forward
	// Health holds at most one check for each exposed service.
	Health []Health
	// HealthInterval trades load on the servers for how soon a change is noticed; 0 means a second.
	HealthInterval time.Duration
	// CutUnhealthy names the exposed services whose connections are reset when they turn unfit.
	CutUnhealthy []string
	// ProxyProtocol names those whose backend is told each client's address, by PROXY protocol 2.
	ProxyProtocol []string

	KeyFile string
	// Insecure allows an address other than loopback with no key.
	Insecure bool
	// RequireEncryption forbids links between hosts that are not encrypted: RC.
	RequireEncryption bool
	// Allow limits services to named nodes; one that it leaves out is open to all.
	Allow []Allow
	// SocketMode decides who may attach.
	SocketMode os.FileMode

	// Heartbeat trades idle traffic for how soon a silent link is noticed; 0 turns it off.
	Heartbeat time.Duration
	// ResumeWindow is how long a channel waits for a path.
	ResumeWindow time.Duration
	MemoryBytes  int64

	// RCAddress is the IP address of the RDMA device; empty means the advertised one.
	RCAddress string
	// RCRetryCount, RCAckTimeout and RCRNRRetries are in the encodings of the
	// InfiniBand specification: the timeout is 4.096 µs times 2 to that power.
	RCRetryCount, RCAckTimeout, RCRNRRetries int
	// RCTOS is the traffic class of RC's packets, 0 to 255; 0 leaves it to the host.
	RCTOS int
	// RCBudgetBytes bounds the pinned memory of all RC links; 0 means an eighth of MemoryBytes.
	RCBudgetBytes int64
	// RCWindow is the receives posted on each RC link. More carry more over a long
	// path and leave room for fewer links; 0 fits it to the budget.
	RCWindow int
}

// Address is a socket, in the terms of net.Dial and net.Listen.
type Address struct {
	// Network is "tcp" or "unix".
	Network string
	Address string
}

// String returns HOST:PORT or unix:PATH.
func (a Address) String() string {
	if a.Network == "unix" {
		return "unix:" + a.Address
	}
	return a.Address
}

// Expose offers the server at Address as a service.
type Expose struct {
	Service string
	Address Address
}

// Forward carries each connection to Address on to Target.
type Forward struct {
	Address Address
	Target  ident.Target
}

// DefaultConfig returns a gateway on loopback that offers every wire version
// and transport.
func DefaultConfig() Config {
	hostName, _ := os.Hostname() // Validate asks for a name if there is none
	return Config{
		Dir:            rundir.Default(),
		Name:           hostName,
		Cluster:        "default",
		Listen:         "127.0.0.1:" + DefaultPort,
		Wire:           negotiate.Supported(),
		LocalWire:      negotiate.Supported(),
		Transports:     fabric.Transports(),
		SocketMode:     0o600,
		HealthInterval: defaultHealthInterval,
		Heartbeat:      time.Second,
		ResumeWindow:   time.Minute,
		MemoryBytes:    256 << 20,
		RCRetryCount:   7,
		RCAckTimeout:   17,
		RCRNRRetries:   6,
	}
}
