package listing

import (
	"strings"
	"testing"

	"github.com/seamgate/seamgate/internal/ident"
)

func TestNodesThatCannotTakeWorkAreAskedLast(t *testing.T) {
	l := Listing{{Node: "a", State: Draining}, {Node: "b"}, {Node: "c"}, {Node: "d", State: Down}}
	for _, test := range []struct {
		nodes string
		turn  uint64
		want  string
	}{
		{"c,b", 1, "c,b"}, {"d,a,unlisted,b", 0, "unlisted,b,d,a"}, {"*", 0, "b,c,a,d"}, {"*", 1, "c,b,d,a"}, {"*", 2, "b,c,a,d"},
	} {
		if got := strings.Join(l.Order(ident.Target{Service: "s", Node: test.nodes}, test.turn), ","); got != test.want {
			t.Errorf("@%s at turn %d asks %s, want %s", test.nodes, test.turn, got, test.want)
		}
	}
	if got := Listing(nil).Order(ident.Target{Service: "s", Node: "*"}, 7); len(got) != 0 {
		t.Errorf("an empty listing gives %q", got)
	}
}
