package gateway

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/control"
)

// describeEndpoints adds the services, the clients and their channels. It takes
// the gateway's lock, but does not hold it while it waits for the clients.
func (g *Gateway) describeEndpoints(s *admin.Status, maxRows int) {
	g.mu.Lock()
	s.Services = slices.Sorted(maps.Keys(g.services.byName))
	endpoints := slices.SortedFunc(maps.Values(g.services.byInstance), func(a, b *local) int {
		return cmp.Or(cmp.Compare(a.pid, b.pid), slices.Compare(a.instance[:], b.instance[:]))
	})
	names := make(map[*local][]string)
	for _, name := range s.Services {
		holder := g.services.byName[name]
		names[holder] = append(names[holder], name)
	}
	g.mu.Unlock()

	reports, answered := make([]control.Report, len(endpoints)), make([]bool, len(endpoints))
	var asking sync.WaitGroup
	for i, e := range endpoints {
		asking.Go(func() { reports[i], answered[i] = e.inquire(maxRows) })
	}
	asking.Wait()

	// A resume that waits here may be counted by its endpoint too.
	s.Resuming = g.relay.Stats().Resuming
	resuming := 0
	for i, e := range endpoints {
		r, holder := &reports[i], admin.Forwarder
		resuming += r.Resuming
		if e.link != nil {
			holder = e.instance.String()
			s.Clients = append(s.Clients, describeClient(e, names[e], r, answered[i]))
		}
		for _, row := range r.Rows[:min(len(r.Rows), maxRows)] {
			s.Channels = append(s.Channels, admin.Channel{
				ID: row.ID, Endpoint: holder, Kind: row.Kind, Opener: row.Opener, Origin: row.Origin, Target: row.Target, Direct: row.Direct,
				KeptBytes: row.KeptBytes, UnreadBytes: row.UnreadBytes, WaitsOn: row.WaitsOn,
			})
		}
	}
	s.Resuming = max(s.Resuming, resuming)
}

func describeClient(e *local, services []string, r *control.Report, answered bool) admin.Client {
	c := admin.Client{
		Instance: e.instance.String(), PID: e.pid, Release: e.release, Wire: int(e.version), Services: services,
		Silent: !answered, Channels: r.Channels, QueuedBytes: e.link.Stats().QueuedBytes,
	}
	for _, d := range r.DirectLinks {
		c.Direct = append(c.Direct, admin.DirectLink{Instance: d.Instance.String(), Wire: int(d.Wire), Channels: d.Channels})
	}
	return c
}
