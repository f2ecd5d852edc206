package client

import (
	"context"
	"fmt"
	"time"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/presence"
)

// secondKindTime is how long a new holder with only a handler has streams asked
// for again, and one with only a listener, calls. A program that offers both
// does so one after the other, and all who waited for it arrive in between.
// After a Close or a wipe, it cannot know whether anybody did.
const secondKindTime = time.Second

// service is a name that the client offers, with a handler, a listener or both.
type service struct {
	client *Client
	name   string
	mode   presence.Mode
	// changed wakes the holder.
	changed signal
	// These are closed in the service's life: when the name has been won or not, when
	// it has been given up, when the handlers have returned, when senders have been
	// told all, and when its last lock is free.
	decided, withdrawn, done, settled, released chan struct{}

	// The endpoint's lock guards the rest.
	handlers *handlers
	listener *listener
	quota    channel.Quota // of the streams
	offer    offer
	// openStreams counts those that came here and are neither closed nor ended.
	openStreams int
	// granted is set by a gateway's first grant, and held when the program is told.
	granted, held bool
	// secondKindUntil is in the endpoint's time.
	secondKindUntil time.Duration
	// cause is why the service leaves. It is set once.
	cause error
	// loss is what it left unfinished; reported, that a Shutdown has returned it.
	loss      error
	reported  bool
	abandoned bool
}

func (c *Client) newService(name string, mode presence.Mode) *service {
	return &service{
		client: c, name: name, mode: mode, changed: newSignal(), quota: channel.Quota{LimitBytes: quotaBytes},
		decided: make(chan struct{}), withdrawn: make(chan struct{}), done: make(chan struct{}),
		settled: make(chan struct{}), released: make(chan struct{}),
	}
}

// register returns once the client holds name, and install has set the handler
// or the listener.
func (c *Client) register(ctx context.Context, name string, opts []ServeOption, install func(*service) error) (*service, error) {
	if err := ident.CheckName("service", name); err != nil {
		return nil, err
	}
	var o serveOptions
	for _, opt := range opts {
		opt(&o)
	}
	for ctx.Err() == nil {
		c.endpoint.Lock()
		s, later, err := c.enter(name, o.mode, install)
		first := s != nil && !s.held
		c.endpoint.Unlock()
		if first {
			err = (&holder{service: s}).start(ctx)
		}
		if later == nil {
			return s, err
		}
		select {
		case <-later:
		case <-ctx.Done():
		}
	}
	return nil, fmt.Errorf("waiting for service %s: %w", name, ctx.Err())
}

// enter installs into the name's service, which it makes if there is none. While
// another goroutine is taking the name or giving it up, it returns when to try again.
func (c *Client) enter(name string, mode presence.Mode, install func(*service) error) (s *service, later <-chan struct{}, err error) {
	switch s = c.services[name]; {
	case c.closed || c.names.shuttingDown:
		return nil, nil, ErrClosed
	case s == nil:
		s = c.newService(name, mode)
	case s.cause != nil:
		return nil, s.withdrawn, nil
	case !s.held && s.mode != presence.Plain && mode == presence.Plain:
		return nil, nil, takenError(fmt.Sprintf("this client is still waiting for service %s: give the same option to Serve and ListenContext", name))
	case !s.held:
		return nil, s.decided, nil
	}
	if err := install(s); err != nil {
		return nil, nil, err
	}
	c.services[name], c.names.active[s] = s, struct{}{}
	return s, nil, nil
}

// incoming answers an Open for the endpoint.
func (c *Client) incoming(terms channel.Terms) (endpoint.Acceptor, *channel.Quota, error) {
	s := c.services[terms.Target.Service]
	switch {
	case s == nil || s.cause != nil || !s.granted:
		return nil, nil, endpoint.ErrLeaving
	case terms.Kind == channel.Records && s.handlers != nil:
		return s.handlers.incoming(terms)
	case terms.Kind == channel.Stream && s.listener != nil:
		owner, err := s.listener.incoming()
		return owner, &s.quota, err
	case !s.held || c.endpoint.Now() < s.secondKindUntil:
		return nil, nil, endpoint.ErrLeaving // for its effect: the opener asks again
	case s.handlers != nil:
		return nil, nil, fmt.Errorf("service %s takes calls and messages, not a %v: use Call or Send", s.name, terms.Kind)
	default:
		return nil, nil, fmt.Errorf("service %s takes streams, not %v: use Dial or --forward", s.name, terms.Kind)
	}
}
