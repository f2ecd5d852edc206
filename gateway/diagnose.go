package gateway

import (
	"context"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/gateway/internal/sockets"
	"github.com/seamgate/seamgate/negotiate"
)

// Probe returns who answers at address, and the *negotiate.Refusal, if any, that
// a gateway started with cfg would meet there. It joins nothing.
func Probe(ctx context.Context, cfg Config, address string) (negotiate.Identity, error) {
	g, self, err := prepare(cfg, zap.NewNop())
	if err != nil {
		return negotiate.Identity{}, err
	}
	defer g.end()
	self.Address = cfg.Listen
	config := negotiate.Config{Self: self.Identity(0, negotiate.RoleProbe), Policy: self.Policy, Keys: g.carriers.Keys.Load()}
	peer, err := g.carriers.Probe(ctx, address, config)
	if err != nil {
		return peer, err
	}
	// A probe is let in whatever its wire range and release.
	return peer, negotiate.Check(self.Identity(0, negotiate.RoleGateway), peer, self.Policy, negotiate.Policy{})
}

// CheckDirOwner returns why a gateway of this user would not trust dir.
func CheckDirOwner(dir string) error { return sockets.CheckOwner(dir) }
