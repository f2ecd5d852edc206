package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/seamgate/seamgate/internal/presence"
)

// ServeOption says what Serve and ListenContext do if another instance on the
// node holds the name. Without one they fail with ErrNameTaken. Of several, the
// last counts.
type ServeOption func(*serveOptions)

type serveOptions struct{ mode presence.Mode }

// Standby waits until the holder has finished or died: until its last handler
// has returned, and the streams that it accepted are closed. The two never run
// handlers at once, which suits a service that owns a disk.
func Standby() ServeOption {
	return func(o *serveOptions) { o.mode = presence.Standby }
}

// Replace takes new work at once, while the holder finishes what it has begun
// and then ends with ErrReplaced. A holder that has the library of release 0.1.0
// cannot be told to leave, so it is waited for as with Standby.
func Replace() ServeOption {
	return func(o *serveOptions) { o.mode = presence.Replace }
}

// Service is a handler's hold on its name. It is safe for concurrent use.
type Service struct{ service *service }

// Handle offers a service under name until the Client is closed, or another
// instance replaces it. Calls are handled concurrently. It fails with ErrNameTaken
// if another client on the node has the name.
func (c *Client) Handle(name string, handler Handler) error {
	_, err := c.Serve(context.Background(), name, handler)
	return err
}

// Serve is Handle with a say in what happens if the name is held, and with a way
// to give it up. It returns once this client holds the name; the handler may be
// called just before that. ctx bounds only the wait.
//
// If the client already listens under name, the handler joins the listener, and
// they give the name up together.
func (c *Client) Serve(ctx context.Context, name string, handler Handler, opts ...ServeOption) (*Service, error) {
	if handler == nil {
		return nil, errors.New("the handler is nil")
	}
	s, err := c.register(ctx, name, opts, func(s *service) error {
		if s.handlers != nil {
			return fmt.Errorf("this client already handles service %s", name)
		}
		s.handlers = c.newHandlers(handler)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &Service{service: s}, nil
}

// Done is closed when the name has been given up and every handler has returned.
// Their replies may still be on their way, so end with Client.Shutdown or Close.
func (s *Service) Done() <-chan struct{} { return s.service.done }

// Err returns nil until Done is closed, and then why: ErrReplaced, ErrShutdown or ErrClosed.
func (s *Service) Err() error {
	select {
	case <-s.service.done:
		return s.service.cause
	default:
		return nil
	}
}

// Shutdown gives up the name, and has callers wait for a successor for up to the
// resume window. It begins nothing new, and waits until the handlers have returned
// and each sender has acknowledged its replies and where the service stopped.
//
// If ctx ends first, it cancels the handlers' contexts and returns an error that
// matches the context's. Any error means that some caller may see ErrOutcomeUnknown.
// A standby still waits for a handler that was abandoned.
//
// A listener of the same name takes no new stream, and those that it has stay open.
func (s *Service) Shutdown(ctx context.Context) error {
	e := s.service.client.endpoint
	e.Lock()
	s.service.leave(ErrShutdown)
	e.Unlock()
	return s.service.awaitSenders(ctx)
}
