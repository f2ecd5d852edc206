package record

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/list"
)

// Leaving says how a Service gives up its work. Each value stops more than the one before.
type Leaving int

const (
	staying Leaving = iota
	// Closing begins no further call. It still handles the messages that it has
	// admitted, because no successor is promised.
	Closing
	// Closed begins no further message either.
	Closed
	// HandingOver is Closed, and tells senders to expect a successor.
	HandingOver
	abandoned
)

const (
	closingText = "the service is closing"
	// A service that closes does not wait to mark a channel that has no path and
	// has been unused for this long. Its opener may be an old one that has died.
	unusedTime = 2 * time.Second
)

// departure is where a channel stands in its service's leaving.
type departure struct {
	deaf    bool     // what arrives is dropped
	unbegun []uint64 // calls that were read and will not run here
	marked  bool
	// resultsEnd is the stream offset behind the last news of a handler's work.
	resultsEnd uint64

	usedOffset uint64
	usedAt     time.Duration
}

func (d *departure) noteUse(now time.Duration, offset uint64) {
	if offset != d.usedOffset || d.usedAt == 0 {
		d.usedOffset, d.usedAt = offset, now
	}
}

// Leave has the service finish what it has begun, and tell each sender where it stopped.
func (s *Service) Leave(how Leaving) {
	if how <= s.leaving {
		return
	}
	s.leaving = how
	for c := range s.callees() {
		if c.features.handover {
			c.stopReading()
		}
		c.unpark()
		c.conn.Recheck()
	}
	var runs list.List[*Job]
	for s.ready.Len() > 0 {
		job := s.ready.PopFront()
		switch c := job.callee; {
		case job.OneWay && c.stopsMessages():
			c.handled(job, 0)
		case job.OneWay:
			runs.PushBack(job)
		case c.features.handover:
			delete(c.calls, job.id)
			c.departure.unbegun = append(c.departure.unbegun, job.id)
			c.retire(job)
		default:
			c.refuse(job, closingText)
		}
	}
	s.ready = runs
}

// Abandon ends the service's channels and cancels its jobs. It returns how many are running.
func (s *Service) Abandon() int {
	s.Leave(Closed)
	for c := range s.callees() {
		c.depart()
		c.conn.End(channel.Closed, "the far end's client has closed")
	}
	s.Leave(abandoned)
	return s.running
}

// Busy reports whether a handler runs, or will yet.
func (s *Service) Busy() bool { return s.running+s.ready.Len() > 0 }

// Settled reports whether a service that leaves has nothing more to do, and its
// senders have all that they need from it.
func (s *Service) Settled() bool {
	for c := range s.callees() {
		if !c.settled() {
			return false
		}
	}
	return !s.Busy()
}

// Doubt says whether a sender may have missed its mark or a reply.
func (s *Service) Doubt() error { return s.doubt }

func (s *Service) callees() iter.Seq[*callee] {
	return func(yield func(*callee) bool) {
		for conn := range s.endpoint.Conns() {
			if c, ok := conn.Owner().(*callee); ok && c.service == s && !yield(c) {
				return
			}
		}
	}
}

// stopsMessages is false for a sender that knows no mark: what it has sent is handled here or lost.
func (c *callee) stopsMessages() bool {
	return c.service.leaving >= Closed && c.features.handover || c.service.leaving == abandoned
}

// depart does what is due on the channel of a service that leaves.
func (c *callee) depart() {
	d := &c.departure
	if !c.mailbox.running {
		c.reportHandled()
		if c.features.handover && !d.marked {
			c.mark()
		}
	}
	c.conn.Hurry()
	// A sender that knows no mark turns to the successor only when its channel ends.
	// Refusals are not waited for, or one that retries would keep it open.
	if !c.features.handover && c.jobs == 0 && !c.blocked && c.conn.Room() > 0 && c.conn.Acknowledged(d.resultsEnd) {
		c.conn.End(channel.Closed, "the service has closed")
	}
}

func (c *callee) mark() {
	d, h := &c.departure, header{typ: typeLeft, id: c.lastCall}
	if c.service.leaving == HandingOver {
		h.status = statusExpected
	}
	c.writer.write(c.conn, h, nil)
	slices.Sort(d.unbegun)
	for _, id := range d.unbegun {
		c.writer.write(c.conn, header{typ: typeReply, status: statusNotBegun, id: id}, nil)
	}
	if len(d.unbegun) > 0 {
		d.resultsEnd = c.conn.WrittenBytes()
	}
	d.marked, d.unbegun = true, nil
}

func (c *callee) settled() bool {
	d := &c.departure
	switch {
	case c.conn.Phase() == channel.Ended:
		return true
	case c.jobs > 0 || c.features.handover && !d.marked || c.mailbox.reportedCount < c.mailbox.handledCount:
		return false
	case c.conn.Delivered():
		return true
	}
	unused := d.usedOffset == c.parser.offset && d.usedAt != 0 && c.service.endpoint.Now()-d.usedAt >= unusedTime
	return c.service.leaving != HandingOver && unused && c.conn.Phase() != channel.Flowing && c.conn.Acknowledged(d.resultsEnd)
}

// noteDoubt counts only an expired channel. A sender that ended it, or has gone, waits for nothing.
func (c *callee) noteDoubt() {
	ending := c.conn.Ending()
	if s := c.service; s.leaving != staying && s.doubt == nil && ending.Code == channel.Expired && (c.jobs > 0 || !c.conn.Delivered()) {
		s.doubt = fmt.Errorf("a caller on node %s did not confirm where the service stopped, so its last calls and messages have an unknown outcome: %s",
			c.conn.Terms().Origin, ending.Text)
	}
}
