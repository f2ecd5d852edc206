package forward

import (
	"context"
	"sync"
	"time"

	"github.com/seamgate/seamgate/gateway/internal/health"
	"github.com/seamgate/seamgate/internal/channel"
)

// probeTime bounds Probe.
const probeTime = 2 * time.Second

// Probe says, for each exposed service, why its backend accepts no connection
// now. It is nil for one that does, whether that is fit or not.
func (f *Forwarder) Probe(ctx context.Context) map[string]error {
	ctx, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	f.endpoint.Lock()
	backends := make(map[string]health.Backend, len(f.exposes))
	for service, x := range f.exposes {
		backends[service] = x.route.backend()
	}
	f.endpoint.Unlock()

	var (
		mu       sync.Mutex
		problems = make(map[string]error, len(backends))
		probes   sync.WaitGroup
	)
	for service, b := range backends {
		probes.Go(func() {
			err := b.Connect(ctx)
			mu.Lock()
			defer mu.Unlock()
			problems[service] = err
		})
	}
	probes.Wait()
	return problems
}

func (r *route) backend() health.Backend {
	b := health.Backend{Network: r.network, Address: r.address}
	if r.proxyProtocol {
		b.Header = string(proxyHeader(channel.Terms{}))
	}
	return b
}
