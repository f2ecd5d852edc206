package v2

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"

	"github.com/seamgate/seamgate/compat"
)

// A frame's header is its kind, its flags, 16 bits of width codes, and five
// numbers in as few bytes as each needs. A code is the width itself, but for 7,
// which stands for 8 bytes.
const (
	fixedHeaderBytes = 4
	headerNumbers    = 5
	maxHeaderBytes   = fixedHeaderBytes + 8*headerNumbers
	codeBits         = 3
	widestCode       = 1<<codeBits - 1
)

var (
	codeBytes = [widestCode + 1]int{0, 1, 2, 3, 4, 5, 6, 8}
	codeMask  = [widestCode + 1]uint64{0, 1<<8 - 1, 1<<16 - 1, 1<<24 - 1, 1<<32 - 1, 1<<40 - 1, 1<<48 - 1, 1<<64 - 1}
)

// header has room for the widest header, so that every number can be moved as
// eight bytes whatever its width.
type header [maxHeaderBytes]byte

// put encodes the header of f and returns its size.
func (h *header) put(f *compat.Frame) int {
	size, codes := fixedHeaderBytes, 0
	for i, number := range [headerNumbers]uint64{f.Path, f.Offset, f.Ack, f.Limit, uint64(len(f.Payload))} {
		code := min((bits.Len64(number)+7)/8, widestCode)
		binary.LittleEndian.PutUint64(h[size:], number)
		codes |= code << (codeBits * i)
		size += codeBytes[code]
	}
	h[0], h[1] = byte(f.Kind), byte(f.Flags)
	binary.LittleEndian.PutUint16(h[2:], uint16(codes))
	return size
}

// parseFrame sets every field of f from the start of b, and returns the rest of b.
func parseFrame(b []byte, f *compat.Frame) ([]byte, error) {
	// The peer may be changing b, so only this copy is examined.
	var h header
	copy(h[:], b)
	var numbers [headerNumbers]uint64
	size, codes := fixedHeaderBytes, binary.LittleEndian.Uint16(h[2:])
	for i := range numbers {
		numbers[i] = binary.LittleEndian.Uint64(h[size:]) & codeMask[codes&widestCode]
		size += codeBytes[codes&widestCode]
		codes >>= codeBits
	}
	kind, payloadBytes := compat.Kind(h[0]), numbers[4]
	switch {
	case size > len(b) || payloadBytes > uint64(len(b)-size):
		return nil, errors.New("wire 2: a frame is cut short")
	case kind == 0:
		return nil, errors.New("wire 2: a frame has no kind")
	case codes != 0:
		return nil, errors.New("wire 2: a frame's reserved bit is set")
	case kind != compat.Data && payloadBytes > compat.MaxControlBytes:
		return nil, fmt.Errorf("wire 2: a frame of kind %d has %d bytes of payload, above the limit of %d", kind, payloadBytes, compat.MaxControlBytes)
	}
	end := size + int(payloadBytes)
	f.Kind, f.Flags, f.Payload = kind, compat.Flags(h[1]), b[size:end:end]
	f.Path, f.Offset, f.Ack, f.Limit = numbers[0], numbers[1], numbers[2], numbers[3]
	return b[end:], nil
}
