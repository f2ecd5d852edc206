package load

import (
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"slices"
)

type kind byte

const (
	kindCall kind = iota
	kindOneWay
	kinds
)

// header starts a message; filler and a checksum of both follow it.
type header struct {
	kind kind
	// closing marks the call that ends a numbering. Its number is how many
	// messages came before, so that the service can count a lost tail.
	closing bool
	// run tells a restarted sender from its predecessor.
	run    uint64
	number uint32
	sender string
}

const (
	fixedHeaderBytes = 15
	checksumBytes    = 4
	maxSenderBytes   = 255
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// encode builds a message of sizeBytes, or the smallest possible, in buf.
func (h header) encode(buf []byte, sizeBytes int) []byte {
	var closing byte
	if h.closing {
		closing = 1
	}
	buf = append(buf[:0], byte(h.kind), closing)
	buf = binary.LittleEndian.AppendUint64(buf, h.run)
	buf = binary.LittleEndian.AppendUint32(buf, h.number)
	buf = append(buf, byte(len(h.sender)))
	buf = append(buf, h.sender...)

	// Filler that never repeats makes a misplaced piece change the checksum.
	bodyBytes := max(len(buf), sizeBytes-checksumBytes)
	buf = slices.Grow(buf, bodyBytes-len(buf)+8)
	filler := rand.NewPCG(h.run+uint64(h.kind), uint64(h.number))
	for len(buf) < bodyBytes {
		buf = binary.LittleEndian.AppendUint64(buf, filler.Uint64())
	}
	buf = buf[:bodyBytes]
	return binary.LittleEndian.AppendUint32(buf, crc32.Checksum(buf, castagnoli))
}

// decode reports false for a corrupt message.
func decode(msg []byte) (header, bool) {
	if len(msg) < fixedHeaderBytes+checksumBytes {
		return header{}, false
	}
	body, checksum := msg[:len(msg)-checksumBytes], msg[len(msg)-checksumBytes:]
	senderEnd := fixedHeaderBytes + int(body[fixedHeaderBytes-1])
	if crc32.Checksum(body, castagnoli) != binary.LittleEndian.Uint32(checksum) || senderEnd > len(body) || kind(body[0]) >= kinds {
		return header{}, false
	}
	return header{
		kind:    kind(body[0]),
		closing: body[1] == 1,
		run:     binary.LittleEndian.Uint64(body[2:]),
		number:  binary.LittleEndian.Uint32(body[10:]),
		sender:  string(body[fixedHeaderBytes:senderEnd]),
	}, true
}

// mixedSize is mostly small, sometimes several link messages, and now and
// then as much as maxBytes.
func mixedSize(random *rand.Rand, maxBytes int) int {
	switch roll := random.IntN(100); {
	case roll < 70:
		maxBytes = min(maxBytes, 256)
	case roll < 97:
		maxBytes = min(maxBytes, 20<<10)
	}
	return random.IntN(maxBytes + 1)
}
