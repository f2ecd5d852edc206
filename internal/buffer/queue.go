package buffer

const (
	minChunkBytes = 1 << 10
	maxChunkBytes = 64 << 10
)

// Queue is a run of bytes that grows at the back and shrinks at the front. An
// empty one holds no memory. The zero value is ready to use.
type Queue struct {
	head, tail *Buffer
	dropped    int // bytes of head that have left the queue
	length     int

	// Peek goes on from where it last was, which keeps a walk linear.
	cursor   *Buffer
	cursorAt int // the queue offset of cursor.Bytes[0]

	store Store // if set, it has the bytes, and there are no chunks
}

// Store holds a Queue's bytes in memory of its own. Its methods are the Queue's.
type Store interface {
	Append(p []byte)
	Peek(offset int) []byte
	Drop(n int)
}

// MoveTo has an empty store hold the queue's bytes from now on. The queue can then no longer borrow.
func (q *Queue) MoveTo(store Store) {
	length := q.length
	for q.length > 0 {
		piece := q.Peek(0)
		store.Append(piece)
		q.Drop(len(piece))
	}
	q.store, q.length = store, length
}

// Extend counts n bytes that have been put straight at the back of the Store.
func (q *Queue) Extend(n int) { q.length += n }

// Len returns the number of bytes queued.
func (q *Queue) Len() int { return q.length }

// Append copies head and then body to the back.
func (q *Queue) Append(head, body []byte) {
	q.push(head, len(body))
	q.push(body, 0)
}

func (q *Queue) push(p []byte, followingBytes int) {
	if q.store != nil && len(p) > 0 {
		q.store.Append(p)
		q.length += len(p)
		return
	}
	for len(p) > 0 {
		if q.tail == nil || len(q.tail.Bytes) == cap(q.tail.Bytes) {
			q.grow(len(p) + followingBytes)
		}
		used := len(q.tail.Bytes)
		n := copy(q.tail.Bytes[used:cap(q.tail.Bytes)], p)
		q.tail.Bytes = q.tail.Bytes[:used+n]
		q.length += n
		p = p[n:]
	}
}

// grow sizes a chunk by what the queue holds, so that a short queue stays
// small and a long one has few chunks.
func (q *Queue) grow(wantBytes int) {
	if q.tail == nil || q.tail.class != borrowedClass {
		wantBytes = max(wantBytes, q.length)
	}
	chunk := Get(min(max(wantBytes, minChunkBytes), maxChunkBytes))
	chunk.Bytes = chunk.Bytes[:0]
	q.link(chunk)
}

// Borrow appends p without a copy. p must stay as it is until it has been
// dropped, or until Own.
func (q *Queue) Borrow(p []byte) {
	if len(p) > 0 {
		q.link(borrow(p))
		q.length += len(p)
	}
}

// Own copies what the queue has borrowed.
func (q *Queue) Own() {
	for chunk := q.head; chunk != nil; chunk = chunk.next {
		if chunk.class == borrowedClass {
			own := Copy(chunk.Bytes)
			chunk.Bytes, own.Bytes = own.Bytes, nil
			chunk.class, own.class = own.class, borrowedClass
			chunk.block, own.block = own.block, nil
			own.Release()
		}
	}
}

func (q *Queue) link(chunk *Buffer) {
	if q.tail == nil {
		q.head = chunk
	} else {
		q.tail.next = chunk
	}
	q.tail = chunk
}

// Peek returns the bytes that lie together from offset on: at least one, unless
// offset is the queue's length. They are valid until they are dropped.
func (q *Queue) Peek(offset int) []byte {
	if offset >= q.length {
		return nil
	}
	if q.store != nil {
		return q.store.Peek(offset)
	}
	if q.cursor == nil || offset < q.cursorAt {
		q.cursor, q.cursorAt = q.head, -q.dropped
	}
	for offset >= q.cursorAt+len(q.cursor.Bytes) {
		q.cursorAt += len(q.cursor.Bytes)
		q.cursor = q.cursor.next
	}
	return q.cursor.Bytes[offset-q.cursorAt:]
}

// Drop removes the first n bytes.
func (q *Queue) Drop(n int) {
	if q.length -= n; q.store != nil {
		q.store.Drop(n)
		return
	}
	q.dropped += n
	q.cursorAt -= n
	for q.head != nil && q.dropped >= len(q.head.Bytes) {
		chunk := q.head
		q.dropped -= len(chunk.Bytes)
		q.head = chunk.next
		if q.cursor == chunk {
			q.cursor = nil
		}
		chunk.Release()
	}
	if q.head == nil {
		q.tail = nil
	}
}
