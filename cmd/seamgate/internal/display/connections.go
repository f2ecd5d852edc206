package display

import (
	"fmt"
	"io"
	"time"

	"github.com/seamgate/seamgate/internal/admin"
)

// Connections writes a row for each connection.
func Connections(w io.Writer, all []admin.Connection) {
	fmt.Fprintf(w, "connections: %d\n", len(all))
	t := NewTable("ID", "KIND", "ADDRESS", "CLIENT", "FROM", "TARGET", "NODE", "STATE", "AGE", "SENT", "RECEIVED")
	for _, c := range all {
		kind := c.Kind
		if c.Removed {
			kind = "removed " + kind
		}
		age := time.Duration(c.AgeSeconds) * time.Second
		t.Add(c.ID, kind, c.Address, c.Client, c.Origin, c.Target, c.Node, c.State, age.String(), size(int(c.SentBytes)), size(int(c.ReceivedBytes)))
	}
	t.Write(w, "")
}
