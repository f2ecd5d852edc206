package main

import (
	"context"
	"encoding/binary"
	"io"
	"net"
)

// The bare program shows what the hops alone cost. It has a TCP connection for
// each call in flight, and no protocol but a length.

func serveEach(address string, serve func(net.Conn)) error {
	listener, err := net.Listen("tcp", address)
	for err == nil {
		var conn net.Conn
		if conn, err = listener.Accept(); err == nil {
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}
	return err
}

// echoBare reads each request whole before it answers, as a handler would.
func echoBare(conn net.Conn) {
	var length uint32
	var msg []byte
	for err := error(nil); err == nil && binary.Read(conn, binary.BigEndian, &length) == nil; {
		if len(msg) != int(length) {
			msg = make([]byte, length)
		}
		if _, err = io.ReadFull(conn, msg); err == nil {
			_, err = conn.Write(msg)
		}
	}
}

// relayBare leaves the copying to splice. A failure shows as the caller's error.
func relayBare(in net.Conn, next string) {
	out, err := net.Dial("tcp", next)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(out, in)
		_ = out.Close()
	}()
	_, _ = io.Copy(in, out)
}

type bareCaller struct {
	callsOnly
	idle chan net.Conn
}

func dialBare(address string, inflight int) (bareCaller, error) {
	c := bareCaller{idle: make(chan net.Conn, inflight)}
	for range inflight {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return c, err
		}
		c.idle <- conn
	}
	return c, nil
}

func (c bareCaller) CallInto(_ context.Context, _ string, req, buf []byte) ([]byte, error) {
	conn := <-c.idle
	defer func() { c.idle <- conn }()
	request := net.Buffers{binary.BigEndian.AppendUint32(nil, uint32(len(req))), req}
	_, err := request.WriteTo(conn)
	if err == nil {
		_, err = io.ReadFull(conn, buf)
	}
	return buf, err
}
