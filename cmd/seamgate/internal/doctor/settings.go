package doctor

import (
	"slices"
	"strings"

	"github.com/seamgate/seamgate/gateway"
)

// checkRules is for the settings of a gateway that is yet to start.
func (e *exam) checkRules() {
	for _, warning := range e.cfg.Warnings() {
		e.addMessage("settings", Warning, warning)
	}
	for _, rule := range e.cfg.Allow {
		if !slices.ContainsFunc(e.cfg.Expose, func(x gateway.Expose) bool { return x.Service == rule.Service }) {
			e.add("settings", Note, "--allow names the service "+rule.Service+", which is not exposed here",
				"that is right for a service of the library; otherwise correct the name")
		}
	}
}

// checkSettings reports on those of the running gateway.
func (e *exam) checkSettings() {
	s := e.running
	for _, rule := range s.Allow {
		e.ok("allow", "%s is open to this node and to [%s]", rule.Service, strings.Join(rule.Nodes, ", "))
	}
	for _, warning := range s.Warnings {
		e.addMessage("settings", Warning, warning)
	}
	if len(s.NeedsTakeover) > 0 {
		e.add("settings", Warning, "a change waits for a takeover: "+strings.Join(s.NeedsTakeover, ", "), "run `seamgate upgrade`")
	}
	if len(s.NeedsRestart) > 0 {
		e.add("settings", Warning, "a change waits for a restart: "+strings.Join(s.NeedsRestart, ", "),
			"stop and start the gateway, or undo the change and run `seamgate reload`")
	}
}
