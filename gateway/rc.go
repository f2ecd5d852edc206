package gateway

import (
	"cmp"
	"net"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/fabric/rc"
	"github.com/seamgate/seamgate/gateway/internal/carrier"
	"github.com/seamgate/seamgate/gateway/internal/peers"
)

// RC's budget is part of the links' share of --memory. These divide --memory to
// give its default and its largest size.
const rcDefaultShare, rcLargestShare = 8, 4

// RC returns the fabric's settings for a gateway that advertises that ip:port.
func (c Config) RC(advertised string) rc.Config {
	host, _, _ := net.SplitHostPort(advertised) // it is a resolved ip:port
	return rc.Config{
		Address: cmp.Or(c.RCAddress, host), RetryCount: c.RCRetryCount, AckTimeout: c.RCAckTimeout, RNRRetries: c.RCRNRRetries,
		BudgetBytes: cmp.Or(c.RCBudgetBytes, c.MemoryBytes/rcDefaultShare), Window: c.RCWindow, TOS: c.RCTOS,
	}
}

// openRC opens the first fabric before gossip starts, so that the first news of
// this boot has its RC address. The result keeps it open until the gateway stops.
func (g *Gateway) openRC(self *peers.Self) (keep func()) {
	if !self.Allows(fabric.RC) {
		return func() {}
	}
	if g.cfg.RequireEncryption {
		self.RCProblem = "it does not encrypt, and --require-encryption is set"
		return func() {}
	}
	g.carriers.RC.Open(g.cfg.RC(self.Address), g.log)
	self.RCAddress, self.RCProblem = g.carriers.RC.State()
	return func() {
		g.carriers.KeepRC(g.life, func(raw carrier.Link) {
			h := g.acceptor.BeginRemote()
			g.work.Go(func() { g.serveLink(h, raw, 0) })
		}, g.mesh.RCChanged)
	}
}
