package display

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/seamgate/seamgate/internal/admin"
)

// maxNamed bounds a list of names in a sentence; the rest are counted.
const maxNamed = 8

// progress counts the live nodes on each release and wire range.
func progress(s admin.Status) string {
	counts, alive := map[string]int{}, 0
	for _, m := range s.Members {
		if m.State == admin.Alive {
			counts[m.Release+" with wire "+wire(m.Wire)]++
			alive++
		}
	}
	var groups []string
	for _, group := range slices.Sorted(maps.Keys(counts)) {
		groups = append(groups, fmt.Sprintf("%d on %s", counts[group], group))
	}
	return fmt.Sprintf("%d of %d nodes alive: %s", alive, len(s.Members), strings.Join(groups, ", "))
}

// retirement says who still needs the oldest wire version on offer, or nothing
// if no other is on offer. A dead node counts, since it may come back as it was.
func retirement(s admin.Status) string {
	present := slices.DeleteFunc(slices.Clone(s.Members), func(m admin.Member) bool { return m.State == admin.Left })
	oldest, newest := min(s.Wire.Min, s.LocalWire.Min), max(s.Wire.Max, s.LocalWire.Max)
	for _, m := range present {
		oldest, newest = min(oldest, m.Wire.Min), max(newest, m.Wire.Max)
	}
	if oldest == newest {
		return ""
	}
	var users []string
	for _, m := range present {
		if m.Wire.Max == oldest && m.State == admin.Alive {
			users = append(users, "node "+m.Node)
		} else if m.Wire.Max == oldest {
			users = append(users, fmt.Sprintf("node %s (%s)", m.Node, m.State))
		}
	}
	for _, c := range s.Clients {
		if c.Wire == oldest {
			users = append(users, fmt.Sprintf("the client with pid %d", c.PID))
		}
	}
	if len(users) == 0 {
		return fmt.Sprintf("wire %d can be retired: no node needs it, nor does a client of this node", oldest)
	}
	if extra := len(users) - maxNamed; extra > 0 {
		users = append(users[:maxNamed], fmt.Sprintf("and %d more", extra))
	}
	return fmt.Sprintf("wire %d is still needed by %s", oldest, strings.Join(users, ", "))
}
