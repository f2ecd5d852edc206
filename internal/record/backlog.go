package record

import (
	"fmt"
	"time"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/list"
)

// A reply's size is known only when its handler returns, so admission cannot
// bound replies. These do, for each channel.
const (
	// From pauseReplyBytes on, no further call begins.
	pauseReplyBytes = 128 << 20
	// Calls that had begun can still add to that. What exceeds maxReplyBytes is
	// dropped once the caller has taken nothing for stallTime, though it has a path.
	maxReplyBytes = 256 << 20
	stallTime     = 5 * time.Second
)

// backlog is the replies that a channel's caller has not taken.
type backlog struct {
	bytes  int
	parked list.List[*Job] // calls that wait for it to shrink

	takenBytes uint64 // of the stream, at the last tick
	takenAt    time.Duration
}

func (b *backlog) full() bool { return b.bytes >= pauseReplyBytes }

func (c *callee) unpark() {
	for c.backlog.parked.Len() > 0 {
		c.service.push(c.backlog.parked.PopFront())
	}
}

func (c *callee) watchBacklog(now time.Duration) {
	b, taken := &c.backlog, c.conn.WrittenBytes()-uint64(c.conn.KeptBytes())
	if taken != b.takenBytes || c.conn.Delivered() && c.writer.idle() || c.conn.Phase() != channel.Flowing {
		b.takenBytes, b.takenAt = taken, now
	}
	if now-b.takenAt < stallTime {
		return
	}
	for it := c.writer.bulk.Front(); it != nil && b.bytes > maxReplyBytes; {
		job, _ := it.owner.(*Job)
		if it = it.Next(); !job.reply.started {
			c.dropReply(job)
		}
	}
}

func (c *callee) dropReply(job *Job) {
	c.writer.withdraw(c.conn, &job.reply)
	c.backlog.bytes -= job.reply.length
	c.charge(job, -max(job.reply.length-len(job.Body), 0))
	if job.Watcher != nil {
		job.Watcher.Released()
	}
	job.buffer.Release()
	c.charge(job, -len(job.Body))
	job.Watcher, job.buffer, job.Body = nil, nil, nil
	c.answer(job, header{status: statusDropped}, fmt.Appendf(nil,
		"the handler ran, but its reply was dropped: the caller took nothing for %v while over %d MiB of replies waited; keep fewer large calls in flight",
		stallTime, maxReplyBytes>>20))
}
