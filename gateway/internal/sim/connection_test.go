package sim

import (
	"errors"
	"slices"
	"time"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/gateway/internal/peers"
	"github.com/seamgate/seamgate/gateway/internal/relay"
	"github.com/seamgate/seamgate/negotiate"
)

const handshakeTime = 10 * time.Second

var (
	errNobody  = errors.New("connection refused")
	errTimeout = errors.New("timed out")
)

// side is one gateway's part in a connection to another: first a handshake, and
// then a link. What it sends arrives in order.
type side struct {
	gateway   *gateway
	far       *side // nil until it has connected
	transport fabric.Transport
	dialled   bool
	peer      negotiate.Identity

	// Each of these is zero unless it is under way, or up.
	dial  peers.DialID
	claim peers.ClaimID
	link  peers.LinkID

	port *relay.Port
	end  *end // nil unless the cluster carries frames

	lastArrival    time.Duration // of what it has sent
	received       uint64
	silent, closed bool
}

func (g *gateway) newSide(transport fabric.Transport) *side {
	s := &side{gateway: g, transport: transport}
	g.sides = append(g.sides, s)
	g.after(handshakeTime, func() { s.abort(errTimeout) })
	return s
}

// dial runs the four messages of a handshake. Each end asks its table before it sends its verdict.
func (g *gateway) dial(d peers.Dial) {
	c, s, self := g.cluster, g.newSide(d.Transport), g.identity()
	s.dial, s.dialled = d.ID, true
	g.after(c.latency(), func() {
		target := c.listener(d.Member.Address)
		switch {
		case s.closed:
		case target == nil || c.blocked == d.Transport || !g.reaches(&target.site, d.Transport):
			s.close(errNobody)
		case c.losesMessage():
			c.seen.happened[lostHandshake]++
		default:
			if target.findSide(func(o *side) bool { return o.dial != 0 && o.far != nil && o.far.gateway == g }) != nil {
				c.seen.happened[crossingDials]++
			}
			far := target.newSide(d.Transport)
			s.far, far.far, far.peer = far, s, self
			s.send(func() {
				answer := target.identity()
				far.send(func() {
					s.peer = answer
					s.claim = g.table.Claim(g.uptime(), answer, s.transport, s.dial)
				})
			})
		}
	})
}

// admitted goes on with the handshake once the table has given its verdict.
func (s *side) admitted(err error) {
	far := s.far
	switch c := s.gateway.cluster; {
	case err != nil:
		s.send(func() { far.refused(err) })
		s.refused(err)
	case s.dialled:
		s.send(func() { far.claim = far.gateway.table.Claim(far.gateway.uptime(), far.peer, far.transport, 0) })
	default:
		if c.carry != nil {
			c.carry(far, s)
		}
		s.send(far.up)
		s.up()
	}
}

func (s *side) refused(err error) {
	g := s.gateway
	refusal := &negotiate.Refusal{Cause: negotiate.CauseOther, Peer: s.peer, Authentic: true, Text: err.Error()}
	if r, ok := errors.AsType[*negotiate.Refusal](err); ok {
		refusal.Cause = r.Cause
		g.cluster.seen.happened[nameTaken]++
		if !s.dialled {
			g.table.Refused(g.uptime(), refusal)
		}
	}
	s.close(refusal)
}

func (s *side) up() {
	g := s.gateway
	settled := peers.Link{Node: s.peer.Node, Boot: s.peer.Boot, Release: s.peer.Release, Transport: s.transport, Dialler: s.peer.Node}
	if s.dialled {
		settled.Dialler = g.node
	}
	if e := s.end; e == nil {
		s.port = g.relay.Add(nil, settled.Node)
	} else {
		s.port = g.relay.Add(e.link, settled.Node)
		e.handler, g.ends = s.port, append(g.ends, e)
		e.gone = func() {
			g.do(func() { s.close(errCut) })
			s.port.Close("the link was cut")
		}
	}
	s.link = g.table.LinkUp(g.uptime(), settled)
	if dial := s.dial; dial != 0 {
		s.dial = 0
		g.table.DialEnded(g.uptime(), dial, nil)
	}
}

func (s *side) send(arrive func()) {
	c, far := s.gateway.cluster, s.far
	if far == nil || s.silent {
		return
	}
	s.lastArrival = max(s.lastArrival, c.now+c.latency())
	far.gateway.after(s.lastArrival-c.now, func() {
		if !far.closed {
			far.received++
			arrive()
		}
	})
}

func (s *side) ping(number uint64) {
	g := s.gateway
	s.send(func() { s.far.send(func() { g.table.Pong(g.uptime(), s.link, number) }) })
}

// silence loses all that either side sends from now on, and tells neither.
func (s *side) silence() {
	for _, each := range []*side{s, s.far} {
		if each == nil {
			continue
		}
		if each.silent = true; each.end != nil {
			each.end.unaware = true
			each.end.sever()
		}
	}
}

// abort ends a handshake, and does nothing to a link.
func (s *side) abort(cause error) {
	if s.link == 0 {
		s.close(cause)
	}
}

func (s *side) close(cause error) {
	if s.closed {
		return
	}
	g := s.gateway
	s.closed, g.sides = true, slices.DeleteFunc(g.sides, func(other *side) bool { return other == s })
	s.send(func() { s.far.hearClose() })
	if s.end != nil {
		s.end.closed = true
	}
	if s.claim != 0 {
		g.cluster.seen.happened[withdrawnClaim]++
		g.table.Withdraw(s.claim)
	}
	g.after(0, func() {
		if s.dial != 0 {
			g.table.DialEnded(g.uptime(), s.dial, cause)
		}
		if s.link != 0 {
			g.table.LinkDown(g.uptime(), s.link, cause)
		}
	})
}

// hearClose may be late for a handshake that waits for its verdict, since that is not reading.
func (s *side) hearClose() {
	if g := s.gateway; s.claim != 0 && !g.cluster.oneIn(4) {
		g.after(500*time.Millisecond, func() { s.close(errCut) })
	} else {
		s.close(errCut)
	}
}

// probe asks who answers at an address.
func (g *gateway) probe(p peers.Probe) {
	c, target, ended := g.cluster, g.cluster.listener(p.Address), false
	g.probes++
	end := func(answer negotiate.Identity, err error) {
		if ended {
			return
		}
		ended = true
		g.probes--
		if err != nil && target != nil && !target.ended {
			c.seen.happened[missedProbe]++
			g.viewOf(target).suspected = true
		}
		c.logf("%v: probe %d finds %s, %v", g, p.ID, answer.Boot.Short(), err)
		g.table.ProbeEnded(g.uptime(), p.ID, answer, err)
	}
	g.after(p.Timeout, func() { end(negotiate.Identity{}, errTimeout) })
	switch {
	case c.losesMessage():
	case target != nil:
		target.after(c.latency(), func() {
			answer := target.identity()
			g.after(c.latency(), func() { end(answer, nil) })
		})
	case c.oneIn(2): // or else the host is down too
		g.after(c.latency(), func() { end(negotiate.Identity{}, errNobody) })
	}
}
