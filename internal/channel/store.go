package channel

import "github.com/seamgate/seamgate/internal/buffer"

// Offsets returns those of the first byte that is kept, and of the first that is unread.
func (c *Channel) Offsets() (kept, unread uint64) {
	written := c.send.written
	if c.send.fin {
		written--
	}
	return written - uint64(c.send.kept.Len()), c.recv.consumed()
}

// KeepIn moves the bytes of both directions to stores, which begin at Offsets. The
// channel can then neither Lend nor Retain.
func (c *Channel) KeepIn(kept, unread buffer.Store) {
	c.send.kept.MoveTo(kept)
	c.recv.unread.MoveTo(unread)
}

// Wrote is Write for n bytes that the writer has put at the back of its store. It
// must have had Room for them.
func (c *Channel) Wrote(n int) {
	c.send.kept.Extend(n)
	c.send.written += uint64(n)
	c.send.wanting = false
	c.send.account()
}

// Confirmed reports whether the opener has shown that it got the accept.
func (c *Channel) Confirmed() bool { return c.confirmed }
