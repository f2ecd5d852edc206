package registry

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/negotiate"
)

// ClientInfo is what the gateway knows of a client without asking it.
type ClientInfo struct {
	Instance ident.ID
	PID      int
	Release  string
	// Wire is what it offered, and Version what is in use.
	Wire        negotiate.Range
	Version     compat.Version
	Services    []string
	QueuedBytes int
}

// Services returns the names that are served, in order.
func (r *Registry) Services() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.holders))
}

// Clients describes the attached clients, in order of process id.
func (r *Registry) Clients() []ClientInfo {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.clientsLocked()
}

func (r *Registry) clientsLocked() []ClientInfo {
	names := make(map[Endpoint][]string)
	for _, name := range slices.Sorted(maps.Keys(r.holders)) {
		e := r.holders[name].Endpoint
		names[e] = append(names[e], name)
	}
	var all []ClientInfo
	for _, c := range r.clients {
		all = append(all, ClientInfo{
			Instance: c.Instance(), PID: c.pid, Release: c.peer.Release, Wire: c.peer.Wire, Version: c.version,
			Services: names[c], QueuedBytes: c.link.Stats().QueuedBytes,
		})
	}
	slices.SortFunc(all, func(a, b ClientInfo) int {
		return cmp.Or(cmp.Compare(a.PID, b.PID), slices.Compare(a.Instance[:], b.Instance[:]))
	})
	return all
}

// answer is an endpoint's report, if it gave one.
type answer struct {
	control.Report
	given bool
}

// Describe adds the services, the clients and up to maxRows channels of each
// endpoint to a status. It waits for the clients' answers, with no lock held.
func (r *Registry) Describe(s *admin.Status, maxRows int) {
	r.mu.Lock()
	s.Services = slices.Sorted(maps.Keys(r.holders))
	clients, endpoints := r.clientsLocked(), slices.Collect(maps.Values(r.endpoints))
	r.mu.Unlock()

	answers := make(map[ident.ID]*answer)
	var asking sync.WaitGroup
	for _, e := range endpoints {
		a := new(answer)
		answers[e.Instance()] = a
		asking.Go(func() { a.Report, a.given = e.Report(maxRows) })
	}
	asking.Wait()

	place := make(map[ident.ID]int) // zero for the forwarder, which comes first
	for i, c := range clients {
		place[c.Instance] = i + 1
		s.Clients = append(s.Clients, describeClient(c, answers[c.Instance]))
	}
	slices.SortFunc(endpoints, func(a, b Endpoint) int { return place[a.Instance()] - place[b.Instance()] })
	resuming := 0
	for _, e := range endpoints {
		a := answers[e.Instance()]
		resuming += a.Resuming
		for _, row := range a.Rows[:min(len(a.Rows), maxRows)] {
			s.Channels = append(s.Channels, admin.Channel{
				ID: row.ID, Endpoint: e.Label(), Kind: row.Kind, Opener: row.Opener, Origin: row.Origin, Target: row.Target, Direct: row.Direct,
				KeptBytes: row.KeptBytes, UnreadBytes: row.UnreadBytes, WaitsOn: row.WaitsOn,
			})
		}
	}
	// A resume that waits in the relay may be counted by its endpoint too.
	s.Resuming = max(r.relay.Stats().Resuming, resuming)
}

func describeClient(c ClientInfo, a *answer) admin.Client {
	described := admin.Client{
		Instance: c.Instance.String(), PID: c.PID, Release: c.Release, Wire: int(c.Version), Services: c.Services,
		Silent: !a.given, Channels: a.Channels, QueuedBytes: c.QueuedBytes,
	}
	for _, d := range a.DirectLinks {
		described.Direct = append(described.Direct, admin.DirectLink{Instance: d.Instance.String(), Wire: int(d.Wire), Channels: d.Channels})
	}
	return described
}
