package client

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
)

// maxBacklog bounds the streams that wait for Accept. One more is refused.
const maxBacklog = 4096

// Listen offers a service that takes byte streams, from Dial or from a
// gateway's --forward. Closing the listener leaves accepted streams open, and
// resets those that wait for Accept. It fails with ErrNameTaken if another
// client on the node has the name.
func (c *Client) Listen(name string) (net.Listener, error) {
	return c.ListenContext(context.Background(), name)
}

// ListenContext is Listen with the options of Serve. It returns once this client
// holds the name, and ctx bounds only that wait.
//
// A listener that is replaced or shut down resets nothing. Accept hands out the
// streams that had arrived, and then fails with an error that matches both
// net.ErrClosed and ErrReplaced or ErrShutdown.
func (c *Client) ListenContext(ctx context.Context, name string, opts ...ServeOption) (net.Listener, error) {
	l := &listener{arrived: newSignal(), stopped: make(chan struct{})}
	_, err := c.register(ctx, name, opts, func(s *service) error {
		if s.listener != nil {
			return fmt.Errorf("this client already listens as service %s", name)
		}
		s.listener, l.service, l.addr = l, s, Addr{Service: name, Node: c.node}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return l, nil
}

type listener struct {
	service *service
	addr    Addr
	arrived signal
	// stopped is closed when no more streams can arrive. cause is set before that.
	stopped chan struct{}

	// The endpoint's lock guards the rest.
	cause   error
	backlog []*stream
}

func (l *listener) incoming() (endpoint.Acceptor, error) {
	if len(l.backlog) >= maxBacklog {
		return nil, fmt.Errorf("service %s has %d streams waiting to be accepted, which is the limit", l.addr, maxBacklog)
	}
	s := newStream(l.service.client.endpoint)
	s.listener = l
	return s, nil
}

// Start implements endpoint.Acceptor.
func (s *stream) Start(conn *endpoint.Conn) {
	l := s.listener
	s.conn, s.local, s.remote = conn, l.addr, Addr{Node: conn.Terms().Origin}
	conn.Accept(0)
	s.counted = true
	l.service.openStreams++
	l.backlog = append(l.backlog, s)
	l.arrived.raise()
}

// uncount is called when a stream is closed, and when it ends.
func (s *stream) uncount() {
	if !s.counted {
		return
	}
	s.counted = false
	service := s.listener.service
	if service.openStreams--; service.openStreams == 0 && service.cause != nil {
		service.changed.raise()
	}
}

// Left implements endpoint.Leaver.
func (s *stream) Left() bool { return s.listener.cause != nil }

func (l *listener) Accept() (net.Conn, error) {
	for {
		if s := l.next(); s != nil {
			return s, nil
		}
		select {
		case <-l.arrived:
		case <-l.stopped:
			if s := l.next(); s != nil {
				return s, nil
			}
			return nil, &net.OpError{Op: "accept", Net: network, Addr: l.addr, Err: l.cause}
		}
	}
}

func (l *listener) next() *stream {
	e := l.service.client.endpoint
	e.Lock()
	defer e.Unlock()
	if len(l.backlog) == 0 {
		return nil
	}
	s := l.backlog[0]
	l.backlog[0], l.backlog = nil, l.backlog[1:]
	if len(l.backlog) > 0 {
		l.arrived.raise() // for another goroutine in Accept
	}
	return s
}

func (l *listener) Close() error {
	s, c := l.service, l.service.client
	c.endpoint.Lock()
	if s.listener != l {
		c.endpoint.Unlock()
		return &net.OpError{Op: "close", Net: network, Addr: l.addr, Err: net.ErrClosed}
	}
	if reset := l.shut(); c.names.shuttingDown {
		c.names.cutStreams += reset
	}
	alone := s.handlers == nil
	if alone && s.cause == nil {
		note(c.names.unlistened, s.name, c.endpoint.Now())
		s.leave(ErrClosed)
	}
	c.endpoint.Unlock()
	if alone {
		<-s.withdrawn // so that whoever hears of it can take the name
	}
	return nil
}

// stop has Accept fail once the backlog is empty. The first cause counts.
func (l *listener) stop(cause error) {
	if l.cause != nil {
		return
	}
	if l.cause = net.ErrClosed; !errors.Is(cause, ErrClosed) {
		l.cause = fmt.Errorf("%w: %w", net.ErrClosed, cause)
	}
	close(l.stopped)
}

// shut closes the listener, and returns how many streams that resets.
func (l *listener) shut() (reset int) {
	l.service.listener = nil
	l.stop(ErrClosed)
	for _, s := range l.backlog {
		s.conn.End(channel.Aborted, "the listener closed before it accepted the stream")
		s.shut()
	}
	reset, l.backlog = len(l.backlog), nil
	return reset
}

func (l *listener) Addr() net.Addr { return l.addr }
