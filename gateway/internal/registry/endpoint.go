package registry

import (
	"errors"

	"github.com/seamgate/seamgate/gateway/internal/relay"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/link"
)

// Endpoint is one end of channels on this node: a client, or the forwarder.
// Only Report may wait.
type Endpoint interface {
	Instance() ident.ID
	Port() *relay.Port
	// Label names it in status.
	Label() string
	// Conflict says that a name of its is taken, and the remedy.
	Conflict() string
	// OutlivesGateway reports whether its kind survives a restart of the gateway.
	OutlivesGateway() bool
	// Supersede ends it in favour of a client that has attached under its
	// instance, or says why that client is refused.
	Supersede() error
	// Report describes its channels, and returns false if it gave no answer in time.
	Report(maxRows int) (control.Report, bool)
}

// forwarder is the gateway's own endpoint, for plain sockets.
type forwarder struct {
	endpoint *endpoint.Endpoint
	port     *relay.Port
}

// AttachForwarder joins the gateway's own endpoint to the relay, serving names.
// It comes before any client.
func (r *Registry) AttachForwarder(e *endpoint.Endpoint, names []string) {
	for _, name := range names {
		r.locks.ClearExpected(name)
	}
	pipe := new(link.Local)
	f := &forwarder{endpoint: e, port: r.relay.Add(pipe.ToEndpoint(), "")}
	pipe.Relay = f.port
	e.Lock()
	// Its channels ask for their paths at Unlock, when the routes to it stand.
	defer e.Unlock()
	e.SetProof(r.forwarderProof())
	pipe.Endpoint = e.Attach(pipe.ToRelay())
	r.mu.Lock()
	defer r.mu.Unlock()
	r.endpoints[f.Instance()], r.own = f, f
	for _, name := range names {
		// The operator's settings come before any claim in the lock file.
		r.holders[name] = holder{Endpoint: f}
	}
}

func (f *forwarder) Instance() ident.ID  { return f.endpoint.Instance() }
func (f *forwarder) Port() *relay.Port   { return f.port }
func (*forwarder) Label() string         { return admin.Forwarder }
func (*forwarder) Conflict() string      { return "is taken by --expose: choose another name" }
func (*forwarder) OutlivesGateway() bool { return false }
func (*forwarder) Supersede() error      { return errors.New("the client claims the forwarder's identity") }

func (f *forwarder) Report(maxRows int) (control.Report, bool) {
	f.endpoint.Lock()
	defer f.endpoint.Unlock()
	return control.Describe(f.endpoint, maxRows), true
}
