package record

import "github.com/seamgate/seamgate/internal/channel"

func (c *callee) refuse(job *Job, reason string) {
	c.answer(job, header{status: statusRefused}, []byte(reason))
}

// answer queues a call's reply. The job stays charged until that is written, so
// a caller that does not read its replies stalls itself and holds no handler.
func (c *callee) answer(job *Job, h header, body []byte) {
	delete(c.calls, job.id)
	if c.conn.Phase() == channel.Ended {
		c.retire(job)
		return
	}
	if job.cancelled && h.status == statusOK {
		body = nil // nobody reads it
	}
	c.charge(job, max(len(body)-len(job.Body), 0))
	c.backlog.bytes += len(body)
	h.typ, h.id = typeReply, job.id
	job.reply = item{header: h, Request: Request{Body: body}, owner: job}
	c.writer.push(&job.reply)
	c.writer.pump(c.conn)
}

func (job *Job) written() {
	c := job.callee
	if job.begun {
		c.departure.resultsEnd = c.conn.WrittenBytes()
	}
	if job.reply.lent() && c.conn.Phase() != channel.Ended {
		c.lending.PushBack(job)
		c.conn.Hurry()
	} else {
		c.retireAnswered(job)
	}
}

// collectLoans retires the jobs whose replies the channel has done with.
func (c *callee) collectLoans() {
	ended := c.conn.Phase() == channel.Ended
	for c.lending.Len() > 0 && (ended || c.conn.Acknowledged(c.lending.Front().reply.endOffset)) {
		c.retireAnswered(c.lending.PopFront())
	}
}

func (c *callee) retireAnswered(job *Job) {
	c.backlog.bytes -= job.reply.length
	if c.retire(job); !c.backlog.full() {
		c.unpark()
	}
}
