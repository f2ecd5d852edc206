package record

import "github.com/seamgate/seamgate/internal/channel"

func (job *Job) cancel() {
	job.cancelled = true
	if job.Cancel != nil {
		job.Cancel()
	}
}

// answer queues a call's reply. The job stays charged until that is written, so
// a caller that does not read its replies stalls itself and holds no handler.
func (c *callee) answer(job *Job, status status, body []byte) {
	delete(c.calls, job.id)
	if c.conn.Phase() == channel.Ended {
		c.retire(job)
		return
	}
	if job.cancelled && status == statusOK {
		body = nil // nobody reads it
	}
	if extraBytes := len(body) - len(job.Body); extraBytes > 0 {
		job.costBytes += extraBytes
		c.heldBytes += extraBytes
		c.service.heldBytes += extraBytes
	}
	job.reply = item{header: header{typ: typeReply, status: status, id: job.id}, body: body, owner: job}
	c.writer.push(&job.reply)
	c.writer.pump(c.conn)
}

func (job *Job) written() {
	if c := job.callee; job.reply.lent() && c.conn.Phase() != channel.Ended {
		c.lending.PushBack(job)
		c.conn.Hurry()
	} else {
		c.retire(job)
	}
}

// collectLoans retires the jobs whose replies the channel has done with.
func (c *callee) collectLoans() {
	ended := c.conn.Phase() == channel.Ended
	for c.lending.Len() > 0 && (ended || c.conn.Acknowledged(c.lending.Front().reply.endOffset)) {
		c.retire(c.lending.PopFront())
	}
}

func (c *callee) retire(job *Job) {
	c.jobs--
	c.free(job)
}

func (c *callee) runMailbox() {
	if !c.running && c.mailbox.Len() > 0 {
		c.running = true
		c.service.push(c.mailbox.PopFront())
	}
}

func (c *callee) fillBatch(first *Job) {
	last := first
	for range min(c.mailbox.Len(), maxBatchJobs-1) {
		last.More = c.mailbox.PopFront()
		last = last.More
	}
}

func (c *callee) handled(first *Job) {
	for job := first; job != nil; {
		next := job.More
		c.handledCount++
		c.retire(job)
		job = next
	}
	c.running = false
	c.runMailbox()
	if c.reportedCount < c.syncCount {
		c.reportHandled()
	}
}

func (c *callee) reportHandled() {
	if c.reportedCount < c.handledCount {
		c.reportedCount = c.handledCount
		c.writer.write(c.conn, header{typ: typeHandled, id: c.handledCount}, nil)
	}
}
