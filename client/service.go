package client

import (
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/record"
)

const (
	// offerTime is how long Handle and Listen wait to hear from the gateway.
	// The offer stands after that.
	offerTime = 5 * time.Second
	// reofferPause separates the tries for a name that another client took
	// while this one was detached.
	reofferPause = time.Second
)

// service is a name that the client offers, with a handler, a listener or both.
type service struct {
	client   *Client
	name     string
	quota    channel.Quota
	handlers *handlers
	listener *listener
	// verdict takes the gateway's answer to the first offer.
	verdict chan error
}

// Handle offers a service under name until the Client is closed. Calls are
// handled concurrently. It fails if another client on the node has the name.
func (c *Client) Handle(name string, handler Handler) error {
	if handler == nil {
		return errors.New("the handler is nil")
	}
	return c.register(name, func(s *service) error {
		if s.handlers != nil {
			return fmt.Errorf("this client already handles service %s", name)
		}
		s.handlers = c.newHandlers(handler)
		return nil
	})
}

// register offers name, after install has set the handler or the listener.
func (c *Client) register(name string, install func(*service) error) error {
	if err := ident.CheckName("service", name); err != nil {
		return err
	}
	c.endpoint.Lock()
	s, offered := c.services[name]
	if !offered {
		s = &service{client: c, name: name, quota: channel.Quota{LimitBytes: quotaBytes}}
	}
	err := ErrClosed
	if !c.closed {
		err = install(s)
	}
	if err != nil || offered {
		c.endpoint.Unlock()
		return err
	}
	c.services[name] = s
	verdict := make(chan error, 1)
	if s.verdict = verdict; !s.offer() {
		s.answer(nil)
	}
	c.endpoint.Unlock()

	timer := time.NewTimer(offerTime)
	defer timer.Stop()
	select {
	case err = <-verdict:
		return err
	case <-timer.C:
	}
	c.endpoint.Lock()
	defer c.endpoint.Unlock()
	s.answer(nil)
	return <-verdict
}

func (s *service) offer() bool { return s.tell(compat.Offer) }

func (s *service) tell(kind compat.Kind) bool {
	l := s.client.gateway
	if l != nil {
		l.Send(control.ServiceFrame(kind, s.name, ""))
	}
	return l != nil
}

func (s *service) answer(err error) {
	if s.verdict != nil {
		s.verdict <- err
		s.verdict = nil
	}
}

func (s *service) offered(refusal string) {
	c := s.client
	switch {
	case refusal == "":
		s.answer(nil)
	case s.verdict != nil:
		s.answer(errors.New(refusal))
		s.close()
	default:
		c.options.log.Warn("the gateway refuses a service; still trying", zap.String("service", s.name), zap.String("reason", refusal))
		refusedOn := c.gateway
		time.AfterFunc(reofferPause, func() {
			c.endpoint.Lock()
			defer c.endpoint.Unlock()
			if c.gateway == refusedOn && c.services[s.name] == s {
				s.offer()
			}
		})
	}
}

func (s *service) close() {
	if s.handlers != nil {
		s.handlers.leave(record.Closing)
		s.client.leaving = append(s.client.leaving, s.handlers)
	}
	if s.listener != nil {
		s.listener.shut()
	}
	delete(s.client.services, s.name)
	s.tell(compat.Withdraw)
	s.answer(ErrClosed)
}

// incoming answers an Open for the endpoint.
func (c *Client) incoming(terms channel.Terms) (endpoint.Acceptor, *channel.Quota, error) {
	s := c.services[terms.Target.Service]
	switch {
	case s == nil:
		return nil, nil, errors.New("the service has closed")
	case terms.Kind == channel.Records && s.handlers != nil:
		return s.handlers.incoming(terms)
	case terms.Kind == channel.Stream && s.listener != nil:
		owner, err := s.listener.incoming()
		return owner, &s.quota, err
	case s.handlers != nil:
		return nil, nil, fmt.Errorf("service %s takes calls and messages, not a %v: use Call or Send", s.name, terms.Kind)
	default:
		return nil, nil, fmt.Errorf("service %s takes streams, not %v: use Dial or --forward", s.name, terms.Kind)
	}
}
