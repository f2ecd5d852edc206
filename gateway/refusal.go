package gateway

import (
	"maps"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/negotiate"
)

const (
	keyComplaint = "a connection was refused for its cluster key"

	// maxStrangers bounds the refused nodes that status lists, and with that the
	// lines logged about them. One more is refused in silence.
	maxStrangers = 64
	// strangerTime is how long one is remembered after its last try.
	strangerTime = 15 * time.Second
)

type strangerKey struct{ node, address string }

// stranger is a refused node that is no member's current boot.
type stranger struct {
	problem string
	at      time.Duration
}

// noteRefusal keeps a handshake's no for status and for callers, and logs it
// unless it is a repeat.
func (g *Gateway) noteRefusal(r *negotiate.Refusal) {
	g.refusals.count(r.Cause)
	switch {
	case !r.Authentic:
		// Anyone can send these, so they take no place from a real node.
		g.complain("a handshake without the cluster key was refused", r.Text, r.Text)
		return
	case r.Peer.Role == negotiate.RoleClient:
		g.complain("a service was refused", r.Cause.String()+r.Peer.Release, r.Text)
		return
	}
	if p := g.peers[r.Peer.Node]; p != nil && p.current != nil && p.current.Boot == r.Peer.Boot {
		if p.refusal != r.Text && p.current.mismatch != r.Text {
			g.log.Error("no link to a node is possible", zap.String("node", p.node), zap.String("problem", r.Text))
		}
		p.refusal, p.refusedAt = r.Text, g.uptime()
		return
	}
	key := strangerKey{r.Peer.Node, r.Peer.Address}
	old, known := g.strangers[key]
	if !known && len(g.strangers) >= maxStrangers {
		return
	}
	if old.problem != r.Text {
		g.log.Error("a handshake was refused", zap.String("problem", r.Text))
	}
	g.strangers[key] = stranger{problem: r.Text, at: g.uptime()}
}

// noteWrongKey is for a refusal by TLS, which comes before any handshake.
func (g *Gateway) noteWrongKey(subject, problem string) {
	g.refusals.count(negotiate.CauseKey)
	g.complain(keyComplaint, subject, problem)
}

func (g *Gateway) forgetStrangers() {
	now := g.uptime()
	maps.DeleteFunc(g.strangers, func(_ strangerKey, s stranger) bool { return now-s.at > strangerTime })
}

// strangerProblem says why a node of that name was refused, or is empty.
func (g *Gateway) strangerProblem(node string) string {
	for key, s := range g.strangers {
		if key.node == node {
			return s.problem
		}
	}
	return ""
}

// refusalCounts needs no lock.
type refusalCounts struct {
	handshakes [negotiate.CauseLimit + 1]atomic.Uint64
	routes     atomic.Uint64
}

func (c *refusalCounts) count(cause negotiate.Cause) {
	if cause == 0 || int(cause) >= len(c.handshakes) {
		cause = negotiate.CauseOther
	}
	c.handshakes[cause].Add(1)
}

func (c *refusalCounts) byCause() map[string]uint64 {
	counts := make(map[string]uint64)
	for i := range c.handshakes {
		counts[negotiate.Cause(i).String()] += c.handshakes[i].Load()
	}
	return counts
}
