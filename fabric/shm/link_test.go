package shm

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/testwait"
)

func testPair(tb testing.TB, opts Options) (client, server *link) {
	a, b := linkPair(tb, opts, opts)
	tb.Cleanup(a.Free)
	tb.Cleanup(b.Free)
	return a.(*link), b.(*link)
}

func send(tb testing.TB, l fabric.Link, message []byte) {
	buf := l.Reserve(len(message))
	if buf == nil {
		tb.Fatal("no room for a message")
	}
	l.Commit(copy(buf, message))
	l.Flush()
}

func expect(tb testing.TB, l fabric.Link, want []byte) {
	tb.Helper()
	batch := make([][]byte, 1)
	_, err := l.Recv(batch)
	must(tb, err)
	if !bytes.Equal(batch[0], want) {
		tb.Fatalf("got %.20q, want %.20q", batch[0], want)
	}
	l.Release()
}

func fill(l fabric.Link) {
	for l.Reserve(1000) != nil {
		l.Commit(1000)
	}
	l.Flush()
}

func unreadRings(tb testing.TB, b *bell) (n int) {
	var err error
	must(tb, b.raw.Control(func(fd uintptr) { n, err = unix.IoctlGetInt(int(fd), unix.SIOCINQ) }))
	must(tb, err)
	return n
}

// mappings counts the segments that this process has mapped.
func mappings(tb testing.TB) int {
	maps, err := os.ReadFile("/proc/self/maps")
	must(tb, err)
	return strings.Count(string(maps), "memfd:seamgate-link")
}

func TestFreeUnmapsTheSegment(t *testing.T) {
	before := mappings(t)
	client, server := testPair(t, Options{})
	during := mappings(t)
	client.Free()
	server.Free()
	if after := mappings(t); during != before+2 || after != before {
		t.Fatalf("%d mappings before, %d during and %d after", before, during, after)
	}
}

func TestTheBellRingsOnlyForASleeperAndOnlyOnce(t *testing.T) {
	client, server := testPair(t, Options{})
	send(t, client, []byte("awake"))
	if n := unreadRings(t, server.dataBell); n != 0 {
		t.Fatalf("rang %d times for nobody", n)
	}
	server.in.readerAsleep.Store(1)
	send(t, client, []byte("asleep"))
	send(t, client, []byte("woken"))
	if n := unreadRings(t, server.dataBell); n != 1 {
		t.Fatalf("rang %d times for one sleep", n)
	}
}

func TestEverySleepIsWokenAndRingsDoNotPileUp(t *testing.T) {
	const sleeps = 5 * drainEvery
	client, server := testPair(t, Options{})
	woken := make(chan error)
	for range sleeps {
		go func() {
			_, err := server.Recv(make([][]byte, 1))
			server.Release()
			woken <- err
		}()
		testwait.Until(t, "the reader sleeps", func() bool { return client.out.readerAsleep.Load() == 1 })
		send(t, client, []byte("wake"))
		must(t, <-woken)
		if n := unreadRings(t, server.dataBell); n > drainEvery+1 {
			t.Fatalf("%d rings lie unread", n)
		}
	}
}

func TestASleepingWriterIsWokenByRelease(t *testing.T) {
	client, server := testPair(t, Options{})
	fill(client)
	woken := make(chan error)
	go func() { woken <- client.WaitWritable() }()
	testwait.Until(t, "the writer sleeps", func() bool { return server.in.writerAsleep.Load() == 1 })
	_, err := server.Recv(make([][]byte, 2))
	must(t, err)
	server.Release()
	must(t, <-woken)
	if client.Reserve(1000) == nil {
		t.Fatal("woken, but there is no room")
	}
}

func TestAPeerThatNeverReadsItsBellCannotBlockFlush(t *testing.T) {
	const flushes = 3000
	client, server := testPair(t, Options{})
	// A server that kept a copy of the client's end can do this.
	must(t, client.dataBell.raw.Control(func(fd uintptr) { must(t, unix.SetNonblock(int(fd), false)) }))
	for range flushes {
		server.in.readerAsleep.Store(1)
		send(t, client, []byte("x"))
	}
	if n := unreadRings(t, server.dataBell); n == flushes || n <= 2*drainEvery {
		t.Fatalf("the bell holds %d rings: it should have filled, well past %d", n, drainEvery)
	}
}

func TestAScribbledRingEndsTheLinkOnBothSides(t *testing.T) {
	client, server := testPair(t, Options{})
	send(t, client, []byte("good"))
	send(t, client, []byte("bad"))
	client.out.data[16+3] = 0x7f
	expect(t, server, []byte("good"))
	if _, err := server.Recv(make([][]byte, 4)); !errors.Is(err, ErrProtocol) {
		t.Fatalf("got %v", err)
	}
	if _, err := client.Recv(make([][]byte, 4)); err == nil {
		t.Fatal("the peer was not told")
	}
}

func TestAHeadPastWhatWasSentEndsTheLink(t *testing.T) {
	client, server := testPair(t, Options{})
	fill(client)
	server.in.head.Store(client.out.published + 8)
	if client.Reserve(1000) != nil {
		t.Fatal("a false head made room")
	}
	if err := client.WaitWritable(); !errors.Is(err, ErrProtocol) {
		t.Fatalf("got %v", err)
	}
}

func TestRoundTripsAllocateNothing(t *testing.T) {
	client, server := testPair(t, Options{})
	done := make(chan error)
	go func() { done <- relay(server, server) }()
	message, batch := make([]byte, 4096), make([][]byte, 1)
	allocs := testing.AllocsPerRun(300, func() {
		send(t, client, message)
		if _, err := client.Recv(batch); err != nil {
			t.Error(err)
		}
		client.Release()
	})
	must(t, client.Close())
	if err := <-done; !errors.Is(err, io.EOF) {
		t.Error(err)
	}
	if allocs > 0 {
		t.Fatalf("%v allocations for each round trip", allocs)
	}
}

func TestSpinningInVainBecomesRareAndRecovers(t *testing.T) {
	var s spinner
	spins := func(waits int, outcome bool) (n int) {
		for range waits {
			if s.skips == 0 {
				n++
			}
			s.spin(func() bool { return outcome })
		}
		return n
	}
	if n := spins(10000, false); n > 100 {
		t.Errorf("spun for %d of 10000 hopeless waits", n)
	}
	if n := spins(10000, true); n < 10000-maxSkips || s.penalty != 0 {
		t.Errorf("spun for %d of 10000 short waits, and is left with a penalty of %d", n, s.penalty)
	}
}
