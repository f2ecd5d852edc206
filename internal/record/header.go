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

// MaxMetadataBytes bounds the metadata of one call or message.
const MaxMetadataBytes = 4 << 10

const (
	// The record versions that this library speaks.
	minVersion, maxVersion = 1, 2

	headerBytes   = 24
	maxPieceBytes = 64 << 10
	// Below minLentBytes a copy costs less than waiting for an acknowledgement.
	minLentBytes = 64 << 10
	// A shorter part of a lent body is copied, so that it needs no frame of its own.
	minLentPartBytes = 4 << 10
)

// features is what a record version can do beyond version 1.
type features struct {
	handover bool // Left, Handled with an offset, and statusNotBegun
	metadata bool
	codes    bool
}

func featuresOf(version uint64) features {
	return features{handover: version >= 2, metadata: version >= 2, codes: version >= 2}
}

type recordType uint8

const (
	typeCall     recordType = 1
	typeReply    recordType = 2 // id is the call's
	typeMessage  recordType = 3
	typePiece    recordType = 4 // the next part of the long record
	typeAbort    recordType = 5 // the long record is withdrawn
	typeSync     recordType = 6 // asks for Handled once the messages so far are
	typeHandled  recordType = 7 // id counts the messages handled
	typeLeft     recordType = 8 // id is the last call that will get a reply
	typeMetadata recordType = 9 // belongs to the call or message that follows
)

type status uint8

const (
	statusOK       status = 0
	statusFailed   status = 1 // the body is the handler's error
	statusRefused  status = 2 // the handler did not run; the body says why
	statusNotBegun status = 3 // the handler did not run, and a successor may have the call
	statusDropped  status = 4 // the handler ran; the body says why its reply was dropped

	// statusExpected, in a Left, says that a successor is expected.
	statusExpected status = 1
)

type header struct {
	typ     recordType
	status  status
	length  int
	id      uint64
	timeout time.Duration // of a call; zero for none
	// value takes the timeout's place in other records. It is the error code of a
	// reply, and in a Handled the stream offset behind the last message handled.
	value uint64
}

// long reports whether the body follows in pieces.
func (h header) long() bool { return h.typ != typePiece && h.length > WholeBytes }

func (h header) encode(b *[headerBytes]byte) []byte {
	b[0], b[1], b[2], b[3] = byte(h.typ), byte(h.status), 0, 0
	binary.LittleEndian.PutUint32(b[4:], uint32(h.length))
	binary.LittleEndian.PutUint64(b[8:], h.id)
	binary.LittleEndian.PutUint64(b[16:], uint64(h.timeout)|h.value)
	return b[:]
}

func parseHeader(b *[headerBytes]byte) (header, error) {
	length := binary.LittleEndian.Uint32(b[4:])
	if length > MaxMessageBytes {
		return header{}, fmt.Errorf("a record declares %d bytes; the limit is %d", length, MaxMessageBytes)
	}
	h := header{typ: recordType(b[0]), status: status(b[1]), length: int(length), id: binary.LittleEndian.Uint64(b[8:])}
	if last := binary.LittleEndian.Uint64(b[16:]); h.typ == typeCall {
		h.timeout = time.Duration(min(last, math.MaxInt64/2))
	} else {
		h.value = last
	}
	return h, nil
}

func errUnexpected(h header) error {
	return fmt.Errorf("unexpected record of type %d, id %d and %d bytes", h.typ, h.id, h.length)
}
