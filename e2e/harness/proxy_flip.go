package harness

import (
	"math/rand/v2"
	"sync"
)

const (
	// openingBytes is about what each end sends in a handshake.
	openingBytes = 200
	// prefixBytes begin each message, and so most reads.
	prefixBytes = 4
)

// Flips counts the bits that a proxy has flipped in links, and not in gossip.
type Flips struct {
	// Opening ones were in or near the handshake. Prefix ones were in the first
	// bytes of a later read, which mostly hold a message's length.
	Opening, Prefix, Elsewhere int
}

// Plus returns the sum of two counts.
func (f Flips) Plus(g Flips) Flips {
	return Flips{f.Opening + g.Opening, f.Prefix + g.Prefix, f.Elsewhere + g.Elsewhere}
}

type flipper struct {
	mu        sync.Mutex
	random    *rand.Rand
	meanBytes int64
	flips     Flips
}

// flow is one direction of one connection.
type flow struct {
	passedBytes int64
	isLink      bool
	// dueByte is where the next flip is, if it is planned.
	dueByte int64
	planned bool
}

// Flip has each direction of each connection get a flipped bit about once in meanBytes.
// Handshakes and lengths get more than their share. Zero turns it off.
func (p *Proxy) Flip(seed uint64, meanBytes int64) {
	f := &p.flipper
	f.mu.Lock()
	defer f.mu.Unlock()
	f.random, f.meanBytes = rand.New(rand.NewPCG(seed, 0)), meanBytes
}

// Flips returns the counts so far.
func (p *Proxy) Flips() Flips {
	p.flipper.mu.Lock()
	defer p.flipper.mu.Unlock()
	return p.flipper.flips
}

// pass may change read, the next bytes of w.
func (f *flipper) pass(w *flow, read []byte) {
	start := w.passedBytes
	if w.passedBytes += int64(len(read)); start == 0 {
		w.isLink = read[0] == 0
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.meanBytes == 0 {
		w.planned = false
		return
	}
	if !w.planned {
		w.dueByte, w.planned = start+f.random.Int64N(2*f.meanBytes), true
		if start == 0 && f.random.IntN(8) == 0 {
			w.dueByte = f.random.Int64N(openingBytes)
		}
	}
	if w.dueByte >= w.passedBytes {
		return
	}
	at, count := int(w.dueByte-start), &f.flips.Elsewhere
	if w.dueByte < openingBytes {
		count = &f.flips.Opening
	} else if f.random.IntN(3) == 0 {
		at, count = f.random.IntN(min(prefixBytes, len(read))), &f.flips.Prefix
	}
	read[at] ^= 1 << f.random.IntN(8)
	if w.planned = false; w.isLink {
		*count++
	}
}
