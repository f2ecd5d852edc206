package tcp

import (
	"bytes"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/testwait"
)

func closeLater(t *testing.T, links ...fabric.Link) {
	t.Cleanup(func() {
		for _, l := range links {
			_ = l.Close()
			l.Free()
		}
		awaitNoLingering(t)
	})
}

func awaitNoLingering(t *testing.T) {
	testwait.Until(t, "no socket lingers", func() bool { return lingering.Load() == 0 })
}

// rawPair returns a link, and the bare connection at its other end.
func rawPair(t *testing.T) (*link, *net.TCPConn) {
	dialled, accepted := connPair(t)
	l, err := New(dialled, Options{})
	must(t, err)
	closeLater(t, l)
	t.Cleanup(func() { _ = accepted.Close() })
	return l.(*link), accepted
}

func write(t *testing.T, conn net.Conn, text string) {
	_, err := io.WriteString(conn, text)
	must(t, err)
}

// fill returns how many of the largest messages were flushed in full.
func fill(l fabric.Link) (flushed int) {
	for ; l.Reserve(MaxMessageBytes) != nil; flushed++ {
		if l.Commit(MaxMessageBytes); !l.Flush() {
			break
		}
	}
	return flushed
}

const goldenFrames = "\x00\x00\x00\x05hello\x00\x00\x00\x01!"

func TestTheFramingIsFrozen(t *testing.T) {
	l, raw := rawPair(t)
	l.Commit(copy(l.Reserve(100), "hello"))
	l.Commit(copy(l.Reserve(1), "!"))
	l.Flush()
	must(t, l.Close())
	got, err := io.ReadAll(raw)
	must(t, err)
	if string(got) != goldenFrames || l.Info().MaxMessageBytes != 66560 {
		t.Fatalf("sent %q, with a limit of %d", got, l.Info().MaxMessageBytes)
	}
}

func TestBadInputEndsTheLinkAfterTheGoodMessages(t *testing.T) {
	for input, want := range map[string]error{
		"":                     io.EOF,
		"\x00\x00":             io.ErrUnexpectedEOF,
		"\x00\x00\x00\x09cut":  io.ErrUnexpectedEOF,
		"\x00\x00\x00\x00":     ErrFraming,
		"\x00\x01\x04\x01":     ErrFraming,
		"\xff\xff\xff\xff":     ErrFraming,
		"GET / HTTP/1.1\r\n\n": ErrFraming,
	} {
		l, raw := rawPair(t)
		write(t, raw, goldenFrames+input)
		must(t, raw.CloseWrite())
		if got, err := receiveAll(l); string(bytes.Join(got, []byte(" "))) != "hello !" || !errors.Is(err, want) {
			t.Errorf("%q gave %q and %v, want %v", input, got, err, want)
		}
	}
}

func receiveAll(l fabric.Link) (messages [][]byte, err error) {
	for batch := make([][]byte, 3); ; l.Release() {
		n, err := l.Recv(batch)
		if err != nil {
			return messages, err
		}
		for _, message := range batch[:n] {
			messages = append(messages, bytes.Clone(message))
		}
	}
}

func TestAnAnnouncedLengthCostsNoMemory(t *testing.T) {
	l, raw := rawPair(t)
	write(t, raw, "\x00\x01\x04\x00x")
	must(t, raw.CloseWrite())
	_, err := receiveAll(l)
	if heldBytes := cap(l.in.buf) + cap(l.out.buf); !errors.Is(err, io.ErrUnexpectedEOF) || heldBytes > firstBufferBytes {
		t.Fatalf("holds %d bytes after %v", heldBytes, err)
	}
}

func TestCloseDeliversWhatWasFlushedThoughThePeerGoesOnSending(t *testing.T) {
	l, raw := rawPair(t)
	flushed := fill(l)
	write(t, raw, goldenFrames)
	must(t, l.Close())
	if lingering.Load() != 1 {
		t.Error("no output was left waiting in the kernel")
	}
	write(t, raw, goldenFrames)
	if n, err := io.Copy(io.Discard, raw); n < int64(flushed*maxFrameBytes) {
		t.Fatalf("got %d of %d bytes, then %v", n, flushed*maxFrameBytes, err)
	}
}

func TestLingeringIsBoundedInTimeAndNumber(t *testing.T) {
	l, _ := rawPair(t)
	fill(l)
	must(t, l.Close())
	l.socket.closing.Wait()
	if l.socket.raw.Control(func(uintptr) {}) != nil {
		t.Fatal("the socket did not linger")
	}
	awaitNoLingering(t)

	lingering.Add(maxLingering)
	defer lingering.Add(-maxLingering)
	l, _ = rawPair(t)
	fill(l)
	must(t, l.Close())
	l.socket.closing.Wait()
	if l.socket.raw.Control(func(uintptr) {}) == nil {
		t.Fatal("the socket lingers past the limit")
	}
}

func TestCloseDoesNotWaitForAGoroutineThatUsesTheSocket(t *testing.T) {
	l, raw := rawPair(t)
	var closed atomic.Bool
	must(t, l.socket.raw.Control(func(uintptr) {
		go func() { closed.Store(l.Close() == nil) }()
		testwait.Until(t, "Close returns", closed.Load)
	}))
	if rest, err := io.ReadAll(raw); err != nil || len(rest) > 0 {
		t.Errorf("the peer read %q, %v; want a clean end", rest, err)
	}
}

func TestAFailedSendIsReportedByBothWaiters(t *testing.T) {
	l, raw := rawPair(t)
	must(t, errors.Join(raw.SetLinger(0), raw.Close()))
	testwait.Until(t, "a send fails", func() bool {
		l.Commit(len(l.Reserve(1)))
		return !l.Flush()
	})
	_, recvErr := l.Recv(make([][]byte, 1))
	if waitErr := l.WaitWritable(); recvErr == nil || errors.Is(recvErr, io.EOF) || !errors.Is(waitErr, recvErr) {
		t.Fatalf("Recv gave %v, and WaitWritable %v", recvErr, waitErr)
	}
}

func TestAPlainLinkAllocatesNothingOnceWarm(t *testing.T) {
	a, b := plainPair(t, Options{})
	closeLater(t, a, b)
	batch := make([][]byte, 1)
	if allocs := testing.AllocsPerRun(200, func() {
		a.Commit(len(a.Reserve(4096)))
		a.Flush()
		if _, err := b.Recv(batch); err != nil {
			t.Error(err)
		}
		b.Release()
	}); allocs > 0 {
		t.Fatalf("%v allocations for each message", allocs)
	}
}

func TestImpossibleOptionsAreRefused(t *testing.T) {
	for _, opts := range []Options{{BufferBytes: MaxMessageBytes}, {Receives: 1}} {
		dialled, accepted := connPair(t)
		if _, err := New(dialled, opts); err == nil || dialled.Close() == nil {
			t.Errorf("%+v was accepted, or its connection left open", opts)
		}
		must(t, accepted.Close())
	}
}
