package record

import (
	"time"

	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/list"
)

// Request is what a call or a one-way message carries.
type Request struct {
	// The body is Body and then each of Parts.
	Body  []byte
	Parts [][]byte
	// Metadata is opaque here, and at most MaxMetadataBytes. It must never change.
	Metadata []byte
	// Deadline is a call's, in the endpoint's time, or zero. It is only passed on to the handler.
	Deadline time.Duration
	// FromHandler says that a running handler needs this, so a draining gateway lets it through.
	FromHandler bool
}

// Len returns the length of the body.
func (r *Request) Len() int {
	n := len(r.Body)
	for _, part := range r.Parts {
		n += len(part)
	}
	return n
}

// item is a record that waits to be written.
type item struct {
	list.Node[*item]
	header
	Request
	owner itemOwner

	started      bool
	writtenBytes int
	// The body goes on at partOffset of Body if partsBegun is zero, and else of the last part begun.
	partsBegun, partOffset int
	// The stream offsets of the record's first byte, and behind the last one written.
	startOffset, endOffset uint64
}

type itemOwner interface {
	// written says that the channel has the whole record.
	written()
}

func (it *item) rewind() {
	it.length, it.started, it.writtenBytes, it.partsBegun, it.partOffset = it.Len(), false, 0, 0, 0
}

// next returns at most maxBytes of the body that lie together, and counts them as written.
func (it *item) next(maxBytes int) []byte {
	part := it.Body
	if it.partsBegun > 0 {
		part = it.Parts[it.partsBegun-1]
	}
	for it.partOffset == len(part) && it.partsBegun < len(it.Parts) {
		part, it.partOffset = it.Parts[it.partsBegun], 0
		it.partsBegun++
	}
	part = part[it.partOffset:min(len(part), it.partOffset+maxBytes)]
	it.partOffset += len(part)
	it.writtenBytes += len(part)
	return part
}

// lent reports whether the channel reads the body where it lies, until that is
// acknowledged. Not so a one-way message, whose sender does not wait that long.
func (it *item) lent() bool { return it.length >= minLentBytes && it.typ != typeMessage }

// reclaim has conn stop reading the body.
func (it *item) reclaim(conn *endpoint.Conn) {
	if it.lent() && !conn.Acknowledged(it.endOffset) {
		conn.Repay()
	}
}
