package harness

import (
	"net"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/membership"
)

// HoldLinks makes new connections wait until ReleaseLinks, unless they carry
// gossip. Call it on a proxy whose clients speak first.
func (p *Proxy) HoldLinks() {
	p.gate.mu.Lock()
	defer p.gate.mu.Unlock()
	if p.gate.held = 0; p.gate.released == nil {
		p.gate.released = make(chan struct{})
	}
}

// HeldLinks counts the connections that have had to wait since the last HoldLinks.
func (p *Proxy) HeldLinks() int {
	p.gate.mu.Lock()
	defer p.gate.mu.Unlock()
	return p.gate.held
}

// ReleaseLinks lets the waiting connections go on, and new ones pass.
func (p *Proxy) ReleaseLinks() { p.gate.release() }

// Throttle limits what passes over TCP, all connections and both directions
// together. Zero turns it off.
func (p *Proxy) Throttle(bytesPerSecond int) {
	p.throttle.mu.Lock()
	defer p.throttle.mu.Unlock()
	p.throttle.bytesPerSecond = bytesPerSecond
}

type gate struct {
	mu       sync.Mutex
	released chan struct{} // nil while everything passes
	held     int
}

func (g *gate) pass(conn *net.TCPConn) {
	g.mu.Lock()
	released := g.released
	g.mu.Unlock()
	if released == nil || carriesGossip(conn) {
		return
	}
	g.mu.Lock()
	g.held++
	g.mu.Unlock()
	<-released
}

func (g *gate) release() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.released != nil {
		close(g.released)
		g.released = nil
	}
}

func carriesGossip(conn *net.TCPConn) bool {
	var first [1]byte
	if raw, err := conn.SyscallConn(); err == nil {
		// A failure leaves a zero, and shows again at the next read.
		_ = raw.Read(func(fd uintptr) bool {
			_, _, err := unix.Recvfrom(int(fd), first[:], unix.MSG_PEEK)
			return err != unix.EAGAIN
		})
	}
	return membership.IsStream(first[0])
}

// throttleSlack is how much of a late wake-up a throttle makes up for.
const throttleSlack = 10 * time.Millisecond

type throttle struct {
	mu             sync.Mutex
	bytesPerSecond int
	freeAt         time.Time
}

func (t *throttle) wait(sizeBytes int) {
	var pause time.Duration
	t.mu.Lock()
	if t.bytesPerSecond > 0 {
		pause = max(time.Until(t.freeAt), -throttleSlack) + time.Duration(sizeBytes)*time.Second/time.Duration(t.bytesPerSecond)
		t.freeAt = time.Now().Add(pause)
	}
	t.mu.Unlock()
	time.Sleep(pause)
}
