package gateway_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

// exposeChecked exposes a server as pg, which is fit while the flag is set.
func exposeChecked(t *testing.T, fit *atomic.Bool) func(*gateway.Config) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !fit.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(server.Close)
	return func(cfg *gateway.Config) {
		cfg.Expose = append(cfg.Expose, gateway.Expose{Service: "pg", Address: gateway.Address{Network: "tcp", Address: server.Listener.Addr().String()}})
		cfg.Health, cfg.HealthInterval = []gateway.Health{{Service: "pg", Check: server.URL}}, 100*time.Millisecond
	}
}

func servicesOf(n *testbed.Node, node string) admin.NodeServices {
	nodes := n.Services().Nodes
	if i := slices.IndexFunc(nodes, func(s admin.NodeServices) bool { return s.Node == node }); i >= 0 {
		return nodes[i]
	}
	return admin.NodeServices{}
}

// awaitListed waits until n lists a node's services as want, such as "pg=fit s3=absent".
func awaitListed(t *testing.T, n *testbed.Node, node, want string) {
	t.Helper()
	testwait.Until(t, fmt.Sprintf("%s lists %q on %s", n.Config.Name, want, node), func() bool {
		var words []string
		for _, s := range servicesOf(n, node).Services {
			words = append(words, s.Service+"="+s.State)
		}
		return strings.Join(words, " ") == want
	})
}

func TestAChangeOfHealthReachesEveryNodeEvenOneThatIsNotAllowed(t *testing.T) {
	t.Parallel()
	var fit atomic.Bool
	a := testbed.Start(t, "a", exposeChecked(t, &fit), func(cfg *gateway.Config) {
		cfg.Allow = []gateway.Allow{{Service: "pg", Nodes: []string{"b"}}}
	})
	nodes := []*testbed.Node{a, testbed.Start(t, "b", testbed.Join(a)), testbed.Start(t, "c", testbed.Join(a))}
	for _, want := range []string{"pg=unfit", "pg=fit", "pg=unfit"} {
		fit.Store(want == "pg=fit")
		for _, n := range nodes {
			awaitListed(t, n, "a", want)
		}
	}
}

func TestTakeoversLeaveNoGapInWhatClientsAreTold(t *testing.T) {
	t.Parallel()
	a, b := testbed.Pair(t, exposeChecked(t, new(atomic.Bool)))
	gone := testbed.Start(t, "c", testbed.Join(a))
	for _, n := range []*testbed.Node{a, b, gone} {
		n.Serve("blocks", testbed.Echo)
	}
	for _, n := range []*testbed.Node{a, b} {
		awaitListed(t, n, "c", "blocks=fit")
	}
	gone.Stop()
	var watches []<-chan []client.Instance
	var watchers []*client.Client
	for _, n := range []*testbed.Node{a, b} {
		awaitListed(t, n, "a", "blocks=fit pg=unfit")
		awaitListed(t, n, "b", "blocks=fit pg=unfit")
		awaitListed(t, n, "c", "blocks=down")
		c := n.Attach()
		watchers = append(watchers, c)
		for _, service := range []string{"blocks", "pg"} {
			changes, err := c.Watch(testbed.Context(t), service)
			if err != nil {
				t.Fatal(err)
			}
			watches = append(watches, changes)
			<-changes
		}
	}

	for i, n := range []*testbed.Node{a, b, a, b} {
		takeOver(t, n)
		// Only the predecessor can have told of a node that is down.
		if got := servicesOf(n, "c"); !got.Down || len(got.Services) != 1 {
			t.Fatalf("the successor of %s has %+v for node c", n.Config.Name, got)
		}
		// A new service that both watchers see shows that both have heard the new boot.
		marker := fmt.Sprint("marker", i)
		n.Serve(marker, testbed.Echo)
		for _, c := range watchers {
			testwait.Until(t, "the marker is listed", func() bool {
				found, err := c.Lookup(testbed.Context(t), marker)
				return err == nil && len(found) == 1
			})
		}
	}
	for i, changes := range watches {
		select {
		case told := <-changes:
			t.Errorf("nothing has changed, yet watch %d saw changes that ended in %v", i, told)
		default:
		}
	}
}

func TestANodeWhoseServicesDoNotFitIsLeftOutWithAWarningAndCanStillBeNamed(t *testing.T) {
	t.Parallel()
	a := testbed.Start(t, "a", func(cfg *gateway.Config) {
		for i := range 1000 {
			cfg.Expose = append(cfg.Expose, gateway.Expose{Service: fmt.Sprintf("%0128d", i), Address: gateway.Address{Network: "unix", Address: cfg.Dir + "/unused"}})
		}
	})
	a.Serve("echo", testbed.Echo)
	small := testbed.Start(t, "small", testbed.Join(a), func(cfg *gateway.Config) { cfg.MemoryBytes, cfg.RCBudgetBytes = 4<<20, 1<<20 })
	testwait.Until(t, "a is left out, with a warning", func() bool {
		return servicesOf(small, "a").Unlisted == admin.NoRoom && small.Logs.FilterMessageSnippet("the catalogue is full").Len() == 1
	})
	if _, err := small.Attach().Call(testbed.Context(t), "echo@small,a", nil); err != nil {
		t.Error(err)
	}
}
