package journal

import (
	"fmt"
	"io"

	"github.com/seamgate/seamgate/internal/crc32c"
	"github.com/seamgate/seamgate/internal/ident"
)

// reader trusts nothing in the file. It does not map it, which would fill its holes.
type reader struct {
	file      io.ReaderAt
	sizeBytes uint64
	header    []byte
	scratch   []byte

	// The call that was under way.
	call                callKind
	callEntry           uint64
	callFrom, callCount uint32
}

func open(file io.ReaderAt, sizeBytes int64) (*reader, error) {
	r := &reader{file: file, sizeBytes: uint64(sizeBytes), header: make([]byte, atEndings+maxEndings*endingBytes)}
	if _, err := file.ReadAt(r.header, 0); err != nil || string(r.header[:len(magic)]) != magic || sizeBytes > maxFileBytes {
		return nil, errDamagedHeader
	}
	if order.Uint64(r.header[atValid:]) != 1 {
		return nil, ErrVoid
	}
	if found := order.Uint32(r.header[atVersion:]); found != version {
		return nil, fmt.Errorf("the journal has version %d, and this release reads version %d: use a hot takeover between these releases", found, version)
	}
	return r, nil
}

func (r *reader) contents() (*Contents, error) {
	c := new(Contents)
	owner, ok := recordIn(r.header[atOwner:atCall], 0)
	if !ok || len(owner) < len(c.Instance) || !r.readCall() {
		return nil, errDamagedHeader
	}
	c.Node = string(owner[copy(c.Instance[:], owner):])
	for at := atEndings; at < len(r.header); at += endingBytes {
		if body, ok := recordIn(r.header[at:at+endingBytes], 0); ok && len(body) == endingBytes-recordHeaderBytes {
			c.Endings = append(c.Endings, Ending{Channel: ident.ID(body), Code: order.Uint64(body[len(ident.ID{}):])})
		}
	}
	entries := make([]byte, areas[entryArea].bytes)
	for number := uint64(0); ; {
		if _, err := r.file.ReadAt(entries, int64(areas[entryArea].address(number))); err != nil {
			return c, nil //nolint:nilerr // The file has ended.
		}
		for at := 0; at < len(entries); at, number = at+entryBytes, number+1 {
			words := entries[at : at+entryBytes]
			if order.Uint64(words[atRecord:]) == 0 {
				continue
			}
			if connection, ok := r.connection(number, words); ok {
				c.Connections = append(c.Connections, connection)
			} else {
				c.Damaged++
			}
		}
	}
}

func (r *reader) readCall() bool {
	call, ok := checkedAt(r.header, atCall, 0)
	r.call, r.callEntry = callKind(call%(1<<callKindBits)), uint64(call>>callKindBits)
	if !ok || r.call == noCall {
		return ok
	}
	from, fromOK := checkedAt(r.header, atCallFrom, 0)
	limit, limitOK := checkedAt(r.header, atCallLimit, 0)
	r.callFrom, r.callCount = from, order.Uint32(r.header[atCallCount:])
	return fromOK && limitOK && (r.callCount == noCount || r.callCount <= limit)
}

func (r *reader) connection(number uint64, words []byte) (c Connection, ok bool) {
	c.ID = order.Uint64(words[atID:])
	record, recordOK := recordIn(r.block(order.Uint64(words[atRecord:])), c.ID)
	c.Record = append(c.Record, record...)
	fate, fateOK := checkedAt(words, atFate, c.ID)
	flags, flagsOK := checkedAt(words, atFlags, c.ID)
	out, outOK := offsetsIn(words[atOut:], c.ID+atOut)
	in, inOK := offsetsIn(words[atIn:], c.ID+atIn)
	if c.Fate, c.Flags = Fate(fate), flags; !recordOK || !fateOK || !flagsOK || !outOK || !inOK {
		return c, false
	}
	switch {
	case r.call == noCall || r.callEntry != number:
	case r.callCount == noCount:
		if c.Fate == Open {
			c.Fate = InDoubt
		}
	case r.call == readCall:
		out.sealed = near(out.end, r.callFrom)
		out.end = out.sealed + uint64(r.callCount)
	case r.call == writeCall:
		in.start = near(in.start, r.callFrom) + uint64(r.callCount)
	}
	c.Out, outOK = r.span(out, words[atOut:], c.ID+atOut)
	c.In, inOK = r.span(in, words[atIn:], c.ID+atIn)
	return c, outOK && inOK
}

// offsets are those of a stream. What lies between sealed and end was read by the
// last call, and may have no checksum yet.
type offsets struct{ start, sealed, end uint64 }

func offsetsIn(words []byte, salt uint64) (offsets, bool) {
	epoch, epochOK := checkedAt(words, atEpoch, salt)
	start, startOK := checkedAt(words, atStart, salt)
	end, endOK := checkedAt(words, atEnd, salt)
	base := uint64(epoch) << epochShift
	return offsets{near(base, start), near(base, end), near(base, end)}, epochOK && startOK && endOK
}

// near returns the offset with those low bits that is nearest to base.
func near(base uint64, low uint32) uint64 { return base + uint64(int32(low-uint32(base))) }

func (r *reader) span(o offsets, words []byte, salt uint64) (Span, bool) {
	s := Span{Start: o.start}
	if o.end <= o.start {
		return s, true
	}
	if o.end-o.start > min(maxStreamBytes, r.sizeBytes) {
		return s, false
	}
	address := order.Uint64(words[atHead:])
	for origin, first := uint64(0), true; s.End() < o.end; first = false {
		block := r.block(address)
		if block == nil {
			return s, false
		}
		if found := order.Uint64(block[atOrigin:]); first && o.start-found <= maxStreamBytes {
			origin = found
		} else if first || found != origin {
			return s, false
		}
		data := block[blockHeaderBytes:]
		limit := origin + uint64(len(data))
		if limit > s.End() {
			summed, ok := summedIn(block, data, sumSeed(salt, origin))
			if !ok || origin+uint64(len(summed)) < min(limit, o.sealed) {
				return s, false
			}
			s.Bytes = append(s.Bytes, data[s.End()-origin:min(limit, o.end)-origin]...)
		}
		address, origin = order.Uint64(block[atNext:]), limit
	}
	return s, true
}

// block returns the one at address, which is valid until the next call, or nil.
func (r *reader) block(address uint64) []byte {
	sizeBytes := blockBytesAt(address)
	if sizeBytes == 0 || address >= r.sizeBytes {
		return nil
	}
	if r.scratch == nil {
		r.scratch = make([]byte, areas[len(areas)-1].slotBytes)
	}
	if _, err := r.file.ReadAt(r.scratch[:sizeBytes], int64(address)); err != nil {
		return nil
	}
	return r.scratch[:sizeBytes]
}

func checkedAt(memory []byte, at int, salt uint64) (uint32, bool) {
	word := order.Uint64(memory[at:])
	return uint32(word), word == checked(uint32(word), salt+uint64(at))
}

func recordIn(memory []byte, salt uint64) ([]byte, bool) {
	if memory == nil {
		return nil, false
	}
	record, ok := summedIn(memory, memory[recordHeaderBytes:], sumSeed(salt, 0))
	return record, ok && len(record) > 0
}

// summedIn returns the part of data that a block's sum covers.
func summedIn(block, data []byte, seed uint32) ([]byte, bool) {
	word := order.Uint64(block[atSum:])
	if uint64(uint32(word)) > uint64(len(data)) {
		return nil, false
	}
	data = data[:uint32(word)]
	return data, word == sumWord(len(data), crc32c.Update(seed, data))
}
