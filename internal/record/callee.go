package record

import (
	"encoding/binary"
	"time"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/list"
)

// maxEarlyCancels bounds the cancellations that have passed their calls. One
// more is ignored, and its call runs to its end or its deadline.
const maxEarlyCancels = 4096

// callee is a Service's end of one channel.
type callee struct {
	list.Node[*callee]
	service  *Service
	conn     *endpoint.Conn
	version  uint64
	features features
	origin   Origin
	parser   parser
	writer   writer

	short, long *Job   // whose bodies are arriving
	metadata    []byte // for the next of them
	jobs        int    // whole, and not yet released
	heldBytes   int
	blocked     bool // the parser waits for admission

	calls        map[uint64]*Job // not yet answered
	lending      list.List[*Job] // answered, with the reply lent to the channel
	backlog      backlog
	lastCall     uint64
	earlyCancels map[uint64]struct{}

	mailbox   mailbox
	departure departure
}

// Start implements endpoint.Acceptor.
func (c *callee) Start(conn *endpoint.Conn) {
	c.conn = conn
	conn.Accept(c.version)
}

// Take implements endpoint.Owner.
func (c *callee) Take(p []byte) int {
	if c.departure.deaf {
		return len(p)
	}
	n, err := c.parser.feed(p, c)
	if err != nil {
		c.conn.End(channel.Aborted, err.Error())
		c.stopReading()
	}
	return n
}

// Note implements endpoint.Owner.
func (c *callee) Note(payload []byte) {
	if len(payload) != 8 {
		return
	}
	id := binary.LittleEndian.Uint64(payload)
	if job := c.calls[id]; job != nil {
		job.cancel()
	} else if id > c.lastCall && len(c.earlyCancels) < maxEarlyCancels {
		if c.earlyCancels == nil {
			c.earlyCancels = make(map[uint64]struct{})
		}
		c.earlyCancels[id] = struct{}{}
	}
}

// Changed implements endpoint.Owner.
func (c *callee) Changed() {
	c.collectLoans()
	if c.conn.Phase() == channel.Ended {
		c.ended()
		return
	}
	c.writer.pump(c.conn)
	c.readOn()
	if c.service.leaving != staying {
		c.depart()
	}
}

func (c *callee) readOn() {
	if c.blocked {
		c.Take(nil)
	}
	if !c.blocked {
		c.conn.Reoffer()
	}
}

// Tick implements endpoint.Owner. The report tells a sender that does not flush
// which of its messages a later loss of the channel leaves in doubt.
func (c *callee) Tick(now time.Duration) bool {
	if c.conn.Room() > 0 {
		c.reportHandled()
	}
	c.watchBacklog(now)
	c.departure.noteUse(now, c.parser.offset)
	return len(c.calls) > 0 || c.short != nil || c.long != nil || c.blocked
}

// ended leaves the mailbox to be handled: those messages have arrived.
func (c *callee) ended() {
	c.noteDoubt()
	for !c.writer.idle() {
		c.writer.pop().owner.written()
	}
	for _, job := range c.calls {
		job.cancel()
	}
	c.unpark()
	c.mailbox.orphaned = c.conn.Ending().Gone && c.lastCall == 0
	c.readOrphans()
}

// readOrphans goes on with the messages that arrived from a sender that has gone
// since. It frees the channel when there are no more.
func (c *callee) readOrphans() {
	if c.mailbox.orphaned && c.service.leaving == staying {
		c.readOn()
		if c.leaveLine(); c.blocked && c.mailbox.running {
			return
		}
	}
	c.mailbox.orphaned = false
	c.stopReading()
	c.conn.Release()
}

// stopReading drops what has arrived in part, and all that follows.
func (c *callee) stopReading() {
	c.departure.deaf, c.blocked = true, false
	c.leaveLine()
	for _, job := range [...]*Job{c.short, c.long} {
		if job == nil {
			continue
		}
		if !job.OneWay {
			delete(c.calls, job.id)
			c.departure.unbegun = append(c.departure.unbegun, job.id)
		}
		c.free(job)
	}
	c.short, c.long = nil, nil
}
