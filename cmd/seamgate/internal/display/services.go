package display

import (
	"cmp"
	"fmt"
	"io"

	"github.com/seamgate/seamgate/internal/admin"
)

var unlistedAdvice = map[string]string{
	admin.TooOld:  "too old to list its services: upgrade it, or name it in targets",
	admin.Awaited: "has not told its services yet",
	admin.NoRoom:  "its services do not fit in this gateway's catalogue: raise --memory",
}

// Services writes every node's services, and then the nodes that do not list theirs.
func Services(w io.Writer, all admin.Services) {
	offered := NewTable("NODE", "NODE IS", "SERVICE", "HEALTH", "INSTANCE")
	unlisted := NewTable("NOT LISTED", "RELEASE", "WHY")
	count := 0
	for _, n := range all.Nodes {
		state := "up"
		if n.Down {
			state = "down"
		} else if n.Draining {
			state = "draining"
		}
		for _, s := range n.Services {
			offered.Add(n.Node, state, s.Service, s.Health, s.Instance[:min(len(s.Instance), shortIDDigits)])
		}
		count += len(n.Services)
		if n.Unlisted != "" {
			unlisted.Add(n.Node, n.Release, cmp.Or(unlistedAdvice[n.Unlisted], n.Unlisted))
		} else if len(n.Services) == 0 {
			offered.Add(n.Node, state, "", "", "")
		}
	}
	fmt.Fprintf(w, "nodes: %d, services: %d\n", len(all.Nodes), count)
	offered.Write(w, "")
	unlisted.Write(w, "")
}
