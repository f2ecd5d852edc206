//go:build !(rc && cgo && linux)

package rc

import (
	"context"
	"errors"

	"github.com/seamgate/seamgate/fabric"
)

var errNotBuilt = errors.New("not in this build: on Linux, install libibverbs-dev and librdmacm-dev, then run make build with cgo on")

// Built reports whether this binary can use RC at all.
func Built() bool { return false }

// Fabric cannot be opened in this build.
type Fabric struct{}

// Open says how to get a build with RC.
func Open(config Config) (*Fabric, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	return nil, errNotBuilt
}

// Address is empty.
func (*Fabric) Address() string { return "" }

// Dial fails.
func (*Fabric) Dial(context.Context, string) (fabric.Link, error) { return nil, errNotBuilt }

// Accept fails.
func (*Fabric) Accept(context.Context) (fabric.Link, error) { return nil, errNotBuilt }

// Counters are all zero.
func (*Fabric) Counters() Counters { return Counters{} }

// Refusal says why there are no links.
func (*Fabric) Refusal() error { return errNotBuilt }

// Done is closed.
func (*Fabric) Done() <-chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}

// Err says why Done is closed.
func (*Fabric) Err() error { return errNotBuilt }

// Close does nothing.
func (*Fabric) Close() error { return nil }
