package channel

import "iter"

// Retain has the channel keep what it sends beyond the acknowledgement, until
// Forget. The owner must bound that, and can then send it again elsewhere with no
// copy of its own. A channel that retains cannot be snapshotted, and has no Fin.
func (c *Channel) Retain() { c.send.retaining = true }

// RetainedBytes returns how much has been written and not forgotten.
func (c *Channel) RetainedBytes() int { return c.send.kept.Len() }

// Forget drops the stream before offset. It reports false, and drops nothing, if
// offset is not between the last one and what has been acknowledged.
func (c *Channel) Forget(offset uint64) bool {
	s := &c.send
	first := s.acked - uint64(s.retainedBytes)
	if offset < first || offset > s.acked {
		return false
	}
	s.kept.Drop(int(offset - first))
	s.retainedBytes -= int(offset - first)
	return true
}

// Retained yields, in pieces, all that has been written and not forgotten.
func (c *Channel) Retained() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for at := 0; at < c.send.kept.Len(); {
			piece := c.send.kept.Peek(at)
			if !yield(piece) {
				return
			}
			at += len(piece)
		}
	}
}
