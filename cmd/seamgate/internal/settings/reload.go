package settings

import (
	"slices"

	"github.com/seamgate/seamgate/internal/admin"
)

// identityNames are the settings that a takeover cannot change either.
var identityNames = []string{"dir", "name", "cluster"}

// Reloaded returns what is in force once a gateway that runs with s has been
// given loaded, and adds to report what changed and what needs a new process.
func (s Settings) Reloaded(loaded Settings, report *admin.Reload) Settings {
	next := s
	next.Join, next.PeerReleases, next.Allow, next.LogLevel = loaded.Join, loaded.PeerReleases, loaded.Allow, loaded.LogLevel
	next.Forward, next.Expose, next.CutUnhealthy, next.ProxyProtocol = loaded.Forward, loaded.Expose, loaded.CutUnhealthy, loaded.ProxyProtocol
	next.Health, next.HealthInterval = loaded.Health, loaded.HealthInterval
	if s.KeyFile != "" && loaded.KeyFile != "" {
		next.KeyFile = loaded.KeyFile
	}
	report.Applied = differences(&s, &next)
	for _, name := range differences(&next, &loaded) {
		if slices.Contains(identityNames, name) {
			report.NeedsRestart = append(report.NeedsRestart, name)
		} else {
			report.NeedsTakeover = append(report.NeedsTakeover, name)
		}
	}
	return next
}

func differences(a, b *Settings) []string {
	var names []string
	others := b.table()
	for i, row := range a.table() {
		if row.value.exact() != others[i].value.exact() {
			names = append(names, row.name)
		}
	}
	return names
}
