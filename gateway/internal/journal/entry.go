package journal

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Fate is what is known of a socket that the socket itself would not tell a later process.
type Fate uint32

const (
	// Open tells all itself.
	Open Fate = iota
	// Failed has reported an error, which a socket does once. After that it reads as ended in order.
	Failed
	// Closed has been given up, and its descriptor means nothing.
	Closed
	// InDoubt was in a call that may have consumed its error. Only recovery finds that.
	InDoubt
)

// MaxRecordBytes bounds the record of an entry.
const MaxRecordBytes = 64<<10 - recordHeaderBytes

// leastReadBytes is the room that a read gets after short ones. Blocks cost time to
// prepare, so it gets more only as far as recent reads have filled theirs.
const leastReadBytes = 12 << 10

// Entry is one connection. Recovery finds it from its first Save until Free.
type Entry struct {
	// Out is what has been read from the socket and not acknowledged. In is what has
	// arrived for the socket and not been written.
	Out, In Stream

	journal *Journal
	slot    slot
	words   []byte
	id      uint64
	record  slot
	saved   bool
	// expectedBytes is how much the next read makes room for.
	expectedBytes int
}

// Begin makes e the entry of the connection with that id, whose streams are empty at those offsets.
func (j *Journal) Begin(e *Entry, id, outOffset, inOffset uint64) {
	*e = Entry{journal: j, slot: j.take(entryArea), id: id}
	e.words = j.memory(e.slot)
	order.PutUint64(e.words[atID:], id)
	e.SetFate(Open)
	e.SetFlags(0)
	e.Out.init(j, e.words[atOut:], id+atOut, outOffset)
	e.In.init(j, e.words[atIn:], id+atIn, inOffset)
	e.Out.lends = true
}

// Save replaces the record, which holds all that changes seldom. If it is over
// MaxRecordBytes, the connection is not recovered.
func (e *Entry) Save(record []byte) {
	j, old, hadOne := e.journal, e.record, e.saved
	var address uint64
	if e.saved = len(record) <= MaxRecordBytes; e.saved {
		e.record = j.take(areaHolding(recordHeaderBytes + len(record)))
		putRecord(j.memory(e.record), e.id, record)
		address = e.record.address()
	}
	store(e.words, atRecord, address)
	if hadOne {
		j.give(old)
	}
}

// SetFate comes before whatever it announces.
func (e *Entry) SetFate(fate Fate) { store(e.words, atFate, checked(uint32(fate), e.id+atFate)) }

// SetFlags stores what changes too often for the record.
func (e *Entry) SetFlags(flags uint32) { store(e.words, atFlags, checked(flags, e.id+atFlags)) }

// Free gives back the entry and all that it holds.
func (e *Entry) Free() {
	store(e.words, atRecord, 0)
	if e.saved {
		e.journal.give(e.record)
	}
	e.Out.release(0, len(e.Out.blocks))
	e.In.release(0, len(e.In.blocks))
	e.journal.give(e.slot)
	*e = Entry{}
}

// Read reads at most limitBytes from the socket onto the back of Out. No bytes and no
// error are the end of the stream. An error comes ahead of the bytes that still wait,
// and even if the stream had ended before it.
func (e *Entry) Read(fd, limitBytes int) (int, error) {
	return e.read(unix.SYS_RECVMMSG, fd, limitBytes)
}

// ReadLast is Read for a socket that has an error, which it meets only behind the last
// byte of a stream that has not ended. The kernel notes no count, so the socket is not
// recovered if the process dies in this call.
func (e *Entry) ReadLast(fd, limitBytes int) (int, error) {
	e.SetFate(Closed)
	n, err := e.read(unix.SYS_RECVMSG, fd, limitBytes)
	if !consumesError(err) {
		e.SetFate(Open)
	}
	return n, err
}

func (e *Entry) read(trap uintptr, fd, limitBytes int) (int, error) {
	s, v := &e.Out, &e.journal.vector
	offered := 0
	for room := s.room(); offered < min(limitBytes, max(e.expectedBytes, leastReadBytes)) && v.count < MaxChunks; room = nil {
		if len(room) == 0 {
			// A short read must not tie up more than the window that allowed it.
			room = s.addBlock(max(limitBytes, int(s.end-s.start)) / 2).data()
		}
		room = room[:min(len(room), limitBytes-offered)]
		v.add(room)
		offered += len(room)
	}
	e.beginCall(readCall, s.end, offered)
	n, err := v.transfer(trap, fd, e.journal.header)
	s.end += uint64(max(n, 0))
	s.Seal()
	e.endCall(err)
	if e.expectedBytes = max(e.expectedBytes/2, 2*n); n == offered {
		e.expectedBytes = 4 * n
	}

	used := 0
	if s.end > s.start {
		used = s.find(s.end-1) + 1
	}
	s.release(used, len(s.blocks))
	return n, err
}

// Write writes at most MaxChunks buffers to the socket. They are the front of In, or,
// if that is empty, the bytes that are due next. The caller drops what was written.
func (e *Entry) Write(fd int, chunks [][]byte) (int, error) {
	s, v := &e.In, &e.journal.vector
	offered := 0
	for _, chunk := range chunks {
		v.add(chunk)
		offered += len(chunk)
	}
	e.beginCall(writeCall, s.start, offered)
	n, err := v.transfer(unix.SYS_SENDMMSG, fd, e.journal.header)
	if n > 0 {
		s.put(atStart, uint32(s.start)+uint32(n))
	}
	e.endCall(err)
	return n, err
}

// Check runs any other call that can consume the socket's error, and returns its result.
func (e *Entry) Check(call func() error) error {
	e.beginCall(errorCall, 0, 0)
	err := call()
	e.endCall(err)
	return err
}

func (e *Entry) beginCall(kind callKind, from uint64, limitBytes int) {
	header := e.journal.header
	order.PutUint64(header[atCallFrom:], checked(uint32(from), atCallFrom))
	order.PutUint64(header[atCallLimit:], checked(uint32(limitBytes), atCallLimit))
	order.PutUint32(header[atCallCount:], noCount)
	store(header, atCall, checked(e.slot.number<<callKindBits|uint32(kind), atCall))
}

// consumesError passes over EPIPE, which a socket repeats, and which cuts nothing short that it has to read.
func consumesError(err error) bool {
	return err != nil && !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.EPIPE)
}

func (e *Entry) endCall(err error) {
	if consumesError(err) {
		e.SetFate(Failed)
	}
	e.journal.endCall()
}

func (j *Journal) endCall() { store(j.header, atCall, checked(uint32(noCall), atCall)) }
