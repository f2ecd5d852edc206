package v2

import (
	"encoding/binary"
	"fmt"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/crc32c"
)

const checksumBytes = 4

// sum is the CRC32C of the handshake and of all messages since, in one direction. So
// a message that is lost, repeated or from another link fails too. It takes each
// message's frames before its limit, which is the last to be written.
type sum uint32

func (s *sum) add(p []byte) { *s = sum(crc32c.Update(uint32(*s), p)) }

// Checksummed implements compat.Checksummer.
func (c *codec) Checksummed() bool { return c.trailerBytes > 0 }

// Seed implements compat.Checksummer. To an end that has agreed no checksum, the
// result is a frame that is cut short, and never one to act on.
func (c *codec) Seed(handshake [][]byte) []byte {
	for _, msg := range handshake {
		c.sent.add(msg)
	}
	c.received = c.sent
	return binary.LittleEndian.AppendUint32(nil, uint32(c.sent))
}

// sumLoan adds a payload that belongs at usedBytes, and is not in the open message.
func (c *codec) sumLoan(payload []byte) {
	c.sent.add(c.open[c.summedBytes:c.usedBytes])
	c.sent.add(payload)
	c.summedBytes = c.usedBytes + len(payload)
}

// seal ends the open message, whose limit is written, in its checksum.
func (c *codec) seal() {
	c.sent.add(c.open[c.summedBytes:c.usedBytes])
	c.sent.add(c.open[:limitBytes])
	binary.LittleEndian.PutUint32(c.open[c.usedBytes:], uint32(c.sent))
	c.usedBytes += checksumBytes
}

// verify returns msg without its checksum.
func (c *codec) verify(msg []byte) ([]byte, error) {
	end := len(msg) - checksumBytes
	if end >= limitBytes {
		c.received.add(msg[limitBytes:end])
		c.received.add(msg[:limitBytes])
		if binary.LittleEndian.Uint32(msg[end:]) == uint32(c.received) {
			return msg[:end], nil
		}
	}
	return nil, fmt.Errorf("wire 2: in a message of %d bytes %w", len(msg), compat.ErrChecksum)
}
