package forward

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/gateway/internal/health"
	"github.com/seamgate/seamgate/internal/tagged"
)

const (
	// notChecked keeps a standby that has just been exposed from being taken for the primary.
	notChecked = "its first health check has not answered yet"
	// maxReasonBytes bounds what is kept of why a check failed, since a server's words may be in it.
	maxReasonBytes = 200
)

// exposure is an exposed service. It outlasts a change of its backend or its check.
type exposure struct {
	route *route
	// unfit says why it is not fit, and is empty if it is.
	unfit        string
	cutUnhealthy bool
	// check has no Text if there is none. stopCheck is set while it runs.
	check     health.Check
	stopCheck context.CancelFunc
}

// exposeLocked makes f.exposes what f.cfg says.
func (f *Forwarder) exposeLocked() {
	before, rules := f.exposes, f.cfg.Rules
	f.exposes = make(map[string]*exposure, len(f.cfg.Exposes))
	for _, want := range f.cfg.Exposes {
		x := before[want.Service]
		delete(before, want.Service)
		switch {
		case x == nil:
			x = &exposure{route: f.exposeRoute(want), unfit: notChecked}
		case x.route.network != want.Network || x.route.address != want.Address:
			f.remove(x.route)
			x.route = f.exposeRoute(want)
		}
		x.route.proxyProtocol, x.cutUnhealthy = slices.Contains(rules.ProxyProtocol, want.Service), slices.Contains(rules.CutUnhealthy, want.Service)
		x.setCheck(health.Check{Text: rules.Checks[want.Service], Backend: x.route.backend(), Interval: rules.CheckInterval})
		f.exposes[want.Service] = x
	}
	for _, x := range before {
		x.setCheck(health.Check{})
		f.remove(x.route)
	}
}

// setCheck keeps the last verdict until the new check has one.
func (x *exposure) setCheck(check health.Check) {
	if check != x.check && x.stopCheck != nil {
		x.stopCheck()
		x.stopCheck = nil
	}
	if x.check = check; check.Text == "" {
		x.unfit = ""
	}
}

// WatchHealth starts the health checks. It calls tell for each exposed service before
// it returns, and then at each change, never under the lock. A service that is no
// longer exposed is told as fit, since its name may go to a client.
func (f *Forwarder) WatchHealth(tell func(service string, fit bool)) {
	f.telling.Lock()
	f.tellFitness = tell
	f.telling.Unlock()
	f.startChecks()
}

// startChecks starts those that are not running, and tells how every service stands.
func (f *Forwarder) startChecks() {
	f.endpoint.Lock()
	var services []string
	for service, x := range f.exposes {
		services = append(services, service)
		if check := x.check; check.Text != "" && x.stopCheck == nil && !f.closed {
			ctx, stop := context.WithCancel(f.lookups)
			x.stopCheck = stop
			f.workers.Go(func() { check.Watch(ctx, func(problem error) { f.takeVerdict(ctx, service, problem) }) })
		}
	}
	f.endpoint.Unlock()
	f.tell(services...)
}

func (f *Forwarder) tell(services ...string) {
	f.telling.Lock()
	defer f.telling.Unlock()
	if f.tellFitness == nil {
		return
	}
	for _, service := range services {
		f.endpoint.Lock()
		x := f.exposes[service]
		fit := x == nil || x.unfit == ""
		f.endpoint.Unlock()
		f.tellFitness(service, fit)
	}
}

// takeVerdict waits out a takeover, so that the snapshot stays true.
func (f *Forwarder) takeVerdict(check context.Context, service string, problem error) {
	var unfit string
	if problem != nil {
		text := problem.Error()
		unfit = tagged.Printable(text[:min(len(text), maxReasonBytes)])
	}
	if !f.lockWhenRunning() {
		return
	}
	if check.Err() != nil { // a reload has replaced the check
		f.endpoint.Unlock()
		return
	}
	x, cut := f.exposes[service], 0
	before := x.unfit
	if x.unfit = unfit; before == "" && unfit != "" && x.cutUnhealthy {
		cut = f.cutLocked(f.unfitText(x), func(s *socket) bool { return s.route.exposed && s.route.target.Service == service })
	}
	f.endpoint.Unlock()

	if (before == "") == (unfit == "") && before != notChecked {
		return
	}
	f.tell(service)
	if unfit == "" {
		f.cfg.Log.Info("an exposed service is fit", zap.String("service", service))
	} else {
		f.cfg.Log.Warn("an exposed service is unfit", zap.String("service", service), zap.String("reason", unfit), zap.Int("connections_cut", cut))
	}
}

func (f *Forwarder) unfitText(x *exposure) string {
	return fmt.Sprintf("service %s on node %s is unfit: %s", x.route.target.Service, f.cfg.Node, x.unfit)
}
