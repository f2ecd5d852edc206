package gateway

import (
	"slices"
	"strings"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/gateway/internal/router"
	"github.com/seamgate/seamgate/internal/ident"
)

// Allow limits a service to the named nodes, beside its own.
type Allow struct {
	Service string
	Nodes   []string
}

// String returns SERVICE=NODE,NODE.
func (a Allow) String() string { return a.Service + "=" + strings.Join(a.Nodes, ",") }

func (c Config) checkAccess(p *problems) {
	for _, a := range c.Allow {
		p.add("allow", ident.CheckName("service", a.Service))
		for _, node := range a.Nodes {
			p.add("allow", ident.CheckName("node", node))
		}
	}
	if c.RequireEncryption {
		p.unless(c.KeyFile != "", "require-encryption", "without a key neither TCP nor gossip is encrypted: give --key-file")
		p.unless(slices.ContainsFunc(c.Transports, func(t fabric.Transport) bool { return t != fabric.RC }),
			"require-encryption", "it turns rc off, which leaves no transport: add tcp to --transports")
	}
}

func newAccess(rules []Allow) router.Access {
	access := make(router.Access)
	for _, a := range rules {
		access.Allow(a.Service, a.Nodes)
	}
	return access
}

// logDenials runs apart from routing, which must never wait for the log.
func (g *Gateway) logDenials() {
	for {
		select {
		case d := <-g.router.Denials():
			g.warner.Warn("a node asked for a service that --allow keeps from it", d.Node+" "+d.Service, "node "+d.Node+" asked for service "+d.Service)
		case <-g.life.Done():
			return
		}
	}
}
