package link

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/seamgate/seamgate/compat"
)

const slowLimitBytes = 10 << 10

// slowWire is the codec of a link whose network takes only what
// the test lets leave.
type slowWire struct {
	compat.Codec
	limitBytes, heldBytes int
	// creditBytes, unless negative, is the payload that the codec still takes.
	creditBytes int
	frames      []compat.Frame
}

type slowConn struct {
	idleConn
	wire *slowWire
}

func (c slowConn) Pace() (roomBytes, limitBytes int) {
	return max(c.wire.limitBytes-c.wire.heldBytes, 0), c.wire.limitBytes
}

func (w *slowWire) Write(_ compat.Output, f *compat.Frame) bool {
	piece, whole := *f, w.creditBytes < 0 || len(f.Payload) <= w.creditBytes
	if !whole {
		piece = f.Cut(w.creditBytes)
	}
	piece.Payload = bytes.Clone(piece.Payload)
	w.frames = append(w.frames, piece)
	w.heldBytes, w.creditBytes = w.heldBytes+len(piece.Payload)+frameCostBytes, w.creditBytes-len(piece.Payload)
	return whole
}

func (*slowWire) Flush(compat.Output) {}

// newSlowLink returns a link that has found out that it is slow.
func newSlowLink() (*Link, *slowWire) {
	w := &slowWire{limitBytes: slowLimitBytes, creditBytes: -1}
	l := New(slowConn{wire: w}, w, true, nil)
	l.Send(data(99, 0, paceBytes))
	w.leave(l)
	w.frames = nil
	return l, w
}

func (w *slowWire) leave(l *Link) {
	w.heldBytes = 0
	l.Flush()
}

func TestOnASlowLinkASmallFramePassesTheBulkThatWaits(t *testing.T) {
	l, w := newSlowLink()
	for path := range uint64(10) {
		l.Send(data(1+2*path, 0, 64<<10))
	}
	l.Flush()
	if w.heldBytes > slowLimitBytes+2*minPieceBytes || l.Stats().QueuedBytes < 600<<10 {
		t.Fatalf("the transport holds %d bytes, and the queue %d", w.heldBytes, l.Stats().QueuedBytes)
	}
	l.Send(data(101, 0, 100))
	if last := w.frames[len(w.frames)-1]; last.Path != 101 {
		t.Fatalf("the last frame is of path %d", last.Path)
	}
	for range 5 {
		w.leave(l)
	}
	var paths []uint64
	for _, f := range w.frames {
		paths = append(paths, f.Path)
	}
	if slices.Sort(paths); len(slices.Compact(paths)) != 11 {
		t.Errorf("after 60 KiB, only paths %v have had a turn", paths)
	}
}

func TestSmallFramesDoNotStarveTheQueueOfASlowLink(t *testing.T) {
	l, w := newSlowLink()
	l.Send(data(1, 0, 64<<10))
	l.Flush()
	for path := range uint64(1000) {
		l.Send(data(3+2*path, 0, 100))
	}
	if w.heldBytes > 2*slowLimitBytes {
		t.Errorf("the transport holds %d bytes", w.heldBytes)
	}
}

func TestASlowLinkKeepsEachPathsBytesInOrderAndItsFlagsLast(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	l, w := newSlowLink()
	want := make(map[uint64][]byte)
	for i := range 2000 {
		f := data(1+2*random.Uint64N(4), 0, random.IntN(1<<random.IntN(17)))
		for i := range f.Payload {
			f.Payload[i] = byte(random.Uint32())
		}
		f.Offset = uint64(len(want[f.Path]))
		want[f.Path] = append(want[f.Path], f.Payload...)
		f.Flags, f.Ack = compat.AckNow, uint64(len(want[f.Path]))
		l.Send(f)
		w.creditBytes, w.limitBytes = random.IntN(20<<10), slowLimitBytes*min(i%50, 1)
		for range random.IntN(5) {
			w.leave(l)
		}
	}
	for w.creditBytes = -1; l.Stats().QueuedBytes > 0; {
		w.leave(l)
	}
	got, flagged := make(map[uint64][]byte), 0
	for _, f := range w.frames {
		if f.Offset != uint64(len(got[f.Path])) || f.Flags != 0 && f.Ack != f.Offset+uint64(len(f.Payload)) {
			t.Fatalf("path %d has %d bytes at %d with flags %d, after %d", f.Path, len(f.Payload), f.Offset, f.Flags, len(got[f.Path]))
		}
		got[f.Path] = append(got[f.Path], f.Payload...)
		if f.Flags != 0 {
			flagged++
		}
	}
	for path := range want {
		if !bytes.Equal(got[path], want[path]) || flagged != 2000 {
			t.Errorf("path %d has %d of its %d bytes, or others; %d frames kept their flags", path, len(got[path]), len(want[path]), flagged)
		}
	}
}

func TestALinkThatIsFastAgainQueuesNothing(t *testing.T) {
	l, w := newSlowLink()
	l.Send(data(1, 0, 64<<10))
	l.Flush()
	w.limitBytes = 0
	l.Flush()
	l.Send(data(1, 64<<10, 64<<10))
	if queued, last := l.Stats().QueuedBytes, w.frames[len(w.frames)-1]; queued != 0 || len(last.Payload) != 64<<10 {
		t.Errorf("%d bytes are queued, and the last frame has %d", queued, len(last.Payload))
	}
}
