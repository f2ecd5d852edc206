package sim

import (
	"bytes"
	"errors"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/link"
	"github.com/seamgate/seamgate/negotiate"
)

var errCut = errors.New("the link was cut")

// end is one end of a pretended link. It implements fabric.Link and fabric.Borrower.
type end struct {
	world   *world
	owner   *process // nil at a gateway
	peer    *end
	limits  compat.Limits
	link    *link.Link
	handler link.Handler
	// gone is called when this end has noticed that the link is dead.
	gone func()

	inbox      [][]byte
	inboxBytes int
	roomBytes  int // the most that inbox holds
	lent       int // messages of inbox that Recv has handed out
	reserved   []byte
	loans      []loan
	// severed ends take nothing more in; dead ones know it.
	severed, dead bool
	// An unaware end does not notice that it is severed. A closed one was given up by its own process.
	unaware, closed bool
}

// loan is a part of a message that is filled in only when it is flushed.
type loan struct {
	offsetBytes int
	bytes, msg  []byte
}

// connect makes a link on a random wire version, with limits down to the least.
func (w *world) connect(dialler, acceptor *link.Budget) (*end, *end) {
	adapter := pick(w, negotiate.Adapters()...)
	a, b := w.newEnd(), w.newEnd()
	a.peer, b.peer = b, a
	for _, e := range []*end{a, b} {
		codec, err := adapter.Start(e.limits, adapter.Hello(e.peer.limits))
		w.check(err == nil, "hello: %v", err)
		if e == a {
			e.link = link.New(e, codec, true, dialler)
		} else {
			e.link = link.New(e, codec, false, acceptor)
		}
	}
	w.ends = append(w.ends, a, b)
	w.seen.versions[adapter.Version()] = true
	return a, b
}

func (w *world) newEnd() *end {
	limits := compat.Limits{Receives: pick(w, 4, 5, 16, 256), MaxMessageBytes: pick(w, 8<<10, 20<<10, 65<<10)}
	return &end{world: w, limits: limits, roomBytes: pick(w, 20<<10, 1<<20)}
}

// sever cuts the link at a random byte of what is on its way in each direction.
// Each end goes on sending until it notices, and may first get what did arrive.
func (e *end) sever() {
	for _, side := range []*end{e, e.peer} {
		if side.severed {
			continue
		}
		side.severed = true
		arrived, whole := e.world.rng.IntN(side.inboxBytes+1), 0
		for whole < len(side.inbox) && len(side.inbox[whole]) <= arrived {
			arrived -= len(side.inbox[whole])
			whole++
		}
		side.inbox = side.inbox[:whole]
	}
}

func (e *end) die() {
	e.sever()
	e.dead = true
	e.link.Close(errCut)
}

// step does the next thing that this end's goroutines would, and reports
// whether there was one.
func (e *end) step() bool {
	switch {
	case e.dead || e.owner != nil && !e.owner.awake():
		return false
	case e.closed:
		e.die()
		if e.gone != nil {
			e.gone()
		}
	case e.handler == nil: // its handshake has yet to end
		return false
	case len(e.inbox) > 0:
		err := e.link.Step(e.handler)
		e.world.check(err == nil, "a link broke the rules: %v", err)
	case e.severed && !e.unaware:
		e.die()
		e.gone()
	default:
		before := len(e.peer.inbox)
		e.link.Flush()
		return len(e.peer.inbox) > before
	}
	return true
}

func (e *end) Reserve(sizeBytes int) []byte {
	if !e.peer.severed && e.peer.inboxBytes+sizeBytes > e.peer.roomBytes {
		return nil
	}
	if len(e.reserved) < sizeBytes {
		e.reserved = make([]byte, sizeBytes)
	}
	return e.reserved[:sizeBytes]
}

func (e *end) Borrow(offsetBytes int, p []byte) {
	if !e.peer.severed {
		e.loans = append(e.loans, loan{offsetBytes: offsetBytes, bytes: p})
	}
}

func (e *end) Flush() bool {
	for _, l := range e.loans {
		copy(l.msg[l.offsetBytes:], l.bytes)
	}
	e.loans = nil
	return true
}

func (e *end) Commit(sizeBytes int) {
	p := e.peer
	if sizeBytes == 0 || p.severed {
		return
	}
	msg := bytes.Clone(e.reserved[:sizeBytes])
	for i := range e.loans {
		if e.loans[i].msg == nil {
			e.loans[i].msg = msg
		}
	}
	p.inbox = append(p.inbox, msg)
	p.inboxBytes += sizeBytes
	e.world.check(len(p.inbox) <= p.limits.Receives, "%d messages are in flight toward %d receives", len(p.inbox), p.limits.Receives)
	e.world.check(sizeBytes <= p.limits.MaxMessageBytes, "a message of %d bytes exceeds the receive", sizeBytes)
	e.world.trace = e.world.trace*31 + uint64(sizeBytes)
}

func (e *end) Recv(batch [][]byte) (int, error) {
	e.lent = copy(batch, e.inbox[:1+e.world.rng.IntN(len(e.inbox))])
	return e.lent, nil
}

func (e *end) Release() {
	for _, msg := range e.inbox[:e.lent] {
		e.inboxBytes -= len(msg)
		clear(msg) // whoever kept it is found out
	}
	e.inbox = e.inbox[e.lent:]
}

func (*end) Info() fabric.Info   { return fabric.Info{} }
func (*end) WaitWritable() error { return nil }
func (*end) Close() error        { return nil }
func (*end) Free()               {}
