package v1

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/seamgate/seamgate/compat"
)

const (
	headerBytes     = 44
	maxMessageBytes = 8 << 10
	maxPayloadBytes = maxMessageBytes - headerBytes
)

type messageType uint8

const (
	request messageType = 1 // carries one frame
	reply   messageType = 2 // frees the request of the same sequence number
)

// messageBytes is the size of a message with that much payload.
func messageBytes(payloadBytes int) int { return headerBytes + (payloadBytes+3)&^3 }

// putMessage fills all of msg, which has messageBytes(len(f.Payload)) bytes.
func putMessage(msg []byte, typ messageType, sequence uint32, f *compat.Frame) {
	msg[0], msg[1], msg[2], msg[3] = byte(typ), byte(f.Kind), byte(f.Flags), 0
	binary.BigEndian.PutUint32(msg[4:], sequence)
	binary.BigEndian.PutUint64(msg[8:], f.Path)
	binary.BigEndian.PutUint64(msg[16:], f.Offset)
	binary.BigEndian.PutUint64(msg[24:], f.Ack)
	binary.BigEndian.PutUint64(msg[32:], f.Limit)
	binary.BigEndian.PutUint32(msg[40:], uint32(len(f.Payload)))
	n := copy(msg[headerBytes:], f.Payload)
	clear(msg[headerBytes+n:])
}

// parseMessage sets every field of f, whose payload is then part of msg.
func parseMessage(msg []byte, f *compat.Frame) (typ messageType, sequence uint32, err error) {
	if len(msg) < headerBytes || len(msg) > maxMessageBytes {
		return 0, 0, fmt.Errorf("wire 1: a message has %d bytes, not %d to %d", len(msg), headerBytes, maxMessageBytes)
	}
	// The peer may be changing msg, so only this copy is examined.
	header := [headerBytes]byte(msg)
	typ, kind := messageType(header[0]), compat.Kind(header[1])
	size := binary.BigEndian.Uint32(header[40:])
	switch {
	case typ != request && typ != reply:
		return 0, 0, fmt.Errorf("wire 1: unknown message type %d", typ)
	case size > maxPayloadBytes || messageBytes(int(size)) != len(msg):
		return 0, 0, fmt.Errorf("wire 1: a message of %d bytes claims a payload of %d", len(msg), size)
	case typ == reply && (kind != 0 || size != 0):
		return 0, 0, errors.New("wire 1: a reply carries a frame")
	case typ == request && kind == 0:
		return 0, 0, errors.New("wire 1: a request carries no frame")
	case kind != compat.Data && size > compat.MaxControlBytes:
		return 0, 0, fmt.Errorf("wire 1: a frame of kind %d has %d bytes of payload, above the limit of %d", kind, size, compat.MaxControlBytes)
	}
	end := headerBytes + int(size)
	*f = compat.Frame{
		Kind:    kind,
		Flags:   compat.Flags(header[2]),
		Path:    binary.BigEndian.Uint64(header[8:]),
		Offset:  binary.BigEndian.Uint64(header[16:]),
		Ack:     binary.BigEndian.Uint64(header[24:]),
		Limit:   binary.BigEndian.Uint64(header[32:]),
		Payload: msg[headerBytes:end:end],
	}
	return typ, binary.BigEndian.Uint32(header[4:]), nil
}
