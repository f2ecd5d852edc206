package forward

import (
	"time"

	"github.com/seamgate/seamgate/gateway/internal/keeper"
)

// Status is the state of a Forwarder, in the order of its Config. Removed routes
// that still have connections come last.
type Status struct {
	Forwards []ForwardStatus
	Exposes  []ExposeStatus
	// Open counts all connections.
	Open int
	// MemoryBytes is how much of Config.MemoryBytes is reserved.
	MemoryBytes int
	Keeper      keeper.Status
}

// Counts describes the connections of one forward or expose.
type Counts struct {
	Open     int
	Total    uint64
	Failures uint64
	// LastError is the latest of the Failures. An application's reset is not one.
	LastError   string
	LastFailure time.Time
	// SentBytes were read from the sockets on this node; ReceivedBytes came for them.
	SentBytes, ReceivedBytes uint64
}

// Add adds the numbers of other.
func (c *Counts) Add(other Counts) {
	c.Open += other.Open
	c.Total += other.Total
	c.Failures += other.Failures
	c.SentBytes += other.SentBytes
	c.ReceivedBytes += other.ReceivedBytes
}

// ForwardStatus describes a listener. Address is the one that is bound, as
// HOST:PORT or unix:PATH.
type ForwardStatus struct {
	Address, Target string
	Removed         bool
	Counts
}

// ExposeStatus describes an exposed service.
type ExposeStatus struct {
	Service, Backend string
	Removed          bool
	// Checked is set if it has a health check. Unfit then says why it is not fit, or is empty.
	Checked bool
	Unfit   string
	Counts
}

// Status returns the present counts. The caller must not hold the endpoint's lock.
func (f *Forwarder) Status() Status {
	f.endpoint.Lock()
	defer f.endpoint.Unlock()
	status := Status{Open: f.sockets.Len(), MemoryBytes: f.memory.UsedBytes(), Keeper: f.keeperStatusLocked()}
	for _, r := range f.routes() {
		if !r.exposed {
			status.Forwards = append(status.Forwards, ForwardStatus{Address: r.shown, Target: r.target.String(), Removed: r.removed, Counts: r.counts})
			continue
		}
		row := ExposeStatus{Service: r.target.Service, Backend: r.shown, Removed: r.removed, Counts: r.counts}
		if x := f.exposes[row.Service]; !r.removed {
			row.Checked, row.Unfit = x.check.Text != "", x.unfit
		}
		status.Exposes = append(status.Exposes, row)
	}
	return status
}
