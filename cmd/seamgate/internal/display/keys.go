package display

import (
	"slices"
	"strings"

	"github.com/seamgate/seamgate/internal/admin"
)

// keys shows how far a rotation has come. It has no rows without a cluster key.
func keys(s admin.Status) *Table {
	t := NewTable("KEYS OF", "IN USE", "ALSO HELD", "LINK ON")
	for _, m := range s.Members {
		if len(m.Keys) == 0 || m.State != admin.Alive {
			continue
		}
		linkKey := ""
		if i := slices.IndexFunc(s.Links, func(l admin.Link) bool { return l.Node == m.Node }); i >= 0 {
			linkKey = s.Links[i].Key
		}
		t.Add(m.Node, m.Keys[0], strings.Join(m.Keys[1:], " "), linkKey)
	}
	return t
}
