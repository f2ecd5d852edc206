package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	streamService = "stream"
	roundBytes    = 16 << 10
)

// stream is one plain TCP connection from a client to an echo server, neither
// of which knows of Seamgate. The client never connects a second time.
type stream struct {
	server  net.Listener
	conn    *net.TCPConn
	running sync.WaitGroup

	checkedBytes atomic.Int64
	stopping     atomic.Bool
	// err and longestPause may be read once ended is closed.
	ended        chan struct{}
	err          error
	longestPause time.Duration
}

// newStream starts the server, which takes one connection.
func newStream() (*stream, error) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &stream{server: server, ended: make(chan struct{})}
	s.running.Go(func() {
		if conn, err := server.Accept(); err == nil {
			defer conn.Close()
			_, _ = io.Copy(conn, conn) // the client sees whatever goes wrong
		}
	})
	return s, nil
}

// open starts the client.
func (s *stream) open(ctx context.Context, address string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	s.conn = conn.(*net.TCPConn)
	s.running.Go(func() {
		defer close(s.ended)
		if err := s.run(); err != nil {
			s.err = fmt.Errorf("the TCP stream broke after %d bytes: %w", s.checkedBytes.Load(), err)
		}
	})
	return nil
}

func (s *stream) run() error {
	random := rand.NewChaCha8([32]byte{})
	sent, got := make([]byte, roundBytes), make([]byte, roundBytes)
	for ; !s.stopping.Load(); time.Sleep(sendPause) {
		_, _ = random.Read(sent) // it cannot fail
		start := time.Now()
		if _, err := s.conn.Write(sent); err != nil {
			return err
		}
		if _, err := io.ReadFull(s.conn, got); err != nil {
			return err
		}
		if !bytes.Equal(got, sent) {
			return errors.New("other bytes came back than were sent")
		}
		s.longestPause = max(s.longestPause, time.Since(start))
		s.checkedBytes.Add(roundBytes)
	}
	if err := s.conn.CloseWrite(); err != nil {
		return err
	}
	extraBytes, err := io.Copy(io.Discard, s.conn)
	if err == nil && extraBytes > 0 {
		err = fmt.Errorf("%d bytes more came back than were sent", extraBytes)
	}
	return err
}

// awaitProgress waits for a round that begins after the call, if the stream is open.
func (s *stream) awaitProgress(ctx context.Context) error {
	for goal := s.checkedBytes.Load() + 2*roundBytes; s.conn != nil && s.checkedBytes.Load() < goal; {
		select {
		case <-s.ended:
			return s.err
		case <-ctx.Done():
			return fmt.Errorf("the TCP stream stands still: %w", ctx.Err())
		case <-time.After(pollInterval):
		}
	}
	return nil
}

// finish ends the stream, and requires that the server's end of it comes back.
func (s *stream) finish(ctx context.Context) error {
	s.stopping.Store(true)
	select {
	case <-s.ended:
		return s.err
	case <-ctx.Done():
		return fmt.Errorf("the TCP stream does not end: %w", ctx.Err())
	}
}

// close must follow the end of the gateways and keepers, which ends the server's connection.
func (s *stream) close() {
	_ = s.server.Close()
	if s.conn != nil {
		_ = s.conn.Close()
	}
	s.running.Wait()
}
