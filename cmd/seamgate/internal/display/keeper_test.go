package display

import (
	"strings"
	"testing"

	"github.com/seamgate/seamgate/internal/admin"
)

func TestStatusSaysWhetherConnectionsAreProtected(t *testing.T) {
	for _, c := range []struct {
		status admin.Status
		want   string
	}{
		{admin.Status{}, ""},
		{admin.Status{Forwards: []admin.Forward{{}}}, "none is attached"},
		{admin.Status{Exposes: []admin.Expose{{}}}, "none is attached"},
		{admin.Status{Keeper: admin.Keeper{Attached: true, Sockets: 12}}, "it holds 12"},
		{admin.Status{Keeper: admin.Keeper{Problem: "it is full"}}, "does not protect every connection: it is full"},
	} {
		var out strings.Builder
		Status(&out, c.status)
		if _, line, shown := strings.Cut(out.String(), "\nkeeper "); shown != (c.want != "") || !strings.Contains(line, c.want) {
			t.Errorf("want %q in:\n%s", c.want, &out)
		}
	}
}
