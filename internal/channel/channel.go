package channel

import (
	"errors"
	"fmt"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/ident"
)

// Phase is where a channel stands.
type Phase uint8

const (
	// Connecting lasts until the first accept. No data is sent in it.
	Connecting Phase = iota
	// Flowing has a path.
	Flowing
	// Resuming has lost its path.
	Resuming
	// Ended is final. What was received can still be read.
	Ended
)

// Output sends a frame along the channel's present path, and fills in Path.
type Output interface {
	Send(f *compat.Frame)
}

// Channel is one end of a channel.
type Channel struct {
	terms  Terms
	opener bool
	phase  Phase
	// hasPath is also true before the accept that makes the path usable.
	hasPath bool
	// confirmed is true once the opener has shown that it got the accept.
	confirmed bool
	ending    Ending
	// obstacle is why the last path ended.
	obstacle string
	cause    Cause
	noRoute  bool
	shed     bool
	// persistUntil is how long an Open is repeated although a gateway knows no way.
	persistUntil time.Duration

	send  sender
	recv  receiver
	watch watch

	out     Output
	scratch compat.Frame
}

// New returns an end of the channel that terms describe, or an error if quota
// has no room for its floor. Release gives the memory back.
func New(terms Terms, opener bool, quota *Quota, out Output) (*Channel, error) {
	if !quota.fits(2 * FloorBytes) {
		return nil, fmt.Errorf("the memory for channels is spent (%d of %d bytes reserved)", quota.usedBytes, quota.LimitBytes)
	}
	c := &Channel{terms: terms, opener: opener, out: out}
	c.send.flight.open(quota)
	c.recv.window.open(quota)
	c.send.flight.resize(initialBytes, 0)
	c.recv.window.resize(initialBytes, 0)
	return c, nil
}

// Terms returns what is agreed so far. After the accept, RecordMax is the
// record version in use.
func (c *Channel) Terms() Terms { return c.terms }

// Instance returns the accepting endpoint, once that is known.
func (c *Channel) Instance() ident.ID { return c.terms.Instance }

// Opener reports whether this end opened the channel, and so makes its paths.
func (c *Channel) Opener() bool { return c.opener }

// Phase returns where the channel stands.
func (c *Channel) Phase() Phase { return c.phase }

// Accepted reports whether the channel has ever flowed.
func (c *Channel) Accepted() bool { return !c.terms.Token.IsZero() }

// Generation returns the number of the latest path.
func (c *Channel) Generation() uint64 { return c.terms.Generation }

// HasPath reports whether frames have somewhere to go.
func (c *Channel) HasPath() bool { return c.hasPath }

// Ending says how an Ended channel ended.
func (c *Channel) Ending() Ending { return c.ending }

// Obstacle returns why the last path ended, and whether that would have been
// final for a new channel. A Flowing channel has none.
func (c *Channel) Obstacle() (text string, noRoute bool) { return c.obstacle, c.noRoute }

// WasShed reports whether the last path ended for overload, which shows that the far end lives.
func (c *Channel) WasShed() bool { return c.shed }

// Receive takes a frame from the present path. take is offered new bytes
// directly while none are waiting, and returns how many it took.
func (c *Channel) Receive(f *compat.Frame, now func() time.Duration, take Taker) {
	switch f.Kind {
	case compat.Data:
		c.receiveData(f, now, take)
	case compat.Accept:
		c.receiveAccept(f)
	case compat.Slow:
		c.send.slow()
	case compat.Detach:
		c.detached(now(), parseNotice(f.Payload))
	case compat.End:
		if c.Choosing() {
			c.declined(now(), parseNotice(f.Payload))
		} else {
			c.receiveEnd(f)
		}
	default:
	}
}

func (c *Channel) receiveData(f *compat.Frame, now func() time.Duration, take Taker) {
	if c.phase != Flowing {
		c.End(Aborted, "the far endpoint sent data before the accept")
		return
	}
	c.watch.heard, c.confirmed = true, true
	err := c.send.acknowledge(f.Ack, max(f.Limit, c.send.limit))
	if err == nil {
		err = c.recv.accept(f, take)
	}
	switch {
	case err == nil:
	case errors.Is(err, errNoMemory):
		c.Detach(now(), err.Error())
	default:
		c.End(Aborted, err.Error())
	}
}

func (c *Channel) receiveEnd(f *compat.Frame) {
	n := parseNotice(f.Payload)
	code, text := EndCode(n.code), n.text
	if code == Finished && !c.recv.fin {
		code, text = Aborted, "the far endpoint finished before the end of its stream arrived"
	}
	c.hasPath = false
	c.End(code, text)
	c.ending.Gone, c.ending.Cause = n.gone, 0
	if code == Closed {
		c.ending.ReachBytes = min(c.ending.ReachBytes, max(f.Ack, c.send.acked))
	}
}

// End ends the channel, and tells the far endpoint if there is a path.
func (c *Channel) End(code EndCode, text string) {
	if c.phase == Ended {
		return
	}
	if c.complete() {
		// Only the End was lost.
		code, text = Finished, ""
	}
	// Before the frame, so that an owner which journals it sees what the frame will say.
	c.phase, c.ending = Ended, Ending{Code: code, Text: text, ReachBytes: c.send.sent, Cause: c.cause}
	if c.hasPath {
		f := EndFrame(0, code, text)
		f.Ack = c.recv.ack()
		c.out.Send(f)
	}
	c.hasPath = false
	c.send.kept.Drop(c.send.kept.Len())
	c.send.retainedBytes = 0
	c.send.flight.release()
}

func (c *Channel) complete() bool { return c.recv.fin && c.send.fin && c.Delivered() }

// Release drops what an Ended channel has received and nobody has read.
func (c *Channel) Release() {
	c.recv.unread.Drop(c.recv.unread.Len())
	c.recv.window.release()
}

// Note sends a few bytes past the window, if the channel is Flowing.
func (c *Channel) Note(payload []byte) {
	if c.phase == Flowing {
		c.scratch = compat.Frame{Kind: compat.Note, Payload: payload}
		c.out.Send(&c.scratch)
	}
}
