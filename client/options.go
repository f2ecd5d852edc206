package client

import (
	"time"

	"go.uber.org/zap"
)

// Option changes how Attach sets up a Client.
type Option func(*options)

type options struct {
	log          *zap.Logger
	wire         string
	resumeWindow time.Duration
	patient      bool
	relayOnly    bool
	busyPoll     bool
}

// WithLogger has the Client log when it loses and regains its gateway.
func WithLogger(log *zap.Logger) Option {
	return func(o *options) { o.log = log }
}

// WithWire limits the wire versions offered to the gateway, written as for
// --wire. By default the library offers all that it has.
func WithWire(versions string) Option {
	return func(o *options) { o.wire = versions }
}

// WithResumeWindow sets how long this client's channels wait for a path, in
// place of the gateway's --resume-window.
func WithResumeWindow(window time.Duration) Option {
	return func(o *options) { o.resumeWindow = window }
}

// WaitForGateway makes Attach wait for a gateway until its context ends. It
// suits a service that may start before its sidecar.
func WaitForGateway() Option {
	return func(o *options) { o.patient = true }
}

// RelayOnly keeps traffic with services on the same node on the gateway. By
// default it moves to a direct shared-memory link between the two processes.
func RelayOnly() Option {
	return func(o *options) { o.relayOnly = true }
}

// BusyPoll has one goroutine that waits for a reply, or for a call to handle,
// read the links itself in place of sleeping. That saves the wake-ups, which
// are most of a short call's time, and keeps a core busy until 2 ms after the
// last call. While that goroutine is in its own code, what arrives for others
// may wait up to 1 ms.
func BusyPoll() Option {
	return func(o *options) { o.busyPoll = true }
}
