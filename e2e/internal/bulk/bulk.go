// Package bulk is a server that sends or takes as many bytes as it is asked to, and its
// client. An idle connection holds no buffer, so it can have tens of thousands.
package bulk

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
)

// Endless is more than any run moves.
const Endless = 1 << 60

const bufferBytes = 256 << 10

var (
	zeroes  [bufferBytes]byte
	buffers = sync.Pool{New: func() any { return new([bufferBytes]byte) }}
)

// Serve serves each connection on a goroutine, until the listener is closed.
func Serve(ln net.Listener) error {
	for {
		conn, err := ln.Accept()
		if err != nil {
			return err
		}
		go serve(conn)
	}
}

// A request is a count of bytes to send, or if negative, to take and answer with one.
func serve(conn net.Conn) {
	defer conn.Close()
	for {
		var count int64
		err := binary.Read(conn, binary.BigEndian, &count)
		if err == nil && count < 0 {
			err, count = take(conn, -count), 1
		}
		if err != nil || send(conn, count) != nil {
			return
		}
	}
}

// Ask has the server send sizeBytes, and does not read them.
func Ask(conn net.Conn, sizeBytes int64) error {
	return binary.Write(conn, binary.BigEndian, sizeBytes)
}

// Fetch has the server send sizeBytes, and reads them.
func Fetch(conn net.Conn, sizeBytes int64) error {
	if err := Ask(conn, sizeBytes); err != nil {
		return err
	}
	return take(conn, sizeBytes)
}

// Store sends sizeBytes, and waits until the server has them.
func Store(conn net.Conn, sizeBytes int64) error {
	if err := errors.Join(Ask(conn, -sizeBytes), send(conn, sizeBytes)); err != nil {
		return err
	}
	return take(conn, 1)
}

func send(w io.Writer, sizeBytes int64) (err error) {
	for ; sizeBytes > 0 && err == nil; sizeBytes -= bufferBytes {
		_, err = w.Write(zeroes[:min(sizeBytes, bufferBytes)])
	}
	return err
}

func take(r io.Reader, sizeBytes int64) (err error) {
	buf, _ := buffers.Get().(*[bufferBytes]byte)
	defer buffers.Put(buf)
	for ; sizeBytes > 0 && err == nil; sizeBytes -= bufferBytes {
		_, err = io.ReadFull(r, buf[:min(sizeBytes, bufferBytes)])
	}
	return err
}
