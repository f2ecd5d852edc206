package v2

import (
	"encoding/binary"
	"fmt"

	"github.com/seamgate/seamgate/compat"
)

const (
	// limitBytes is the size of the credit limit that starts every message.
	limitBytes = 2
	// minPieceBytes is the least payload on either side of a cut. A sliver would
	// cost every relay on its path as much as a whole frame.
	minPieceBytes = 512
	// fallbackDivisor shrinks a reservation for which there is no room.
	fallbackDivisor = 4
)

type codec struct {
	messageBytes int
	// trailerBytes is the size of the checksum, or zero if none was agreed.
	trailerBytes int

	// open is the reserved message, or nil; usedBytes of it are written.
	open      []byte
	usedBytes int
	// sent covers the open message up to summedBytes, but for its limit.
	sent        sum
	summedBytes int

	credit credit

	received sum
	// decoded is lent to the sink; a local variable would escape to the heap.
	decoded compat.Frame
}

func (c *codec) Write(out compat.Output, f *compat.Frame) bool {
	if f.Kind == 0 || f.Kind != compat.Data && len(f.Payload) > compat.MaxControlBytes {
		panic("wire 2: a frame has no kind, or more payload than its kind allows")
	}
	var h header
	for {
		headerBytes := h.put(f)
		mayCut := f.Kind == compat.Data && len(f.Payload) >= 2*minPieceBytes
		leastBytes := headerBytes + len(f.Payload)
		if mayCut {
			leastBytes = headerBytes + minPieceBytes
		}
		if leastBytes > c.roomBytes() {
			c.commit(out)
			if !c.reserve(out, limitBytes+leastBytes+c.trailerBytes) {
				return false
			}
		}
		roomBytes := c.roomBytes() - headerBytes
		if len(f.Payload) <= roomBytes {
			c.append(out, h[:headerBytes], f.Payload)
			return true
		}
		// The piece is shorter than the whole, so its header is no longer.
		piece := f.Cut(min(roomBytes, len(f.Payload)-minPieceBytes))
		c.append(out, h[:h.put(&piece)], piece.Payload)
		c.commit(out)
	}
}

func (c *codec) roomBytes() int { return len(c.open) - c.usedBytes - c.trailerBytes }

func (c *codec) begin(msg []byte) { c.open, c.usedBytes, c.summedBytes = msg, limitBytes, limitBytes }

func (c *codec) append(out compat.Output, head, payload []byte) {
	c.usedBytes += copy(c.open[c.usedBytes:], head)
	if b, ok := out.(compat.Borrower); !ok || !b.Borrow(c.usedBytes, payload) {
		copy(c.open[c.usedBytes:], payload)
	} else if c.Checksummed() {
		c.sumLoan(payload)
	}
	c.usedBytes += len(payload)
}

// reserve opens a message of the negotiated size, since more frames may follow,
// or failing that a smaller one of at least leastBytes.
func (c *codec) reserve(out compat.Output, leastBytes int) bool {
	if !c.credit.maySend() {
		return false
	}
	for size := c.messageBytes; ; size = max(size/fallbackDivisor, leastBytes) {
		if msg := out.Reserve(size); msg != nil {
			c.begin(msg[:size])
			return true
		}
		if size == leastBytes {
			return false
		}
	}
}

// commit writes the limit last, so that the message carries the newest.
func (c *codec) commit(out compat.Output) {
	if c.open == nil {
		return
	}
	binary.LittleEndian.PutUint16(c.open, uint16(c.credit.send()))
	if c.Checksummed() {
		c.seal()
	}
	out.Commit(c.usedBytes)
	c.open, c.usedBytes = nil, 0
}

func (c *codec) Flush(out compat.Output) {
	if c.open == nil && c.credit.owesGrant() {
		if msg := out.Reserve(limitBytes + c.trailerBytes); msg != nil {
			c.begin(msg)
		}
	}
	c.commit(out)
}

func (c *codec) Decode(msg []byte, sink compat.Sink) (err error) {
	if c.Checksummed() {
		if msg, err = c.verify(msg); err != nil {
			return err
		}
	}
	if len(msg) < limitBytes || len(msg)+c.trailerBytes > c.messageBytes {
		return fmt.Errorf("wire 2: a message has %d bytes, not %d to %d", len(msg)+c.trailerBytes, limitBytes, c.messageBytes)
	}
	frames := msg[limitBytes:]
	err = c.credit.receive(count(binary.LittleEndian.Uint16(msg)), len(frames) == 0)
	for err == nil && len(frames) > 0 {
		if frames, err = parseFrame(frames, &c.decoded); err == nil {
			sink.Frame(&c.decoded)
		}
	}
	// The link's memory may be unmapped while the codec is still reachable.
	c.decoded.Payload = nil
	return err
}

func (c *codec) Reposted() { c.credit.reposted() }
