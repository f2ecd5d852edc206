package client

import (
	"fmt"
	"net"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
)

// maxBacklog bounds the streams that wait for Accept. One more is refused.
const maxBacklog = 4096

// Listen offers a service that takes byte streams, from Dial or from a
// gateway's --forward. Closing the listener leaves accepted streams open. It
// fails if another client on the node has the name.
func (c *Client) Listen(name string) (net.Listener, error) {
	l := &listener{arrived: newSignal(), closed: make(chan struct{})}
	err := c.register(name, func(s *service) error {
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
	closed  chan struct{}
	backlog []*stream // under the endpoint's lock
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
	l.backlog = append(l.backlog, s)
	l.arrived.raise()
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		if s := l.next(); s != nil {
			return s, nil
		}
		select {
		case <-l.arrived:
		case <-l.closed:
			return nil, &net.OpError{Op: "accept", Net: network, Addr: l.addr, Err: net.ErrClosed}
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
	s := l.service
	s.client.endpoint.Lock()
	defer s.client.endpoint.Unlock()
	switch {
	case s.listener != l:
		return &net.OpError{Op: "close", Net: network, Addr: l.addr, Err: net.ErrClosed}
	case s.handlers != nil:
		l.shut()
	default:
		s.close()
	}
	return nil
}

func (l *listener) shut() {
	l.service.listener = nil
	close(l.closed)
	for _, s := range l.backlog {
		s.conn.End(channel.Aborted, "the listener closed before it accepted the stream")
		s.shut()
	}
	l.backlog = nil
}

func (l *listener) Addr() net.Addr { return l.addr }
