package channel

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/ident"
)

// Ask has the opener make a new path: with Open until it has been accepted,
// and with Resume from then on.
func (c *Channel) Ask(now time.Duration) {
	kind := compat.Open
	if c.Accepted() {
		kind = compat.Resume
	}
	c.terms.Generation++
	c.hasPath, c.watch.askedAt = true, now
	c.sendTerms(kind)
}

func (c *Channel) sendTerms(kind compat.Kind) {
	c.scratch = compat.Frame{Kind: kind, Ack: c.recv.ack(), Limit: c.recv.restart(), Payload: c.terms.Append(nil)}
	c.out.Send(&c.scratch)
}

// Errors of Admit.
var (
	// ErrStalePath is a path that the opener has given up since. The channel is
	// not touched.
	ErrStalePath = errors.New("a later path of this channel has been seen")
	// ErrWrongToken is a request that does not come from the channel's opener.
	ErrWrongToken = errors.New("the resume token does not match")
)

// Admit checks, at the acceptor, a further Open or Resume of this channel.
func (c *Channel) Admit(kind compat.Kind, terms *Terms) error {
	// A gateway lets a request through for the service that it names.
	if terms.Target.Service != c.terms.Target.Service {
		return ErrWrongToken
	}
	if kind == compat.Resume && (!c.Accepted() || subtle.ConstantTimeCompare(terms.Token[:], c.terms.Token[:]) != 1) {
		return ErrWrongToken
	}
	if terms.Generation <= c.terms.Generation || kind == compat.Open && c.confirmed {
		return ErrStalePath
	}
	return nil
}

// Attach moves the acceptor to the path that f made, and answers it unless the
// owner has yet to accept the channel.
func (c *Channel) Attach(f *compat.Frame, generation uint64) {
	c.terms.Generation = generation
	c.hasPath, c.watch.heard = true, true
	c.confirmed = c.confirmed || f.Kind == compat.Resume
	if err := c.send.restart(f.Ack, f.Limit); err != nil {
		c.End(Aborted, err.Error())
	} else if c.Accepted() {
		c.flow()
		c.sendTerms(compat.Accept)
	}
}

// Accept accepts the channel in the name of an endpoint instance.
func (c *Channel) Accept(instance, token ident.ID, recordVersion uint64) {
	if c.phase != Connecting {
		return
	}
	c.terms.Instance, c.terms.Token = instance, token
	c.terms.RecordMin, c.terms.RecordMax = recordVersion, recordVersion
	c.phase = Resuming
	if c.hasPath {
		c.flow()
		c.sendTerms(compat.Accept)
	}
}

func (c *Channel) receiveAccept(f *compat.Frame) {
	if !c.opener || c.phase == Flowing {
		return
	}
	theirs, err := ParseTerms(f.Payload)
	if err == nil && !c.Accepted() {
		err = c.adopt(&theirs)
	}
	if err == nil {
		err = c.send.restart(f.Ack, f.Limit)
	}
	if err != nil {
		c.End(Aborted, err.Error())
		return
	}
	c.NoteProof(&theirs)
	c.watch.heard = true
	c.flow()
}

func (c *Channel) adopt(theirs *Terms) error {
	if theirs.Token.IsZero() || theirs.Instance.IsZero() || theirs.Kind != c.terms.Kind {
		return errors.New("the far endpoint's accept is incomplete")
	}
	version := min(theirs.RecordMax, c.terms.RecordMax)
	if version < max(theirs.RecordMin, c.terms.RecordMin) {
		return fmt.Errorf("the service speaks record versions %d-%d, the caller %d-%d: upgrade the older library",
			theirs.RecordMin, theirs.RecordMax, c.terms.RecordMin, c.terms.RecordMax)
	}
	c.terms.Instance, c.terms.Token = theirs.Instance, theirs.Token
	c.terms.RecordMin, c.terms.RecordMax = version, version
	return nil
}

func (c *Channel) flow() {
	c.phase, c.obstacle, c.cause, c.noRoute, c.shed = Flowing, "", 0, false, false
	c.watch.failures = 0
}

// Detached says that the present path is gone.
func (c *Channel) Detached(now time.Duration, code DetachCode, text string) {
	c.detached(now, notice{code: uint64(code), text: text})
}

func (c *Channel) detached(now time.Duration, n notice) {
	if !c.hasPath {
		return
	}
	c.hasPath, c.obstacle, c.cause = false, n.text, n.cause
	c.noRoute, c.shed = DetachCode(n.code) == NoRoute, DetachCode(n.code) == Shed
	if c.phase == Flowing {
		c.phase = Resuming
	}
	if c.noRoute && c.opener && c.phase == Connecting && !c.Persists(now) && !c.Choosing() {
		c.End(Refused, n.text)
		return
	}
	if c.shed {
		c.send.halve()
	}
	c.watch.backOff(now, c.shed, c.terms.Channel[0])
}

// Detach gives up the present path, so that the opener makes another.
func (c *Channel) Detach(now time.Duration, text string) {
	if c.hasPath {
		c.out.Send(DetachFrame(0, Broken, text))
		c.Detached(now, Broken, text)
	}
}

// Persist has the opener repeat its Open until then, even if a gateway knows no
// way. It is for a service whose successor is expected.
func (c *Channel) Persist(until time.Duration) { c.persistUntil = until }

// Pressing reports whether this end has something to send, and so waits for a path.
func (c *Channel) Pressing() bool { return !c.Delivered() || c.send.wanting }

// RetryNow skips the pause before the opener's next path.
func (c *Channel) RetryNow() { c.watch.retryAt = 0 }

// RetryAt returns when the opener should next Ask, if it needs a path.
func (c *Channel) RetryAt() (time.Duration, bool) {
	return c.watch.retryAt, c.opener && !c.hasPath && c.phase != Ended
}
