package record

import (
	"errors"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
)

// The two ways in which an operation can fail to be answered.
var (
	ErrNotDelivered   = errors.New("not delivered")
	ErrOutcomeUnknown = errors.New("outcome unknown")
)

// What a gateway can say of an operation that was not delivered.
var (
	ErrNoService = errors.New("no such service")
	ErrNoNode    = errors.New("no such node")
)

// Failure is an operation that was not answered. It matches its Outcome and
// its Cause.
type Failure struct {
	Target ident.Target
	// Outcome is ErrNotDelivered or ErrOutcomeUnknown.
	Outcome error
	Cause   error
}

func (f *Failure) Error() string {
	return f.Target.String() + ": " + f.Outcome.Error() + ": " + f.Cause.Error()
}

// Unwrap lets errors.Is see both parts.
func (f *Failure) Unwrap() []error { return []error{f.Outcome, f.Cause} }

// endingError is a channel's ending as the Cause of a Failure.
type endingError struct {
	text  string
	cause channel.Cause
}

// CauseOf returns why a channel ended. It matches ErrNoService or ErrNoNode if a
// gateway said so.
func CauseOf(ending channel.Ending) error { return &endingError{ending.Text, ending.Cause} }

func (e *endingError) Error() string { return e.text }

func (e *endingError) Is(target error) bool {
	return target == ErrNoService && e.cause == channel.NoService || target == ErrNoNode && e.cause == channel.NoNode
}

// newFailure lets only what was not delivered match ErrNoService and ErrNoNode,
// since a program takes those to mean that nothing ran.
func newFailure(target ident.Target, outcome, cause error) *Failure {
	if ending, ok := errors.AsType[*endingError](cause); ok && !errors.Is(outcome, ErrNotDelivered) {
		cause = errors.New(ending.text)
	}
	return &Failure{Target: target, Outcome: outcome, Cause: cause}
}

// HandlerError is a handler's error, with the code that its caller gets.
type HandlerError struct {
	Code int
	Text string
}

func (e *HandlerError) Error() string { return e.Text }
