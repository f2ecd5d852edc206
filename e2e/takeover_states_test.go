package e2e

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/e2e/harness"
)

// streamPattern is what every stream repeats. Its length is a prime, so that no
// lost or repeated buffer lines up with it.
var streamPattern = noise(7, 1048573)

type streamConn interface {
	net.Conn
	syscall.Conn
	CloseWrite() error
}

type streamListener interface {
	net.Listener
	syscall.Conn
	SetDeadline(time.Time) error
}

// streamRoute is a forward and its backend on one network. The test holds both
// ends of each connection.
type streamRoute struct {
	t                *testing.T
	network, address string
	backend          streamListener
	// dialled numbers the connections; a client's first byte is its number.
	dialled  byte
	accepted map[byte]streamConn
}

func newStreamRoute(b *takeoverBed, network string) *streamRoute {
	t := b.t
	front, back, prefix := harness.Address(t), harness.Address(t), ""
	if network == "unix" {
		front, back, prefix = harness.Dir(t)+"/front", harness.Dir(t)+"/back", "unix:"
	}
	backend, err := net.Listen(network, back)
	noError(t, err)
	t.Cleanup(func() { _ = backend.Close() })
	b.near.Flags = append(b.near.Flags, "--forward", prefix+front+"="+network+"@"+b.far.Node)
	b.far.Flags = append(b.far.Flags, "--expose", network+"="+prefix+back)
	return &streamRoute{t: t, network: network, address: front, backend: backend.(streamListener), accepted: map[byte]streamConn{}}
}

// heldStream is a connection that moves only when the test says so.
type heldStream struct {
	route    *streamRoute
	name     string
	number   byte
	up, down streamHalf
}

// streamHalf is one direction. Its offsets are places in the repeated pattern.
type streamHalf struct {
	from, to      streamConn
	written, read int
	closed        bool
}

