package doctor

import "strings"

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
