package gateway_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

func overTCPWithMemory(memoryBytes int64) func(*gateway.Config) {
	return func(cfg *gateway.Config) {
		cfg.MemoryBytes, cfg.Transports = memoryBytes, []fabric.Transport{fabric.TCP}
	}
}

// fillWithClients attaches clients until the gateway refuses one by its limit.
func fillWithClients(t *testing.T, n *testbed.Node) []*client.Client {
	t.Helper()
	var clients []*client.Client
	for len(clients) < 1000 {
		c, err := client.Attach(testbed.Context(t), n.Config.Dir)
		if err != nil {
			if !strings.Contains(err.Error(), "limit of links") || !strings.Contains(err.Error(), "--memory") || len(clients) == 0 {
				t.Fatalf("client %d was refused with %q", len(clients)+1, err)
			}
			return clients
		}
		t.Cleanup(func() { _ = c.Close() })
		clients = append(clients, c)
	}
	t.Fatal("the gateway refuses no client")
	return nil
}

func TestClientsAtTheirLimitLeaveRoomForAPeer(t *testing.T) {
	t.Parallel()
	for _, memoryBytes := range []int64{4 << 20, 32 << 20} {
		t.Run(fmt.Sprint(memoryBytes>>20, "MiB"), func(t *testing.T) {
			t.Parallel()
			a, b := testbed.Pair(t, overTCPWithMemory(memoryBytes))
			b.Serve("echo", testbed.Echo)
			clients := fillWithClients(t, a)
			fillWithClients(t, b)
			request := make([]byte, 1<<20)
			if reply, err := clients[len(clients)-1].Call(testbed.Context(t), "echo@b", request); err != nil || len(reply) != len(request) {
				t.Fatalf("got %d bytes and %v", len(reply), err)
			}
		})
	}
}

func TestAllClientsThatFittedFitAgainWhenTheyReturnAtOnce(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a", overTCPWithMemory(64<<20))
	clients := fillWithClients(t, n)
	n.Restart()
	testwait.Until(t, "all clients have attached again", func() bool { return len(n.Status().Clients) == len(clients) })
}

func TestTheHeapLimitFallsByWhatLinksMapAndRisesAgain(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	limits := make(chan int64, 8)
	n.LimitHeap(func(limitBytes int64) { limits <- limitBytes })
	alone := testbed.Receive(t, limits)
	c := n.Attach()
	if attached := testbed.Receive(t, limits); alone >= n.Config.MemoryBytes || attached > alone-1<<20 {
		t.Errorf("the limit was %d alone and %d with a client's rings, of %d", alone, attached, n.Config.MemoryBytes)
	}
	_ = c.Close()
	if after := testbed.Receive(t, limits); after != alone {
		t.Errorf("the limit is %d after the client has gone, want %d", after, alone)
	}
}