func (r *streamRoute) connect(address string, number byte) streamConn {
	r.t.Helper()
	conn, err := net.DialTimeout(r.network, address, harness.Patience)
	noError(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	_, err = conn.Write([]byte{number})
	noError(r.t, err)
	return conn.(streamConn)
}

// dial returns a stream that has only its client, and the client's first bytes.
func (r *streamRoute) dial(name string) *heldStream {
	r.t.Helper()
	r.dialled++
	s := &heldStream{route: r, name: r.network + " stream " + name, number: r.dialled}
	// Each direction of each stream starts at a place of its own.
	up, down := int(s.number)*10007, int(s.number)*10007+len(streamPattern)/2
	client := r.connect(r.address, s.number)
	s.up, s.down = streamHalf{from: client, written: up, read: up}, streamHalf{to: client, written: down, read: down}
	s.must(s.up.write(100))
	return s
}

// accept gives the stream its server.
func (r *streamRoute) accept(s *heldStream) {
	r.t.Helper()
	limit := time.Now().Add(harness.Patience)
	noError(r.t, r.backend.SetDeadline(limit))
	for r.accepted[s.number] == nil {
		conn, err := r.backend.Accept()
		s.must(err)
		r.t.Cleanup(func() { _ = conn.Close() })
		var number [1]byte
		s.must(conn.SetDeadline(limit))
		_, err = conn.Read(number[:])
		s.must(err)
		if r.accepted[number[0]] != nil {
			r.t.Fatalf("connection %d reached the %s backend twice", number[0], r.network)
		}
		r.accepted[number[0]] = conn.(streamConn)
	}
	s.up.to, s.down.from = r.accepted[s.number], r.accepted[s.number]
}

// open returns a stream that has carried bytes both ways, and has none on their way.
func (r *streamRoute) open(name string) *heldStream {
	r.t.Helper()
	s := r.dial(name)
	r.accept(s)
	s.must(errors.Join(s.down.write(100), s.up.catchUp(), s.down.catchUp()))
	return s
}

func (r *streamRoute) halfClosedStreams() []*heldStream {
	r.t.Helper()
	byClient, byServer := r.open("closed by its client"), r.open("closed by its server")
	byClient.must(errors.Join(byClient.up.close(), byClient.up.catchUp()))
	byServer.must(errors.Join(byServer.down.close(), byServer.down.catchUp()))

	behind := r.open("closed behind bytes that nobody has read")
	_, err := behind.up.fill(300 << 10)
	behind.must(errors.Join(err, behind.up.close()))
	return []*heldStream{byClient, byServer, behind}
}

// blockedStream writes both ways, unread, until neither direction takes a byte
// while another flow goes through the same gateways.
func (r *streamRoute) blockedStream(other *echoFlow) *heldStream {
	r.t.Helper()
	s := r.open("with full windows")
	for quiet := 0; quiet < 3; quiet++ {
		other.progress()
		for _, half := range []*streamHalf{&s.up, &s.down} {
			takenBytes, err := half.fill(math.MaxInt)
			s.must(err)
			if takenBytes > 0 {
				quiet = -1
			}
		}
	}
	return s
}

// fillBacklog makes the kernel leave further connects to the backend unanswered.
func (r *streamRoute) fillBacklog() {
	r.t.Helper()
	r.listen(0)
	r.connect(r.backend.Addr().String(), 0)
}

func (r *streamRoute) openBacklog() { r.listen(unix.SOMAXCONN) }

func (r *streamRoute) listen(backlog int) {
	r.t.Helper()
	raw, err := r.backend.SyscallConn()
	noError(r.t, err)
	noError(r.t, raw.Control(func(fd uintptr) { err = unix.Listen(int(fd), backlog) }))
	noError(r.t, err)
}

func (s *heldStream) must(err error) {
	if s.route.t.Helper(); err != nil {
		s.route.t.Fatalf("%s: %v", s.name, err)
	}
}

// finish reads what was on its way, and then uses and ends what is still open.
func (s *heldStream) finish() {
	s.route.t.Helper()
	for _, half := range []*streamHalf{&s.up, &s.down} {
		s.must(half.catchUp())
		if !half.closed {
			s.must(errors.Join(half.write(20<<10), half.close()))
			s.must(half.catchUp())
		}
	}
}

// patternAt returns at most limitBytes of the pattern, from an offset.
func patternAt(offset, limitBytes int) []byte {
	rest := streamPattern[offset%len(streamPattern):]
	return rest[:min(len(rest), limitBytes)]
}

func (h *streamHalf) write(sizeBytes int) error {
	err := h.from.SetWriteDeadline(time.Now().Add(harness.Patience))
	for end := h.written + sizeBytes; h.written < end && err == nil; {
		var n int
		n, err = h.from.Write(patternAt(h.written, end-h.written))
		h.written += n
	}
	return err
}

// fill writes what the socket takes without waiting.
func (h *streamHalf) fill(limitBytes int) (takenBytes int, err error) {
	raw, err := h.from.SyscallConn()
	if err != nil {
		return 0, err
	}
	var failure error
	err = raw.Control(func(fd uintptr) {
		for takenBytes < limitBytes && failure == nil {
			var n int
			if n, failure = unix.Write(int(fd), patternAt(h.written, min(limitBytes-takenBytes, 64<<10))); n > 0 {
				h.written, takenBytes = h.written+n, takenBytes+n
			}
		}
	})
	if errors.Is(failure, unix.EAGAIN) {
		return takenBytes, err
	}
	return takenBytes, errors.Join(err, os.NewSyscallError("write", failure))
}

func (h *streamHalf) close() error {
	h.closed = true
	return h.from.CloseWrite()
}

// catchUp checks all that has been written, and the clean end if that was all.
func (h *streamHalf) catchUp() error {
	if err := h.to.SetReadDeadline(time.Now().Add(harness.Patience)); err != nil {
		return err
	}
	buffer := make([]byte, 64<<10)
	for h.read < h.written {
		want := patternAt(h.read, min(h.written-h.read, len(buffer)))
		if _, err := io.ReadFull(h.to, buffer[:len(want)]); err != nil {
			return fmt.Errorf("with %d bytes to come: %w", h.written-h.read, err)
		}
		if string(buffer[:len(want)]) != string(want) {
			return fmt.Errorf("with %d bytes to come, others came", h.written-h.read)
		}
		h.read += len(want)
	}
	if !h.closed {
		return nil
	}
	if n, err := h.to.Read(buffer); !errors.Is(err, io.EOF) {
		return errors.Join(err, fmt.Errorf("%d bytes came in place of the end", n))
	}
	return nil
}
