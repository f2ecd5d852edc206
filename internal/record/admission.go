package record

import (
	"github.com/seamgate/seamgate/internal/buffer"
	"github.com/seamgate/seamgate/internal/channel"
)

// What a service holds of records that are not finished. At a limit the channel
// is no longer read, so its window closes and its sender waits.
const (
	maxServiceBytes = 512 << 20
	maxNestedBytes  = 192 << 20
	maxCallBytes    = 128 << 20 // for each channel
	maxMailboxBytes = 1 << 20   // for each channel; they run one at a time anyway
	maxChannelJobs  = 1024

	jobOverheadBytes = 256
)

func (c *callee) admit(h header) ([]byte, bool, error) {
	switch {
	case h.typ == typeSync && h.length == 0 && c.metadata == nil:
		return nil, true, nil
	case h.typ == typeMetadata && c.features.metadata && h.length <= MaxMetadataBytes && c.metadata == nil:
		c.metadata = make([]byte, h.length)
		return c.metadata, true, nil
	case h.typ != typeMessage && (h.typ != typeCall || h.id <= c.lastCall || c.conn.Phase() == channel.Ended):
		return nil, false, errUnexpected(h)
	}
	cost := h.length + len(c.metadata) + jobOverheadBytes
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
	job.Metadata, c.metadata = c.metadata, nil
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
	if (c.jobs > 0 || h.long()) && (!inTurn || s.heldBytes+costBytes > s.limitBytes) {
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

func (s *Service) callNextStalled() {
	if c := s.stalled.Front(); c != nil {
		c.conn.Recheck()
	}
}

func (c *callee) complete(h header, _ []byte) {
	switch h.typ {
	case typeMetadata:
		return
	case typeSync:
		c.mailbox.syncCount = c.mailbox.arrivedCount
		c.reportHandled()
		return
	default:
	}
	job, leaving := *c.arriving(h), c.service.leaving != staying
	*c.arriving(h) = nil
	// A service that leaves reads on only for a sender that knows no mark.
	if job.OneWay && leaving {
		c.free(job)
		return
	}
	c.jobs++
	switch {
	case job.OneWay:
		c.post(job)
	case leaving:
		c.refuse(job, closingText)
	default:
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

func (c *callee) retire(job *Job) {
	c.jobs--
	c.free(job)
}

// charge changes what a job costs.
func (c *callee) charge(job *Job, bytes int) {
	job.costBytes += bytes
	c.heldBytes += bytes
	c.service.heldBytes += bytes
}

func (c *callee) free(job *Job) {
	c.charge(job, -job.costBytes)
	c.service.callNextStalled()
	if c.blocked || c.service.leaving != staying {
		c.conn.Recheck()
	}
	if job.Watcher != nil {
		job.Watcher.Released()
	}
	job.buffer.Release()
	*job = Job{}
	if spare := &c.service.spare; spare.Len() < maxChannelJobs {
		spare.PushBack(job)
	}
}
