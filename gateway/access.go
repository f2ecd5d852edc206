package gateway

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/negotiate"
)

// rcNotEncrypted is why RC is off under Config.RequireEncryption.
const rcNotEncrypted = "it does not encrypt, and --require-encryption is set"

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

// rules says which peers may link, and what they may reach. A reload replaces
// it whole, under the gateway's lock.
type rules struct {
	policy negotiate.Policy
	// allowed holds the sorted nodes of each service that is limited.
	allowed map[string][]string
}

func newRules(cfg *Config) (*rules, error) {
	policy, err := negotiate.ParsePolicy(cfg.PeerReleases)
	if err != nil {
		return nil, err
	}
	r := &rules{policy: policy, allowed: make(map[string][]string)}
	for _, a := range cfg.Allow {
		nodes := append(r.allowed[a.Service], a.Nodes...)
		slices.Sort(nodes)
		r.allowed[a.Service] = slices.Compact(nodes)
	}
	return r, nil
}

// allows takes an empty node for an endpoint on this one, which the directory's
// permissions have let in.
func (r *rules) allows(node, service string) bool {
	nodes, limited := r.allowed[service]
	return !limited || node == "" || slices.Contains(nodes, node)
}

// narrows reports whether node has lost a service since old.
func (r *rules) narrows(old *rules, node string) bool {
	for service := range r.allowed {
		if old.allows(node, service) && !r.allows(node, service) {
			return true
		}
	}
	return false
}

// denial says why a request for service is refused, or is empty. node is the one
// that the link's handshake named, never the origin that a request claims.
func (g *Gateway) denial(node, service string) string {
	if g.rules.Load().allows(node, service) {
		return ""
	}
	g.complain("a node asked for a service that --allow keeps from it", node+" "+service, "node "+node+" asked for service "+service)
	return fmt.Sprintf("node %s may not reach service %s on node %s: add %[2]s=%[1]s to --allow on %[3]s, and reload it", node, service, g.cfg.Name)
}

// barred says why the present keys and rules do not admit l, or returns nil. A
// handshake may have begun under earlier ones.
func (g *Gateway) barred(l *peerLink, release string) error {
	switch keys := g.keys.Load(); {
	case keys != nil && !keys.Has(l.key):
		return fmt.Errorf("its key %s has been removed", l.key)
	case !g.rules.Load().policy.Admits(release):
		return errors.New("--peer-releases no longer admits release " + release)
	}
	return nil
}
