package record

import (
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/list"
)

// writer puts records on a channel as room appears. They wait here, where they
// can still be withdrawn, and not in the channel, where they cannot.
type writer struct {
	endpoint *endpoint.Endpoint
	// ordered keeps short records from passing long ones.
	ordered bool
	// features are those of the channel that is being written.
	features features
	// full, if set, says that no further record may begin, though there is room.
	full func() bool

	quick, bulk list.List[*item]
	quickBytes  int // written since bulk last had its turn
	lastID      uint64
	scratch     [headerBytes]byte
}

func (w *writer) idle() bool { return w.quick.Len()+w.bulk.Len() == 0 }

func (w *writer) queueOf(it *item) *list.List[*item] {
	if w.ordered || it.long() {
		return &w.bulk
	}
	return &w.quick
}

func (w *writer) push(it *item) {
	it.rewind()
	w.queueOf(it).PushBack(it)
}

// pop removes the next waiting record.
func (w *writer) pop() *item {
	if w.quick.Len() > 0 {
		return w.quick.PopFront()
	}
	return w.bulk.PopFront()
}

// withdraw takes back a record that has not been written whole.
func (w *writer) withdraw(conn *endpoint.Conn, it *item) {
	w.queueOf(it).Remove(it)
	w.abort(conn, it)
}

// begun returns the long record that is partly written, or nil.
func (w *writer) begun() *item {
	if it := w.bulk.Front(); it != nil && it.started {
		return it
	}
	return nil
}

// abort takes back from conn what it has of a record, which can then go elsewhere.
func (w *writer) abort(conn *endpoint.Conn, it *item) {
	if it != nil && it.started {
		w.write(conn, header{typ: typeAbort}, nil)
		it.reclaim(conn)
		it.rewind()
	}
}

// takeAll empties the queues.
func (w *writer) takeAll() []*item {
	items := make([]*item, 0, w.quick.Len()+w.bulk.Len())
	for !w.idle() {
		items = append(items, w.pop())
	}
	return items
}

// pushFirst puts records ahead of those that wait. A long one that is begun keeps its place.
func (w *writer) pushFirst(items []*item) {
	begun := w.begun()
	if begun != nil {
		w.bulk.Remove(begun)
	}
	waiting := w.takeAll()
	if begun != nil {
		w.bulk.PushBack(begun)
	}
	for _, it := range append(items, waiting...) {
		w.push(it)
	}
}

// writeMetadata goes directly before the header of a call or message. An old service does not get it.
func (w *writer) writeMetadata(conn *endpoint.Conn, metadata []byte) {
	if len(metadata) > 0 && w.features.metadata {
		w.write(conn, header{typ: typeMetadata, length: len(metadata)}, metadata)
	}
}

func (w *writer) write(conn *endpoint.Conn, h header, body []byte) {
	conn.Write(h.encode(&w.scratch), body)
}

// pump writes while there is room. The last write may exceed it by WholeBytes and
// metadata, so that any record gets through any window.
func (w *writer) pump(conn *endpoint.Conn) {
	for !w.idle() {
		room := conn.Room()
		if room == 0 {
			conn.Want()
			return
		}
		queue := &w.quick
		if queue.Len() == 0 || w.bulk.Len() > 0 && w.quickBytes >= maxPieceBytes {
			queue, w.quickBytes = &w.bulk, 0
		}
		it := queue.Front()
		if !it.started && w.full != nil && w.full() {
			return
		}
		if queue == &w.quick {
			w.quickBytes += headerBytes + it.length
		}
		if w.advance(conn, it, room) {
			queue.Remove(it)
			it.endOffset = conn.WrittenBytes()
			it.owner.written()
		}
	}
}

// advance writes a short record or one piece, and reports whether that was all.
func (w *writer) advance(conn *endpoint.Conn, it *item, roomBytes int) bool {
	if !it.started {
		w.stamp(it)
		it.startOffset = conn.WrittenBytes()
		w.writeMetadata(conn, it.Metadata)
		if !it.long() {
			w.writeBody(conn, it.header, it)
			return true
		}
		w.write(conn, it.header, nil)
	}
	n := min(it.length-it.writtenBytes, max(min(roomBytes, maxPieceBytes), WholeBytes)-headerBytes)
	w.writeBody(conn, header{typ: typePiece, length: n}, it)
	it.endOffset = conn.WrittenBytes()
	return it.writtenBytes == it.length
}

// writeBody writes h, and as much of the item's body as h declares.
func (w *writer) writeBody(conn *endpoint.Conn, h header, it *item) {
	head := h.encode(&w.scratch)
	for left := h.length; left > 0 || head != nil; head = nil {
		part := it.next(left)
		if left -= len(part); it.lent() && len(part) >= minLentPartBytes {
			conn.Lend(head, part)
		} else {
			conn.Write(head, part)
		}
	}
}

// stamp numbers a call only now, so that ids rise along the stream.
func (w *writer) stamp(it *item) {
	it.started, it.timeout = true, 0
	if it.typ == typeCall {
		w.lastID++
		it.id = w.lastID
	}
	if it.Deadline != 0 {
		it.timeout = max(it.Deadline-w.endpoint.Now(), 1)
	}
}
