package harness

import (
	"errors"
	"io"
	"net"
	"sync"
	"testing"
)

const (
	proxyBufferBytes = 64 << 10
	maxPacketBytes   = 64 << 10
)

// Proxy stands before a TCP and UDP address, and breaks TCP connections on
// demand with no privilege. Packets always pass, so gossip stays healthy. They
// pass one way only: gossip answers to the address that a node advertises.
type Proxy struct {
	Address string

	host    *Host // or nil
	backend string
	running sync.WaitGroup

	mu            sync.Mutex
	closed        bool
	pairs         map[*pair]struct{}
	cutAfterBytes int64
	cuts          int

	gate     gate
	throttle throttle
	flipper  flipper
}

// A pair is the two connections of one that is proxied. Proxy.mu guards the
// fields after them.
type pair struct {
	front, back  *net.TCPConn
	carriedBytes int64
	swallowing   bool
}

// NewProxy listens on a new loopback address and passes everything to backend.
func NewProxy(t testing.TB, backend string) *Proxy {
	t.Helper()
	return newProxy(t, nil, Address(t), backend)
}

func newProxy(t testing.TB, host *Host, address, backend string) *Proxy {
	t.Helper()
	p := &Proxy{Address: address, host: host, backend: backend, pairs: map[*pair]struct{}{}}
	packetBackend, err := net.ResolveUDPAddr("udp", backend)
	must(t, err)
	var streams net.Listener
	must(t, host.Do(func() (err error) {
		streams, err = net.Listen("tcp", p.Address)
		return err
	}))
	scopeOf(t).hold(streams)
	var packets net.PacketConn
	must(t, host.Do(func() (err error) {
		packets, err = net.ListenPacket("udp", p.Address)
		return err
	}))
	scopeOf(t).hold(packets)
	scopeOf(t).hold((*proxyCloser)(p))
	p.running.Go(func() { p.accept(streams) })
	p.running.Go(func() { passPackets(packets, packetBackend) })
	return p
}

// Proxy makes peers reach the gateway through a proxy. Call it before the start,
// and after MoveTo.
// Either end may dial a link, so put both ends behind one.
func (g *Gateway) Proxy() *Proxy {
	g.t.Helper()
	var p *Proxy
	if g.Host == nil {
		p = NewProxy(g.t, g.Listen)
	} else {
		p = newProxy(g.t, g.Host, net.JoinHostPort(g.Host.IP, proxyPort), g.Listen)
	}
	g.Advertise = p.Address
	return p
}

// Cut resets the connections that are open now, and returns their number.
func (p *Proxy) Cut() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	count := len(p.pairs)
	for c := range p.pairs {
		p.reset(c)
	}
	p.cuts += count
	return count
}

// CutAfter resets each connection once it has carried exactly that many bytes,
// counting both directions. Zero turns it off.
func (p *Proxy) CutAfter(limitBytes int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cutAfterBytes = limitBytes
}

// Swallow makes the connections that are open now drop all that they are sent,
// their close included, and returns their number. New ones work.
func (p *Proxy) Swallow() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.pairs {
		c.swallowing = true
	}
	return len(p.pairs)
}

// Cuts counts the connections that Cut and CutAfter have reset.
func (p *Proxy) Cuts() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.cuts
}

func (p *Proxy) accept(streams net.Listener) {
	for {
		front, err := streams.Accept()
		if err != nil {
			return
		}
		p.running.Go(func() { p.serve(front.(*net.TCPConn)) })
	}
}

func (p *Proxy) serve(front *net.TCPConn) {
	defer front.Close()
	p.gate.pass(front)
	var back net.Conn
	err := p.host.Do(func() (err error) {
		back, err = net.Dial("tcp", p.backend)
		return err
	})
	if err != nil {
		_ = front.SetLinger(0)
		return
	}
	defer back.Close()
	c := &pair{front: front, back: back.(*net.TCPConn)}
	p.mu.Lock()
	p.pairs[c] = struct{}{}
	if p.closed {
		p.reset(c)
	}
	p.mu.Unlock()

	var answering sync.WaitGroup
	answering.Go(func() { p.copy(c, c.front, c.back) })
	p.copy(c, c.back, c.front)
	answering.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.pairs, c)
}

func (p *Proxy) copy(c *pair, to, from *net.TCPConn) {
	buf := make([]byte, proxyBufferBytes)
	var w flow
	for {
		n, err := from.Read(buf)
		n, last := p.admit(c, n)
		if n > 0 {
			p.flipper.pass(&w, buf[:n])
			p.throttle.wait(n)
			_, err = to.Write(buf[:n])
		}
		if err != nil || last {
			p.finish(c, to, err, last)
			return
		}
	}
}

// admit says how many of n bytes may pass, and whether the cut comes after them.
func (p *Proxy) admit(c *pair, n int) (passBytes int, last bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.swallowing {
		return 0, false
	}
	if roomBytes := p.cutAfterBytes - c.carriedBytes; p.cutAfterBytes > 0 && int64(n) >= roomBytes {
		n, last = int(max(roomBytes, 0)), true
	}
	c.carriedBytes += int64(n)
	return n, last
}

func (p *Proxy) finish(c *pair, to *net.TCPConn, err error, cut bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, open := p.pairs[c]; !open || c.swallowing {
		return
	}
	if cut {
		p.cuts++
	} else if errors.Is(err, io.EOF) {
		_ = to.CloseWrite()
		return
	}
	p.reset(c)
}

// reset needs mu.
func (p *Proxy) reset(c *pair) {
	delete(p.pairs, c)
	for _, conn := range []*net.TCPConn{c.front, c.back} {
		_ = conn.SetLinger(0)
		_ = conn.Close()
	}
}

func passPackets(packets net.PacketConn, backend net.Addr) {
	buf := make([]byte, maxPacketBytes)
	for {
		n, _, err := packets.ReadFrom(buf)
		if err != nil {
			return
		}
		_, _ = packets.WriteTo(buf[:n], backend) // a packet may be lost
	}
}

// proxyCloser keeps Close from tests, for a proxy lives as long as its test.
type proxyCloser Proxy

func (c *proxyCloser) Close() error {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.gate.release()
	(*Proxy)(c).Cut()
	c.running.Wait()
	return nil
}
