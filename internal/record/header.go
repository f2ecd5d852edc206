package record

import (
	"encoding/binary"
	"fmt"
	"math"
	"time"
)

// MaxMessageBytes bounds a request, a reply and a one-way message.
const MaxMessageBytes = 64 << 20

// WholeBytes is the largest body that follows its header directly. A longer
// one follows in pieces, between which short records can pass.
const WholeBytes = 16 << 10

const (
	// The record versions that this library speaks.
	minVersion, maxVersion = 1, 1

	headerBytes   = 24
	maxPieceBytes = 64 << 10
	// Below minLentBytes a copy costs less than waiting for an acknowledgement.
	minLentBytes = 64 << 10
)

type recordType uint8

const (
	typeCall    recordType = 1
	typeReply   recordType = 2 // id is the call's
	typeMessage recordType = 3
	typePiece   recordType = 4 // the next part of the long record
	typeAbort   recordType = 5 // the long record is withdrawn
	typeSync    recordType = 6 // asks for Handled once the messages so far are
	typeHandled recordType = 7 // id counts the messages handled
)

type status uint8

const (
	statusOK      status = 0
	statusFailed  status = 1 // the body is the handler's error
	statusRefused status = 2 // the handler did not run; the body says why
)

type header struct {
	typ     recordType
	status  status
	length  int
	id      uint64
	timeout time.Duration // zero for none
}

// long reports whether the body follows in pieces.
func (h header) long() bool { return h.typ != typePiece && h.length > WholeBytes }

func (h header) encode(b *[headerBytes]byte) []byte {
	b[0], b[1], b[2], b[3] = byte(h.typ), byte(h.status), 0, 0
	binary.LittleEndian.PutUint32(b[4:], uint32(h.length))
	binary.LittleEndian.PutUint64(b[8:], h.id)
	binary.LittleEndian.PutUint64(b[16:], uint64(h.timeout))
	return b[:]
}

func parseHeader(b *[headerBytes]byte) (header, error) {
	length := binary.LittleEndian.Uint32(b[4:])
	if length > MaxMessageBytes {
		return header{}, fmt.Errorf("a record declares %d bytes; the limit is %d", length, MaxMessageBytes)
	}
	return header{
		typ:     recordType(b[0]),
		status:  status(b[1]),
		length:  int(length),
		id:      binary.LittleEndian.Uint64(b[8:]),
		timeout: time.Duration(min(binary.LittleEndian.Uint64(b[16:]), math.MaxInt64/2)),
	}, nil
}

func errUnexpected(h header) error {
	return fmt.Errorf("unexpected record of type %d, id %d and %d bytes", h.typ, h.id, h.length)
}
