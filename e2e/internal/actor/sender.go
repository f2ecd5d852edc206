package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/internal/journal"
)

const (
	// rest follows each operation and each burst, to leave the processors to others.
	rest          = 20 * time.Millisecond
	burstMessages = 8
	floodBytes    = 512
	// A flood notes how far it has come after so many messages.
	floodStep = 100
)

// sender runs lanes. None ever tries an operation again. A Flush reports on the
// whole client, so only one lane at a time may send messages.
type sender struct {
	client    *client.Client
	finishing atomic.Bool
	lanes     sync.WaitGroup
}

type lane struct {
	*sender
	request // the latest
	target  string
	count   int
}

// start runs a lane of one of these sorts:
//
//	calls     one call at a time
//	failure   likewise, and the handler returns an error
//	messages  bursts of messages, each with a flush
//	flood     messages as fast as Send takes them, and one flush at the end
//	dials     a stream for each request
//	sockets   likewise over TCP, to the address of a forward
func (s *sender) start(sort, name, target string, count int) {
	l := &lane{sender: s, request: request{sort: sort, lane: name}, target: target, count: count}
	step := map[string]func(context.Context){
		"calls": l.call, "failure": l.call, "messages": l.burst, "flood": l.burst, "dials": l.stream, "sockets": l.stream,
	}[sort]
	if step == nil {
		log.Fatalf("no such sort of lane: %q", sort)
	}
	s.lanes.Go(func() {
		for ctx := withMetadata(context.Background()); l.more(); time.Sleep(rest) {
			step(ctx)
		}
	})
}

func (s *sender) finish() {
	s.finishing.Store(true)
	s.lanes.Wait()
	s.finishing.Store(false)
}

func (l *lane) more() bool { return l.number < l.count || l.count == 0 && !l.finishing.Load() }

func (l *lane) next() []byte {
	if l.number++; l.sort == "flood" {
		return l.encode(floodBytes)
	}
	return l.encode(mixedBytes(l.number))
}

func (l *lane) settle(first, last int, err error) {
	e := journal.Event{Kind: journal.Succeeded, Lane: l.lane, First: first, Last: last, Detail: describe(err)}
	if errors.Is(err, client.ErrNotDelivered) {
		e.Kind = journal.NotDelivered
	} else if err != nil {
		e.Kind = journal.Failed
	}
	note(e)
}

func (l *lane) call(ctx context.Context) {
	msg := l.next()
	reply, err := l.client.Call(ctx, l.target, msg)
	l.settle(l.number, l.number, checkEcho(msg, reply, err))
}

func (l *lane) burst(ctx context.Context) {
	first, last := l.number+1, l.number
	for l.more() && (l.sort == "flood" || last-first+1 < burstMessages) {
		if err := l.client.Send(ctx, l.target, l.next()); err != nil {
			l.settle(l.number, l.number, err)
			break
		}
		if last = l.number; last%floodStep == 0 || last == l.count {
			note(journal.Event{Kind: journal.Taken, Lane: l.lane, First: first, Last: last})
		}
	}
	l.settle(first, last, l.client.Flush(ctx))
}

func (l *lane) stream(ctx context.Context) {
	msg := l.next()
	reply, err := l.exchange(ctx, msg)
	l.settle(l.number, l.number, checkEcho(msg, reply, err))
}

func (l *lane) exchange(ctx context.Context, msg []byte) (reply []byte, err error) {
	var conn net.Conn
	if l.sort == "sockets" {
		conn, err = net.Dial("tcp", l.target)
	} else {
		conn, err = l.client.Dial(ctx, l.target)
	}
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if _, err = conn.Write(msg); err == nil {
		err = conn.(interface{ CloseWrite() error }).CloseWrite()
	}
	if err != nil {
		return nil, err
	}
	return io.ReadAll(conn)
}

func checkEcho(msg, reply []byte, err error) error {
	if err == nil && !bytes.Equal(msg, reply) {
		return fmt.Errorf("the reply of %d bytes differs from the request of %d", len(reply), len(msg))
	}
	return err
}
