package gateway

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/fabric/rc"
	"github.com/seamgate/seamgate/gateway/internal/sockets"
	"github.com/seamgate/seamgate/negotiate"
)

// Probe returns who answers at address, and the *negotiate.Refusal, if any, that
// a gateway started with cfg would meet there. It joins nothing.
func Probe(ctx context.Context, cfg Config, address string) (negotiate.Identity, error) {
	g, err := prepare(cfg, zap.NewNop())
	if err != nil {
		return negotiate.Identity{}, err
	}
	defer g.end()
	g.started, g.address = time.Now(), cfg.Listen
	peer, err := g.probe(ctx, address)
	if err != nil {
		return peer, err
	}
	// A probe is let in whatever its wire range and release.
	return peer, negotiate.Check(g.identity(negotiate.RoleGateway), peer, g.rules.Load().policy, negotiate.Policy{})
}

// CheckDirOwner returns why a gateway of this user would not trust dir.
func CheckDirOwner(dir string) error { return sockets.CheckOwner(dir) }

// RC returns the fabric's settings for a gateway that advertises that ip:port.
func (c Config) RC(advertised string) rc.Config { return c.rcConfig(advertised) }
