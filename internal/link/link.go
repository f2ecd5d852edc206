package link

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/channel"
)

// batchMessages bounds what is decoded before credit is returned and the
// outgoing links are flushed.
const batchMessages = 64

// A long run of frames is passed on once it would fill about half of a plain ring, or
// of what a wide TCP link buffers.
const (
	eagerRingBytes   = 260 << 10
	eagerSocketBytes = 520 << 10
)

// Link is a negotiated link. It implements Port.
type Link struct {
	conn     fabric.Link
	codec    compat.Codec
	lastPath atomic.Uint64
	full     chan struct{} // wakes awaitRoom
	done     chan struct{}

	polling polling
	// Only the goroutine whose turn it is touches these.
	batch [batchMessages][]byte
	sink  sink

	mu             sync.Mutex
	out            output
	queue          queue
	pacing         pacing
	unflushedBytes int
	eagerBytes     int
	waiting        bool          // awaitRoom will flush
	drained        chan struct{} // closed when nothing waits, if someone asked
	err            error         // why the link ended
	stats          Stats
}

// Stats counts what a link has done.
type Stats struct {
	SentBytes, ReceivedBytes uint64 // of payload
	// Batches rises whenever anything arrives, which shows that the peer lives.
	Batches uint64
	// CreditStalls counts the times that frames began to queue for lack of credit.
	CreditStalls uint64
	QueuedBytes  int
}

// New returns a link over conn, which it owns from now on. Its queue draws on
// budget. An endpoint passes nil: its channels' windows bound what it sends.
func New(conn fabric.Link, codec compat.Codec, dialled bool, budget *Budget) *Link {
	l := &Link{conn: conn, codec: codec, full: make(chan struct{}, 1), done: make(chan struct{})}
	l.out.conn = conn
	l.eagerBytes = eagerRingBytes
	if l.out.borrower, _ = conn.(fabric.Borrower); l.out.borrower != nil {
		l.eagerBytes = eagerSocketBytes
	}
	l.pacing.pacer, _ = conn.(fabric.Pacer)
	l.queue.budget = budget
	l.sink.link = l
	l.polling.recall = make(chan struct{}, 1)
	if dialled {
		l.lastPath.Store(1)
	}
	return l
}

// NewPath implements Port.
func (l *Link) NewPath() uint64 { return l.lastPath.Add(2) }

// Run reads the link until it ends, frees it, and returns the cause.
func (l *Link) Run(h Handler) error { return l.run(func() error { return l.read(h) }) }

func (l *Link) run(read func() error) error {
	var writer sync.WaitGroup
	writer.Go(l.awaitRoom)
	l.Close(read())
	writer.Wait()
	l.conn.Free()
	return l.Err()
}

// Step waits for one batch of messages and handles it.
func (l *Link) Step(h Handler) error {
	n, err := l.conn.Recv(l.batch[:])
	if err != nil {
		return err
	}
	l.sink.handler = h
	for _, msg := range l.batch[:n] {
		if err = errors.Join(l.codec.Decode(msg, &l.sink), l.sink.err); err != nil {
			break
		}
	}
	h.Repay()
	l.conn.Release()
	if err == nil {
		l.mu.Lock()
		l.codec.Reposted()
		l.stats.Batches++
		l.stats.ReceivedBytes = l.sink.receivedBytes
		l.mu.Unlock()
	}
	// The frames that the batch caused go first: someone is waiting for them.
	h.EndBatch()
	l.Flush()
	return err
}

// Send implements Port.
func (l *Link) Send(f *compat.Frame) Pressure { return l.send(f, false) }

// Lend implements Port.
func (l *Link) Lend(f *compat.Frame) Pressure { return l.send(f, true) }

func (l *Link) send(f *compat.Frame, lent bool) Pressure {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return Easy
	}
	l.stats.SentBytes += uint64(len(f.Payload))
	if l.queue.empty() && l.pacing.admits(f) || l.queue.mayPass(f.Path) && l.pacing.letsPass(f) {
		l.pacing.spend(len(f.Payload))
		l.out.lent = lent
		written := l.write(f)
		if l.out.lent = false; written {
			return Easy
		}
		if !l.out.refused {
			l.stats.CreditStalls++
		}
	}
	return l.enqueue(f)
}

