package record

import (
	"errors"

	"github.com/seamgate/seamgate/internal/ident"
)

// The two ways in which an operation can fail to be answered.
var (
	ErrNotDelivered   = errors.New("not delivered")
	ErrOutcomeUnknown = errors.New("outcome unknown")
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
