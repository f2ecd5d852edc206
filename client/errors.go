package client

import (
	"errors"
	"fmt"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/record"
)

// MaxMessageBytes is the size of the largest request, reply or one-way message.
const MaxMessageBytes = record.MaxMessageBytes

// An operation that was not answered fails with an error that matches exactly
// one of these two. If a context ended it, it matches the context's error too.
var (
	// ErrNotDelivered says that the handler did not run and never will. It is
	// safe to try again.
	ErrNotDelivered = record.ErrNotDelivered
	// ErrOutcomeUnknown says that the handler may have run, or may yet.
	ErrOutcomeUnknown = record.ErrOutcomeUnknown
)

// Causes that an error may match as well.
var (
	// ErrClosed says that the Client has been closed.
	ErrClosed = errors.New("the client is closed")
	// ErrTooLarge says that a message exceeds MaxMessageBytes.
	ErrTooLarge = errors.New("message too large")
)

// RemoteError is the error that a handler returned. The handler ran, so it
// matches neither ErrNotDelivered nor ErrOutcomeUnknown.
type RemoteError struct {
	// Target is the service that answered.
	Target string
	// Message is the text of the handler's error.
	Message string
}

func (e *RemoteError) Error() string { return e.Target + ": " + e.Message }

func notDelivered(target ident.Target, cause error) error {
	return &record.Failure{Target: target, Outcome: ErrNotDelivered, Cause: cause}
}

func checkSize(msg []byte) error {
	if len(msg) > MaxMessageBytes {
		return fmt.Errorf("%w: it has %d bytes and the limit is %d (64 MiB); split it, or use Dial", ErrTooLarge, len(msg), MaxMessageBytes)
	}
	return nil
}

// explain adds to a failure that the gateway is out of reach, if it is. The
// channel that failed knows only that it had no path.
func (c *Client) explain(err error) error {
	if err == nil {
		return nil
	}
	c.endpoint.Lock()
	defer c.endpoint.Unlock()
	if c.detached == nil || c.closed {
		return err
	}
	return fmt.Errorf("%w (%s)", err, c.detached.Error())
}
