package doctor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/seamgate/seamgate/cmd/seamgate/internal/display"
	"github.com/seamgate/seamgate/internal/admin"
)

const (
	backendsCheck = "backends"
	backendRemedy = "start that server, or correct --expose"
)

func (e *exam) checkBackends(ctx context.Context) {
	if e.running == nil {
		for _, x := range e.cfg.Expose {
			e.tryBackend(ctx, x.Service, x.Address.String())
		}
		return
	}
	asking, cancel := context.WithTimeout(ctx, e.timeout)
	defer cancel()
	probes, err := admin.Remote{Dir: e.cfg.Dir}.ProbeBackends(asking)
	switch {
	case errors.Is(err, admin.ErrTooOld):
		for _, x := range e.running.Exposes {
			e.tryBackend(ctx, x.Service, x.Backend)
		}
	case err != nil:
		e.add(backendsCheck, Warning, "they were not tried in time: "+err.Error(), "raise --timeout")
	}
	for _, p := range probes {
		e.addProbe(p, Failure)
	}
	for _, x := range e.running.Exposes {
		// A standby is unfit on purpose.
		if x.Health == admin.Unfit {
			e.add(backendsCheck, Note, fmt.Sprintf("%s is unfit, so targets with several nodes pass it over: %s", x.Service, x.HealthReason),
				"that is right for a standby; otherwise look at the server, and at --health")
		}
	}
}

// tryBackend connects from this process. That gives only a warning: the server may
// start later, and the gateway may have another user or network.
func (e *exam) tryBackend(ctx context.Context, service, backend string) {
	network, address := "tcp", backend
	if path, ok := strings.CutPrefix(backend, "unix:"); ok {
		network, address = "unix", path
	}
	probe := admin.Probe{Service: service, Backend: backend}
	if conn, err := (&net.Dialer{Timeout: e.timeout}).DialContext(ctx, network, address); err != nil {
		probe.Problem = err.Error()
	} else {
		_ = conn.Close()
	}
	e.addProbe(probe, Warning)
}

func (e *exam) addProbe(p admin.Probe, ifSilent Level) {
	if p.Problem == "" {
		e.ok(backendsCheck, "%s, the backend of %s, takes connections", p.Backend, p.Service)
	} else {
		e.add(backendsCheck, ifSilent, fmt.Sprintf("%s, the backend of %s, does not answer: %s", p.Backend, p.Service, p.Problem), backendRemedy)
	}
}

// checkFailures gives only notes, since the failures may be long past.
func (e *exam) checkFailures() {
	const format = "%d connections to %s have failed, the last%s with: %s"
	for _, f := range e.running.Forwards {
		if f.Failures > 0 {
			e.add("forwards", Note, fmt.Sprintf(format, f.Failures, f.Target, at(display.When(f.LastFailure)), f.LastError),
				"if the count rises, run the doctor on the node that this names, or else on the target's")
		}
	}
	for _, x := range e.running.Exposes {
		if x.Failures == 0 {
			continue
		}
		// An exposed connection also fails when its client's gateway goes. Gateways of
		// every release name the backend when that was the cause.
		remedy := "the server here was not the cause; if the count rises, run the doctor on the client's node"
		if strings.Contains(x.LastError, "the backend of "+x.Service) {
			remedy = "if the count rises, check the server at " + x.Backend
		} else if strings.HasPrefix(x.LastError, "node "+e.running.Node+" ") {
			remedy = "the server here was not the cause; if the count rises, mend what this says of the gateway"
		}
		e.add("forwards", Note, fmt.Sprintf(format, x.Failures, x.Service, at(display.When(x.LastFailure)), x.LastError), remedy)
	}
}

func at(when string) string {
	if when == "" {
		return ""
	}
	return " at " + when
}
