package gateway

import (
	"context"
	"errors"
	"os"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/gateway/internal/peers"
	"github.com/seamgate/seamgate/gateway/internal/sockets"
	"github.com/seamgate/seamgate/gateway/internal/takeover"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/membership"
)

var _ admin.Upgrader = (*Gateway)(nil)

// Successor is the process that has taken a gateway over.
type Successor struct {
	// PID is zero if it runs in another PID namespace.
	PID int
	// Err says why it is not known to have started.
	Err error
	// Pipe is for pidone.Stay, and is set only if this process is PID 1.
	Pipe *os.File
}

// Takeover replaces the gateway that runs in cfg.Dir, and keeps its forwarded
// connections. With none running it is Start. If it fails before the old
// gateway's decision, that one carries on. ctx bounds only the takeover.
func Takeover(ctx context.Context, cfg Config, log *zap.Logger) (*Gateway, error) {
	takeover.RestoreName()
	g, self, err := prepare(cfg, log)
	if err != nil {
		return nil, err
	}
	defer g.logs.settle()
	adopt := func(in *takeover.Inheritance) {
		g.sockets, g.forwarder = in.Sockets, in.Forwarder
		g.carriers.Memory.Expect(in.Clients, in.Members)
	}
	serve := func(in *takeover.Inheritance) error {
		if err := g.serve(self, in); err != nil {
			return err
		}
		g.mesh.Tick() // dials the members that were linked
		for _, m := range in.Members {
			if membership.State(m.State) != membership.Left {
				g.cluster.Introduce(m.Address)
			}
		}
		return nil
	}
	candidate := g.candidate(ctx, self)
	candidate.Prepare = func(set *sockets.Set, offer *handover.Offer) (undo func(), err error) {
		return g.host.prepare(ctx, &self, set, offer)
	}
	switch err := takeover.Inherit(ctx, candidate, adopt, serve); {
	case errors.Is(err, takeover.ErrNoPredecessor):
		g.end()
		return Start(cfg, log)
	case err != nil:
		g.end()
		return nil, err
	}
	_ = g.locks.Restore() // gives the file this gateway's mode; a fault of it has been logged
	g.host.start()
	return g, nil
}

// Preflight says why this binary, with cfg, must not take over the gateway that
// runs in cfg.Dir. It changes nothing, and with no gateway there it only
// validates cfg.
func Preflight(ctx context.Context, cfg Config) error {
	g, self, err := prepare(cfg, zap.NewNop())
	if err != nil {
		return err
	}
	defer g.end()
	return takeover.Preflight(ctx, g.candidate(ctx, self))
}

// Upgrade has a binary check itself against this gateway and then, unless the
// request is only for that, take it over. The binary gets this process's
// arguments, environment, working directory and output.
func (g *Gateway) Upgrade(ctx context.Context, req admin.UpgradeRequest) (admin.Upgrade, error) {
	return g.succession.Upgrade(ctx, req)
}

// Successor returns who took the gateway over, or nil. Ask once Done is closed.
func (g *Gateway) Successor() *Successor { return (*Successor)(g.succession.Successor()) }

// candidate describes this gateway, which has not started, for a takeover.
func (g *Gateway) candidate(ctx context.Context, self peers.Self) *takeover.Candidate {
	return &takeover.Candidate{
		Self: self.Member, Cluster: g.cfg.Cluster, LocalWire: g.cfg.LocalWire, Sockets: socketsConfig(&g.cfg),
		Forwarder: g.forwarderConfig(), Log: g.log, Mismatch: self.Mismatch,
		CheckAddress: func() error { return checkAdvertise(ctx, &g.cfg) },
	}
}

// incumbent describes this gateway, which is about to serve, to its succession.
func (g *Gateway) incumbent(parent *os.File) takeover.Incumbent {
	return takeover.Incumbent{
		Node: g.cfg.Name, ResumeWindow: g.cfg.ResumeWindow, Forwarder: g.forwarder, Parent: parent,
		Offer: g.offer, Lend: g.sockets.Lend, Log: g.log, Warner: g.warner,
		StepDown: func() {
			g.stopLinks()
			g.cluster.Stop()
			g.sockets.Close()
		},
		Close: func() { _ = g.Close() }, // after a takeover it cannot fail
	}
}

// retire is what Close has left to do after a takeover.
func (g *Gateway) retire() {
	g.admin.Shutdown()
	g.work.Wait()
	g.locks.Close()
	successor := g.Successor()
	g.log.Info("gateway has been taken over", zap.Int("by_pid", successor.PID), zap.Error(successor.Err))
	g.logs.settle()
	close(g.done)
}
