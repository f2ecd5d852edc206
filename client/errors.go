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
	// ErrTooLarge says that a message exceeds MaxMessageBytes, or its metadata MaxMetadataBytes.
	ErrTooLarge = errors.New("message too large")
	// ErrTooDeep says that a chain of calls from handlers would exceed MaxDepth.
	ErrTooDeep = errors.New("calls nested too deeply")
	// ErrNoService says that the target's node does not have the service, and
	// ErrNoNode that the cluster does not have the node. Both come only with
	// ErrNotDelivered, and not from a gateway of release 0.1.0.
	ErrNoService = record.ErrNoService
	ErrNoNode    = record.ErrNoNode
)

var errTooDeep = fmt.Errorf("%w: at most %d handlers may wait for each other's calls; look for a loop between services, or use Send", ErrTooDeep, MaxDepth)

// RemoteError is the error that a handler returned. The handler ran, so it
// matches neither ErrNotDelivered nor ErrOutcomeUnknown.
type RemoteError struct {
	// Target is the service that answered.
	Target string
	// Message is the text of the handler's error.
	Message string
	// Code is the one given to Errorf, or 0. It is always 0 from a service of release 0.1.0.
	Code int
}

func (e *RemoteError) Error() string { return e.Target + ": " + e.Message }

// Errorf is fmt.Errorf for a handler, with a code that its caller finds in
// RemoteError.Code. Codes mean what the service says they do; 0 stands for none.
// An error that wraps the result has its code, as does one that wraps a *RemoteError.
func Errorf(code int, format string, args ...any) error { // any, as fmt has it
	return &codedError{error: fmt.Errorf(format, args...), code: code}
}

type codedError struct {
	error
	code int
}

func (e *codedError) Unwrap() error { return e.error }

func (e *codedError) errorCode() int  { return e.code }
func (e *RemoteError) errorCode() int { return e.Code }

type coder interface {
	error
	errorCode() int
}

// handlerError returns what the caller gets of err, or nil.
func handlerError(err error) *record.HandlerError {
	if err == nil {
		return nil
	}
	failure := &record.HandlerError{Text: err.Error()}
	if coded, ok := errors.AsType[coder](err); ok {
		failure.Code = coded.errorCode()
	}
	return failure
}

func notDelivered(target ident.Target, cause error) error {
	return &record.Failure{Target: target, Outcome: ErrNotDelivered, Cause: cause}
}

func checkSize(sizeBytes int) error {
	if sizeBytes > MaxMessageBytes {
		return fmt.Errorf("%w: it has %d bytes and the limit is %d (64 MiB); split it, or use Dial", ErrTooLarge, sizeBytes, MaxMessageBytes)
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
