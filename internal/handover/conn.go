package handover

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/tagged"
)

const (
	// A header is the magic, the kind, the count of descriptors and the length.
	magic       = "SGHO"
	headerBytes = len(magic) + 2 + 2 + 4

	// MaxDescriptors is what the kernel passes in one message.
	MaxDescriptors = 253
	// maxBodyBytes holds a batch and one socket with both windows full.
	maxBodyBytes = 64 << 20
)

// Conn is either end of the conversation. Its user sets the deadlines.
type Conn struct {
	*net.UnixConn
}

// Encode returns m with its header, and the descriptors that go with it.
func Encode(m Message) (bytes []byte, fds []int) {
	c := codec{list: make([]byte, headerBytes)}
	m.fields(&c)
	copy(c.list, magic)
	binary.BigEndian.PutUint16(c.list[4:], uint16(m.Kind()))
	binary.BigEndian.PutUint16(c.list[6:], uint16(len(c.fds)))
	binary.BigEndian.PutUint32(c.list[8:], uint32(len(c.list)-headerBytes))
	return c.list, c.fds
}

// Send writes m. The other end can read all of it only if Send returns nil.
func (c Conn) Send(m Message) error {
	bytes, fds := Encode(m)
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	n, _, err := c.WriteMsgUnix(bytes, rights, nil)
	if err == nil && n < len(bytes) {
		_, err = c.Write(bytes[n:])
	}
	return err
}

// Receive returns the next message of a kind that it knows.
func (c Conn) Receive() (Message, error) {
	for {
		kind, body, fds, err := c.readRaw()
		var m Message
		unclaimed := slices.Clone(fds)
		if err == nil {
			m, err = decode(kind, body, unclaimed)
		}
		if err != nil {
			closeAll(fds)
			return nil, err
		}
		if closeAll(unclaimed); m != nil {
			return m, nil
		}
	}
}

// Expect receives a message of type M. A Refusal is returned as the error.
func Expect[M Message](c Conn) (M, error) { return As[M](c.Receive()) }

// As is Expect for the results of Receive.
func As[M Message](m Message, err error) (M, error) {
	want, ok := m.(M)
	if refusal, refused := m.(*Refusal); refused {
		return want, refusal
	}
	if err == nil && !ok {
		Discard(m)
		err = fmt.Errorf("got %v where %v was due", m.Kind(), want.Kind())
	}
	return want, err
}

// Discard closes the descriptors of a received message that nobody has taken.
func Discard(m Message) {
	_, fds := Encode(m)
	closeAll(fds)
}

func closeAll(fds []int) {
	for _, fd := range fds {
		if fd != NoFD {
			_ = unix.Close(fd)
		}
	}
}

// decode returns nil for a kind that it does not know.
func decode(kind Kind, body []byte, fds []int) (Message, error) {
	m := kind.message()
	if m == nil {
		return nil, nil
	}
	c := codec{fds: fds}
	if c.read(body, m); c.err != nil {
		return nil, fmt.Errorf("malformed %v: %w", kind, c.err)
	}
	return m, nil
}

// readRaw never reads past a message, so descriptors arrive with their header.
func (c Conn) readRaw() (kind Kind, body []byte, fds []int, err error) {
	var header [headerBytes]byte
	control := make([]byte, unix.CmsgSpace(4*MaxDescriptors))
	n, controlBytes, flags, _, err := c.ReadMsgUnix(header[:], control)
	if err != nil {
		return 0, nil, nil, err
	}
	messages, _ := unix.ParseSocketControlMessage(control[:controlBytes]) // written by the kernel
	for i := range messages {
		rights, _ := unix.ParseUnixRights(&messages[i])
		fds = append(fds, rights...)
	}
	if _, err := io.ReadFull(c, header[n:]); err != nil {
		return 0, nil, fds, err
	}
	sizeBytes := binary.BigEndian.Uint32(header[8:])
	switch {
	case string(header[:len(magic)]) != magic || sizeBytes > maxBodyBytes:
		return 0, nil, fds, errors.New("the other process does not speak the handover format")
	case flags&unix.MSG_CTRUNC != 0 || len(fds) != int(binary.BigEndian.Uint16(header[6:])):
		return 0, nil, fds, errors.New("descriptors were lost on the way: raise the new process's limit on open files")
	}
	body = make([]byte, sizeBytes)
	_, err = io.ReadFull(c, body)
	return Kind(binary.BigEndian.Uint16(header[4:])), body, fds, err
}

// Error returns the reason, safe to print.
func (r *Refusal) Error() string { return tagged.Printable(r.Reason) }
