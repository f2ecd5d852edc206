package gateway

import (
	"fmt"
	"os"
	"testing"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/membership"
)

func TestOnlyTheLatestGoneNodesAreRemembered(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "sg") // short enough for sockets
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	cfg := DefaultConfig()
	cfg.Name, cfg.Dir, cfg.Listen = "a", dir, "127.0.0.1:0"
	g, err := Start(cfg, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	defer g.Close()

	const extra = 10
	g.update(func() {
		for i := range maxGoneNodes + extra {
			m := membership.Member{Node: fmt.Sprint("n", i), Boot: ident.New(), Address: g.address}
			g.hear(membership.Event{Member: m, State: membership.Alive})
			g.hear(membership.Event{Member: m, State: membership.Left})
		}
		g.forgetLongestGone()
		if len(g.peers) != maxGoneNodes+1 || g.peers["a"] == nil || g.peers[fmt.Sprint("n", extra-1)] != nil || g.peers[fmt.Sprint("n", extra)] == nil {
			t.Errorf("%d nodes are known, want this one and the last %d to go", len(g.peers), maxGoneNodes)
		}
	})
}
