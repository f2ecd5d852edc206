package record

import (
	"time"

	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/list"
)

// item is a record that waits to be written.
type item struct {
	list.Node[*item]
	header
	body     []byte
	deadline time.Duration // in the endpoint's time; zero for none
	owner    itemOwner

	started      bool
	writtenBytes int
	// endOffset is the stream offset behind the last byte written of the record.
	endOffset uint64
}

// lent reports whether the channel reads the body where it lies, until that is
// acknowledged. Not so a one-way message, whose sender does not wait that long.
func (it *item) lent() bool { return it.length >= minLentBytes && it.typ != typeMessage }

type itemOwner interface {
	// written says that the channel has the whole record.
	written()
}

// writer puts records on a channel as room appears. They wait here, where they
// can still be withdrawn, and not in the channel, where they cannot.
type writer struct {
	endpoint *endpoint.Endpoint
	// ordered keeps short records from passing long ones.
	ordered bool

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
	it.length, it.started, it.writtenBytes = len(it.body), false, 0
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
	if it.started {
		w.write(conn, header{typ: typeAbort}, nil)
	}
}

func (w *writer) write(conn *endpoint.Conn, h header, body []byte) {
	conn.Write(h.encode(&w.scratch), body)
}

// pump writes while there is room. The last write may exceed it by WholeBytes,
// so that any record gets through any window.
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
		if !it.long() {
			w.write(conn, it.header, it.body)
			return true
		}
		w.write(conn, it.header, nil)
	}
	n := min(it.length-it.writtenBytes, max(min(roomBytes, maxPieceBytes), WholeBytes)-headerBytes)
	h, piece := header{typ: typePiece, length: n}, it.body[it.writtenBytes:][:n]
	if it.writtenBytes += n; it.lent() {
		conn.Lend(h.encode(&w.scratch), piece)
	} else {
		w.write(conn, h, piece)
	}
	it.endOffset = conn.WrittenBytes()
	return it.writtenBytes == it.length
}

// stamp numbers a call only now, so that ids rise along the stream.
func (w *writer) stamp(it *item) {
	it.started, it.timeout = true, 0
	if it.typ == typeCall {
		w.lastID++
		it.id = w.lastID
	}
	if it.deadline != 0 {
		it.timeout = max(it.deadline-w.endpoint.Now(), 1)
	}
}
