package display

import (
	"fmt"

	"github.com/seamgate/seamgate/internal/admin"
)

// keeper is empty for a node that has none, and nothing for one to protect.
func keeper(s admin.Status) string {
	switch k := s.Keeper; {
	case k.Attached:
		return fmt.Sprintf("attached, so forwarded and exposed connections outlive this gateway; it holds %d", k.Sockets)
	case k.Problem != "":
		return "does not protect every connection: " + k.Problem
	case len(s.Forwards)+len(s.Exposes) > 0:
		return "none is attached, so a restart or a crash resets forwarded and exposed connections; see `seamgate keep`"
	}
	return ""
}
