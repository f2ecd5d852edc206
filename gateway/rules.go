package gateway

import (
	"fmt"
	"slices"
	"time"

	"github.com/seamgate/seamgate/gateway/internal/health"
	"github.com/seamgate/seamgate/internal/ident"
)

const (
	defaultHealthInterval = time.Second
	minHealthInterval     = 10 * time.Millisecond
)

// Health says how to learn whether an exposed service is fit. Targets with several
// nodes pass over one that is not.
type Health struct {
	Service string
	// Check is "tcp", which connects to the backend, or an HTTP URL that answers
	// 2xx while the service is fit.
	Check string
}

func (c Config) checkRules(p *problems) {
	checked := map[string]bool{}
	for _, h := range c.Health {
		p.add("health", ident.CheckName("service", h.Service))
		if err := health.Validate(h.Check); err != nil {
			p.add("health", fmt.Errorf("service %q: %w", h.Service, err))
		}
		p.unless(!checked[h.Service], "health", "service %q has two checks: keep one", h.Service)
		checked[h.Service] = true
	}
	p.unless(c.HealthInterval == 0 || c.HealthInterval >= minHealthInterval, "health-interval", "%v is too short: use at least %v", c.HealthInterval, minHealthInterval)
	for _, service := range c.CutUnhealthy {
		p.add("cut-unhealthy", ident.CheckName("service", service))
	}
	for _, service := range c.ProxyProtocol {
		p.add("proxy-protocol", ident.CheckName("service", service))
	}
}

// Warnings names the rules for exposed services that are valid and have no effect.
func (c Config) Warnings() (warnings []string) {
	exposed := exposedNames(c.Expose)
	isExposed := func(flag, service string) bool {
		found := slices.Contains(exposed, service)
		if !found {
			warnings = append(warnings, fmt.Sprintf("--%s names service %s, which is not exposed here, so it has no effect: mend the name, or add --expose %[2]s=ADDR", flag, service))
		}
		return found
	}
	for _, h := range c.Health {
		isExposed("health", h.Service)
	}
	for _, service := range c.CutUnhealthy {
		if isExposed("cut-unhealthy", service) && !slices.ContainsFunc(c.Health, func(h Health) bool { return h.Service == service }) {
			warnings = append(warnings, fmt.Sprintf("--cut-unhealthy names service %s, which has no check and never turns unfit: add --health %[1]s=CHECK", service))
		}
	}
	for _, service := range c.ProxyProtocol {
		isExposed("proxy-protocol", service)
	}
	return warnings
}
