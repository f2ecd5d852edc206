package gateway

import (
	"os"
	"testing"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/membership"
)

// With no caller and no earlier link, nothing would dial the peer to find out.
func TestNewsOfAPeersReloadClearsItsRefusal(t *testing.T) {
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

	g.update(func() {
		m := g.member()
		m.Node, m.Boot, m.PeerReleases = "b", ident.New(), ">= 999"
		g.hear(membership.Event{Member: m, State: membership.Alive})
		g.peers["b"].refusal = "fenced off"
		g.hear(membership.Event{Member: m, State: membership.Alive})
		before := g.peers["b"].problem()
		m.PeerReleases = ""
		g.hear(membership.Event{Member: m, State: membership.Alive})
		if after := g.peers["b"].problem(); before != "fenced off" || after != "" {
			t.Errorf("the problem was %q before the reload and is %q after it", before, after)
		}
	})
}
