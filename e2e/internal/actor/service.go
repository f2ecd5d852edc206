package main

import (
	"context"
	"io"
	"log"
	"net"
	"sync"
	"time"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/internal/journal"
)

const serviceName = "store"

// service echoes calls and streams, and takes messages.
type service struct {
	client *client.Client

	mu      sync.Mutex
	work    time.Duration
	changed chan struct{} // closed when work changes
}

func newService(c *client.Client) *service { return &service{client: c, changed: make(chan struct{})} }

func (s *service) setWork(work time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.changed)
	s.work, s.changed = work, make(chan struct{})
}

func (s *service) offer(mode string) {
	listener, err := serve(s.client, mode, s.handle)
	noteResult(journal.Offered, err)
	for err == nil {
		var conn net.Conn
		if conn, err = listener.Accept(); err == nil {
			go s.handleStream(conn)
		}
	}
}

func (s *service) handle(ctx context.Context, msg []byte) ([]byte, error) {
	r, err := decode(msg)
	if err != nil {
		panic(err) // which fails the test, though nobody may wait for a reply
	}
	s.mu.Lock()
	work, changed := s.work, s.changed
	s.mu.Unlock()
	e := journal.Event{Kind: journal.Began, Lane: r.lane, First: r.number, Last: r.number, Detail: origin(ctx)}
	note(e)
	if work > 0 {
		select {
		case <-time.After(work):
		case <-changed:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	e.Kind, e.Detail = journal.Ended, describe(err)
	note(e)
	if r.sort == "failure" {
		err = handlerFailure()
	}
	return msg, err
}

func (s *service) handleStream(conn net.Conn) {
	defer conn.Close()
	msg, err := io.ReadAll(conn)
	if err == nil {
		_, _ = s.handle(context.Background(), msg)
		_, err = conn.Write(msg)
	}
	if err != nil {
		log.Print("a stream failed: ", err)
	}
}
