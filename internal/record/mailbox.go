package record

import "github.com/seamgate/seamgate/internal/list"

const (
	// maxBatchJobs bounds the messages that are handled without a look at the channel.
	maxBatchJobs = 64
	// A sender keeps its messages until it hears that they were handled. It is told
	// after this much, which is far below what it may keep.
	reportBytes    = 256 << 10
	reportMessages = 4096
)

// mailbox is a channel's one-way messages that have arrived.
type mailbox struct {
	waiting list.List[*Job]
	running bool    // a run of messages is ready or being handled
	kept    Watcher // belongs to whoever handles a run
	// orphaned says that the sender has gone, and the channel still has unread messages.
	orphaned bool
	// Counts of messages.
	arrivedCount, handledCount, reportedCount, syncCount uint64
	// Stream offsets behind the last message.
	handledOffset, reportedOffset uint64
}

func (c *callee) post(job *Job) {
	job.endOffset = c.parser.offset
	c.mailbox.arrivedCount++
	c.mailbox.waiting.PushBack(job)
	c.runMailbox()
}

func (c *callee) runMailbox() {
	m := &c.mailbox
	for m.waiting.Len() > 0 && c.stopsMessages() {
		c.retire(m.waiting.PopFront())
	}
	if !m.running && m.waiting.Len() > 0 {
		m.running = true
		c.service.push(m.waiting.PopFront())
	}
}

func (c *callee) fillBatch(first *Job) {
	last := first
	for range min(c.mailbox.waiting.Len(), maxBatchJobs-1) {
		last.More = c.mailbox.waiting.PopFront()
		last = last.More
	}
}

// handled ends a run, of which the first count messages were handled.
func (c *callee) handled(first *Job, count int) {
	m := &c.mailbox
	for job := first; job != nil; count-- {
		if count > 0 {
			m.handledCount++
			m.handledOffset = job.endOffset
		}
		next := job.More
		c.retire(job)
		job = next
	}
	m.running = false
	c.runMailbox()
	if m.orphaned {
		c.readOrphans()
	}
	if m.reportedCount < m.syncCount ||
		c.features.handover && (m.handledOffset-m.reportedOffset >= reportBytes || m.handledCount-m.reportedCount >= reportMessages) {
		c.reportHandled()
	}
}

func (c *callee) reportHandled() {
	m := &c.mailbox
	if m.reportedCount == m.handledCount {
		return
	}
	m.reportedCount, m.reportedOffset = m.handledCount, m.handledOffset
	h := header{typ: typeHandled, id: m.handledCount}
	if c.features.handover {
		h.value = m.handledOffset
	}
	c.writer.write(c.conn, h, nil)
	c.departure.resultsEnd = c.conn.WrittenBytes()
}
