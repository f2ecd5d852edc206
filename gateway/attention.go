package gateway

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/gateway/internal/router"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/sleep"
)

// attachGraceTime is what services have to attach after a start, before the log
// calls a rule for one of them a likely mistake.
const attachGraceTime = 5 * time.Second

var _ admin.Prober = (*Gateway)(nil)

// ProbeBackends connects to the backend of each exposed service, and closes again.
func (g *Gateway) ProbeBackends(ctx context.Context) []admin.Probe {
	problems := g.forwarder.Probe(ctx)
	var probes []admin.Probe
	for _, x := range g.ownStatus().Exposes {
		if problem, tried := problems[x.Service]; tried && !x.Removed {
			probe := admin.Probe{Service: x.Service, Backend: x.Backend}
			if problem != nil {
				probe.Problem = problem.Error()
			}
			probes = append(probes, probe)
		}
	}
	return probes
}

// SetPending has status show the changes that a reload could not apply.
func (g *Gateway) SetPending(report admin.Reload) { g.pending.Store(&report) }

// describeSettings adds to s what an operator has set, and what of it needs attention.
func (g *Gateway) describeSettings(s *admin.Status) {
	access := g.router.Access()
	for _, service := range slices.Sorted(maps.Keys(access)) {
		s.Allow = append(s.Allow, admin.Allow{Service: service, Nodes: slices.Clone(access[service])})
	}
	s.Warnings = append(s.Warnings, g.warnings()...)
	if report := g.pending.Load(); report != nil {
		s.NeedsTakeover, s.NeedsRestart = slices.Clone(report.NeedsTakeover), slices.Clone(report.NeedsRestart)
	}
}

// warnings names the rules in force that have no effect now.
func (g *Gateway) warnings() []string {
	return slices.Concat(*g.ruleWarnings.Load(), accessWarnings(g.router.Access(), g.registry.Services()))
}

// accessWarnings names the rules for a service that is not there. A mistyped name
// leaves the service that was meant open to every node.
func accessWarnings(access router.Access, services []string) (warnings []string) {
	for _, service := range slices.Sorted(maps.Keys(access)) {
		if !slices.Contains(services, service) {
			warnings = append(warnings, fmt.Sprintf(
				"--allow names the service %s, which is neither exposed nor attached here: start it, or correct the name, since a service with no rule is open to every node", service))
		}
	}
	return warnings
}

func (g *Gateway) logAccessWarnings() {
	if sleep.For(g.life, attachGraceTime) {
		for _, warning := range accessWarnings(g.router.Access(), g.registry.Services()) {
			g.log.Warn("a rule limits nothing", zap.String("problem", warning))
		}
	}
}
