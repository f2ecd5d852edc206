package resilience

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

const (
	servicesEach = 100
	// timedChanges of health are made in each round.
	timedChanges = 20
)

// BenchmarkCatalogueIdle is the unlinked half of BenchmarkFleetIdle, before and
// after a client on each node offers 100 services. One round fills the benchmark's time.
func BenchmarkCatalogueIdle(b *testing.B) {
	eachFleet(b, func(b *testing.B, f fleet) {
		for b.Loop() {
			f.reportIdle(b, "empty")
			f.offerServices()
			f.reportIdle(b, "listed")
		}
	})
}

// BenchmarkCatalogueHealth times how long after a health check has had its deciding
// answer the last of the clients, one on each node, sees the change in its Watch.
func BenchmarkCatalogueHealth(b *testing.B) {
	eachFleet(b, func(b *testing.B, f fleet) {
		server := startCheckedServer(b)
		checked := f.Gateways[len(f.Gateways)-1]
		checked.Stop(syscall.SIGTERM)
		checked.Start("--expose", "pg="+server.Listener.Addr().String(), "--health", "pg="+server.URL)
		f.converge()
		var watches []<-chan []client.Instance
		for _, c := range f.offerServices() {
			changes, err := c.Watch(b.Context(), "pg")
			noError(b, err)
			watches = append(watches, changes)
		}
		awaitState(b, watches, client.Fit)
		time.Sleep(settleTime)

		var took []time.Duration
		for b.Loop() {
			for i := range timedChanges {
				state := []client.InstanceState{client.Unfit, client.Fit}[i%2]
				server.set(state == client.Fit)
				seen := awaitState(b, watches, state)
				took = append(took, seen[len(seen)-1].Sub(server.lastAnswerBefore(seen[0])))
			}
		}
		slices.Sort(took)
		b.ReportMetric(took[len(took)/2].Seconds()*1e3, "everywhere-p50-ms")
		b.ReportMetric(took[len(took)-1].Seconds()*1e3, "everywhere-max-ms")
	})
}

// offerServices has a client on each node offer servicesEach names, and waits until
// every node lists them all.
func (f fleet) offerServices() (clients []*client.Client) {
	for _, g := range f.Gateways {
		c := g.Attach()
		for i := range servicesEach {
			noError(f.t, c.Handle(fmt.Sprintf("volume-%s-%03d", g.Node, i), func(context.Context, []byte) ([]byte, error) { return nil, nil }))
		}
		clients = append(clients, c)
	}
	for _, g := range f.Gateways {
		harness.Eventually(f.t, g.Node+" to list every service", func() error {
			all, err := admin.Remote{Dir: g.Dir}.Services(f.t.Context())
			lacking := slices.ContainsFunc(all.Nodes, func(n admin.NodeServices) bool { return len(n.Services) < servicesEach })
			return errors.Join(err, unless(len(all.Nodes) == len(f.Gateways) && !lacking, "some are missing"))
		})
	}
	return clients
}

// awaitState returns when each watch saw its one instance in that state, earliest first.
func awaitState(b *testing.B, watches []<-chan []client.Instance, state client.InstanceState) (seen []time.Time) {
	times := make(chan time.Time, len(watches))
	for _, changes := range watches {
		go func() {
			for instances := range changes {
				if len(instances) == 1 && instances[0].State == state {
					times <- time.Now()
					return
				}
			}
		}()
	}
	for range watches {
		seen = append(seen, harness.Receive(b, "pg to be "+string(state), times))
	}
	slices.SortFunc(seen, time.Time.Compare)
	return seen
}

// checkedServer answers health checks, and notes when.
type checkedServer struct {
	*httptest.Server
	mu      sync.Mutex
	unfit   bool
	answers []time.Time
}

func startCheckedServer(b *testing.B) *checkedServer {
	s := new(checkedServer)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.answers = append(s.answers, time.Now()); s.unfit {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	b.Cleanup(s.Close)
	return s
}

func (s *checkedServer) set(fit bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unfit = !fit
}

func (s *checkedServer) lastAnswerBefore(t time.Time) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, _ := slices.BinarySearchFunc(s.answers, t, time.Time.Compare)
	return s.answers[i-1]
}
