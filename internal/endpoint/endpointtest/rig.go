// Package endpointtest lets a test play the gateway and the far endpoint of one
// endpoint, frame by frame and on a clock of its own. It starts no goroutine.
// Only tests may import it.
package endpointtest

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/link"
)

// ResumeWindow is that of every Rig.
const ResumeWindow = 10 * time.Second

// Rig is an endpoint with one link. It makes paths 1, 3, 5 and so on, and ids
// that count from 1.
type Rig struct {
	*endpoint.Endpoint
	Quota channel.Quota

	attachment *endpoint.Attachment
	port       port
	clock      clock
	ids        uint64
}

// New returns a Rig whose incoming channels get their owners from incoming.
func New(incoming func(channel.Terms) (endpoint.Acceptor, error)) *Rig {
	r := &Rig{Quota: channel.Quota{LimitBytes: 16 << 20}}
	r.Endpoint = endpoint.New(endpoint.Config{
		Instance: ident.ID{0xee}, Node: "a", ResumeWindow: ResumeWindow, Clock: &r.clock,
		Incoming: func(terms channel.Terms) (endpoint.Acceptor, *channel.Quota, error) {
			owner, err := incoming(terms)
			return owner, &r.Quota, err
		},
		NewID: func() (id ident.ID) {
			r.ids++
			binary.LittleEndian.PutUint64(id[:], r.ids)
			return id
		},
	})
	r.Do(func() { r.attachment = r.Attach(&r.port) })
	return r
}

// Do calls f under the endpoint's lock.
func (r *Rig) Do(f func()) {
	r.Lock()
	f()
	r.Unlock()
}

// Feed delivers frames as one batch.
func (r *Rig) Feed(frames ...compat.Frame) {
	r.FeedPart(frames...)
	r.attachment.EndBatch()
}

// FeedPart delivers the start of a batch. Other goroutines can take the lock before its end.
func (r *Rig) FeedPart(frames ...compat.Frame) {
	for _, f := range frames {
		r.attachment.Frame(&f)
	}
}

// Sent returns the frames that the endpoint has sent since the last call.
func (r *Rig) Sent() []compat.Frame {
	frames := r.port.sent
	r.port.sent = nil
	return frames
}

// Relink replaces the link.
func (r *Rig) Relink() {
	r.Do(func() {
		r.attachment.Detach("the link was cut")
		r.attachment = r.Attach(&r.port)
	})
}

// Outage leaves the endpoint with no link for d.
func (r *Rig) Outage(d time.Duration) {
	r.Do(func() { r.attachment.Detach("the link was cut") })
	r.Pass(d)
	r.Do(func() { r.attachment = r.Attach(&r.port) })
}

// Pass lets time go by.
func (r *Rig) Pass(d time.Duration) {
	c := &r.clock
	end := c.now + d
	for c.tick != nil && c.wakeAt <= end {
		tick := c.tick
		c.now, c.tick = max(c.now, c.wakeAt), nil
		tick()
	}
	c.now = end
}

// Request returns an Open, a Resume or an Accept that grants 1 MiB.
func Request(kind compat.Kind, path uint64, terms channel.Terms) compat.Frame {
	return compat.Frame{Kind: kind, Path: path, Limit: 1 << 20, Payload: terms.Append(nil)}
}

type clock struct {
	now, wakeAt time.Duration
	tick        func()
}

func (c *clock) Now() time.Duration                 { return c.now }
func (c *clock) Wake(at time.Duration, tick func()) { c.wakeAt, c.tick = at, tick }

type port struct {
	paths uint64
	sent  []compat.Frame
}

func (p *port) Lend(f *compat.Frame) link.Pressure { return p.Send(f) }

func (p *port) NewPath() uint64 {
	p.paths++
	return 2*p.paths - 1
}

func (p *port) Send(f *compat.Frame) link.Pressure {
	kept := *f
	kept.Payload = bytes.Clone(f.Payload)
	p.sent = append(p.sent, kept)
	return link.Easy
}

func (*port) Drop(uint64)          {}
func (*port) Shed() (uint64, bool) { return 0, false }
func (*port) Flush()               {}
