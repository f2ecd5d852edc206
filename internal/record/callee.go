package record

import (
	"encoding/binary"
	"time"

	"github.com/seamgate/seamgate/internal/buffer"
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
	service *Service
	conn    *endpoint.Conn
	version uint64
	parser  parser
	writer  writer

	short, long *Job // whose bodies are arriving
	jobs        int  // whole, and not yet released
	heldBytes   int
	blocked     bool // the parser waits for admission

	calls        map[uint64]*Job // not yet answered
	lending      list.List[*Job] // answered, with the reply lent to the channel
	lastCall     uint64
	earlyCancels map[uint64]struct{}

	mailbox list.List[*Job]
	running bool // a run of messages is ready or being handled
	// Counts of messages.
	arrivedCount, handledCount, reportedCount, syncCount uint64
}

// Start implements endpoint.Acceptor.
func (c *callee) Start(conn *endpoint.Conn) {
	c.conn = conn
	conn.Accept(c.version)
}

// Take implements endpoint.Owner.
func (c *callee) Take(p []byte) int {
	n, err := c.parser.feed(p, c)
	if err != nil {
		c.conn.End(channel.Aborted, err.Error())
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
	if c.blocked {
		c.Take(nil)
	}
	if !c.blocked {
		c.conn.Reoffer()
	}
}

// Tick implements endpoint.Owner. The report tells a sender that does not flush
// which of its messages a later loss of the channel leaves in doubt.
func (c *callee) Tick(time.Duration) bool {
	if c.conn.Room() > 0 {
		c.reportHandled()
	}
	return len(c.calls) > 0 || c.short != nil || c.long != nil || c.blocked
}

// ended leaves the mailbox to be handled: those messages have arrived.
func (c *callee) ended() {
	c.conn.Release()
	c.leaveLine()
	for !c.writer.idle() {
		c.writer.pop().owner.written()
	}
	for _, job := range c.calls {
		job.cancel()
	}
	for _, job := range [...]*Job{c.short, c.long} {
		if job != nil {
			c.free(job)
		}
	}
	c.short, c.long = nil, nil
}

func (c *callee) admit(h header) ([]byte, bool, error) {
	switch {
	case h.typ == typeSync && h.length == 0:
		return nil, true, nil
	case h.typ != typeMessage && (h.typ != typeCall || h.id <= c.lastCall):
		return nil, false, errUnexpected(h)
	}
	cost := h.length + jobOverheadBytes
	if c.blocked = !c.reserve(h, cost); c.blocked {
		return nil, false, nil
	}
	job := c.service.spare.PopFront()
	if job == nil {
		job = new(Job)
	}
	job.callee, job.id, job.costBytes, job.OneWay = c, h.id, cost, h.typ == typeMessage
	job.buffer = buffer.Get(h.length)
	job.Body = job.buffer.Bytes[:h.length:h.length]
	if h.timeout != 0 {
		job.Deadline = c.service.endpoint.Now() + h.timeout
	}
	if !job.OneWay {
		c.calls[h.id], c.lastCall = job, h.id
		_, job.cancelled = c.earlyCancels[h.id]
		delete(c.earlyCancels, h.id)
	}
	*c.arriving(h) = job
	return job.Body, true, nil
}

func (c *callee) arriving(h header) **Job {
	if h.long() {
		return &c.long
	}
	return &c.short
}

// reserve admits a record by its declared length. A channel with no job is
// always allowed a short one, so that no other channel can shut it out.
func (c *callee) reserve(h header, costBytes int) bool {
	s, limit := c.service, maxCallBytes
	if h.typ == typeMessage {
		limit = maxMailboxBytes
	}
	if c.jobs > 0 && (c.jobs >= maxChannelJobs || c.heldBytes+costBytes > limit) {
		c.leaveLine()
		return false
	}
	inTurn := s.stalled.Len() == 0 || s.stalled.Front() == c
	if (c.jobs > 0 || h.long()) && (!inTurn || s.heldBytes+costBytes > maxServiceBytes) {
		if !c.Listed() {
			s.stalled.PushBack(c)
		}
		return false
	}
	c.leaveLine()
	c.heldBytes += costBytes
	s.heldBytes += costBytes
	return true
}

func (c *callee) leaveLine() {
	if c.Listed() {
		c.service.stalled.Remove(c)
		c.service.callNextStalled()
	}
}

func (c *callee) complete(h header, _ []byte) {
	if h.typ == typeSync {
		c.syncCount = c.arrivedCount
		c.reportHandled()
		return
	}
	job := *c.arriving(h)
	*c.arriving(h) = nil
	if job.OneWay && c.service.refusal != "" {
		c.free(job)
		return
	}
	c.jobs++
	if job.OneWay {
		c.arrivedCount++
		c.mailbox.PushBack(job)
		c.runMailbox()
	} else {
		c.service.push(job)
	}
}

func (c *callee) abort(header) {
	if !c.long.OneWay {
		delete(c.calls, c.long.id)
	}
	c.free(c.long)
	c.long = nil
}

func (c *callee) free(job *Job) {
	c.heldBytes -= job.costBytes
	c.service.release(job.costBytes)
	if c.blocked {
		c.conn.Recheck()
	}
	job.buffer.Release()
	*job = Job{}
	if spare := &c.service.spare; spare.Len() < maxChannelJobs {
		spare.PushBack(job)
	}
}