// write encodes f. It passes a long run of frames on as it goes, so that the far
// end can start on them, and the rest finds room without a copy into the queue.
func (l *Link) write(f *compat.Frame) bool {
	if l.unflushedBytes > 0 && l.unflushedBytes+len(f.Payload) > l.eagerBytes {
		l.passOn()
	}
	l.unflushedBytes += len(f.Payload)
	return l.codec.Write(&l.out, f) || l.out.refused && l.passOn() && l.codec.Write(&l.out, f)
}

// passOn flushes the transport in the middle of a batch, unless it is known to
// be full. The Flush that follows the batch sees to what is left.
func (l *Link) passOn() bool {
	if l.waiting {
		return false
	}
	l.unflushedBytes = 0
	l.codec.Flush(&l.out)
	return l.conn.Flush()
}

func (l *Link) enqueue(f *compat.Frame) Pressure {
	pressure := l.queue.push(f)
	if l.queue.controlOverflows() {
		l.close(fmt.Errorf("the peer has left %d bytes of control frames unread", l.queue.control.bytes))
	}
	return pressure
}

// Drop implements Port.
func (l *Link) Drop(path uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue.drop(path)
}

// ShedText is the reason given for a path that was shed.
const ShedText = "a gateway's queue is full"

// Shed implements Port. The Detach is queued in the same step as the gap is
// made, so the far end never sees a frame from beyond the gap.
func (l *Link) Shed() (uint64, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	path, ok := l.queue.victim()
	if ok {
		l.enqueue(channel.DetachFrame(path, channel.Shed, ShedText))
	}
	return path, ok
}

// Flush implements Port.
func (l *Link) Flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.err == nil {
		l.out.refused, l.unflushedBytes = false, 0
		progress := l.queue.writeTo(l.codec, &l.out, &l.pacing)
		held := l.pacing.slow() && l.pacing.roomBytes <= 0 && !l.queue.empty()
		full := l.out.refused // a grant may fit where a frame did not
		l.codec.Flush(&l.out)
		full = full || l.out.refused
		passed := l.conn.Flush()
		l.pacing.refresh(held || !passed)
		if passed && (full && progress || held && l.pacing.worthATurn()) {
			continue // the flush may have made room
		}
		if !passed || full || held {
			l.wakeWriter()
		} else if l.drained != nil && l.queue.empty() {
			close(l.drained)
			l.drained = nil
		}
		return
	}
}

func (l *Link) wakeWriter() {
	if !l.waiting {
		l.waiting = true
		nudge(l.full)
	}
}

// nudge leaves a token in a channel that has room for one.
func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (l *Link) awaitRoom() {
	for {
		select {
		case <-l.full:
		case <-l.done:
			return
		}
		if l.conn.WaitWritable() != nil {
			return // the reader learns of it too, after the last messages
		}
		l.mu.Lock()
		l.waiting = false
		l.mu.Unlock()
		l.Flush()
	}
}

// Drain waits until every frame has been passed to the transport, or until the
// link or ctx ends.
func (l *Link) Drain(ctx context.Context) {
	l.mu.Lock()
	if l.drained == nil {
		l.drained = make(chan struct{})
	}
	drained := l.drained
	l.mu.Unlock()
	l.Flush()
	select {
	case <-drained:
	case <-l.done:
	case <-ctx.Done():
	}
}

// Close ends the link. The first cause is the one that Run returns.
func (l *Link) Close(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.close(cause)
}

func (l *Link) close(cause error) {
	if l.err != nil {
		return
	}
	l.err = cause
	l.queue.clear()
	close(l.done)
	_ = l.conn.Close() // nothing is left to do about a failure
}

// Done is closed when the link has ended.
func (l *Link) Done() <-chan struct{} { return l.done }

// Err returns why the link ended, or nil.
func (l *Link) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

// Stats returns the link's counters.
func (l *Link) Stats() Stats {
	l.mu.Lock()
	defer l.mu.Unlock()
	stats := l.stats
	stats.QueuedBytes = l.queue.bytes
	return stats
}
