package forward

// Status is the state of a Forwarder, in the order of its Config.
type Status struct {
	Forwards []ForwardStatus
	Exposes  []ExposeStatus
	// Open counts all connections.
	Open int
	// MemoryBytes is how much of Config.MemoryBytes is reserved.
	MemoryBytes int
}

// Counts describes the connections of one forward or expose.
type Counts struct {
	Open     int
	Total    uint64
	Failures uint64
	// LastError is the latest of the Failures. An application's reset is not one.
	LastError string
}

// ForwardStatus describes a listener. Address is the one that is bound, as
// HOST:PORT or unix:PATH.
type ForwardStatus struct {
	Address, Target string
	Counts
}

// ExposeStatus describes an exposed service.
type ExposeStatus struct {
	Service, Backend string
	Counts
}

// Status returns the present counts. The caller must not hold the endpoint's lock.
func (f *Forwarder) Status() Status {
	f.endpoint.Lock()
	defer f.endpoint.Unlock()
	status := Status{Open: f.sockets.Len(), MemoryBytes: f.memory.UsedBytes()}
	for _, l := range f.listeners {
		status.Forwards = append(status.Forwards, ForwardStatus{l.bound, l.route.target.String(), l.route.counts()})
	}
	for _, x := range f.cfg.Exposes {
		status.Exposes = append(status.Exposes, ExposeStatus{x.Service, display(x.Network, x.Address), f.exposes[x.Service].counts()})
	}
	return status
}

func (r *route) counts() Counts { return Counts{r.open, r.total, r.failures, r.lastError} }
