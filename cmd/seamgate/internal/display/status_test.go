package display

import (
	"reflect"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/internal/admin"
)

// fill puts text in every string of v, with one row in every list.
func fill(v reflect.Value, text string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(text)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), text)
	case reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), text)
		}
	}
}

func TestTextFromAPeerNeverReachesTheTerminalAsControlCodes(t *testing.T) {
	var s admin.Status
	fill(reflect.ValueOf(&s).Elem(), "\x1b[2J\u009b\x9b\u202e\r\t\nforged é")
	var out strings.Builder
	Status(&out, s)
	for _, code := range []string{"\x1b", "\x9b", "\u202e", "\r", "\t", "\nforged"} {
		if strings.Contains(out.String(), code) {
			t.Errorf("the output holds %q", code)
		}
	}
	if want := `\x1b[2J\u009b\x9b\u202e\r\t\nforged é`; !strings.Contains(out.String(), want) {
		t.Errorf("the output lacks %s:\n%s", want, &out)
	}
}

func TestStatusSaysWhoStillNeedsTheOldestWire(t *testing.T) {
	old, both, next := admin.WireRange{Min: 4, Max: 4}, admin.WireRange{Min: 4, Max: 5}, admin.WireRange{Min: 5, Max: 5}
	for _, c := range []struct {
		own, peer  admin.WireRange
		state      string
		clientWire int
		want       string
	}{
		{both, old, admin.Alive, 5, "wire 4 is still needed by node b"},
		{both, old, admin.Dead, 4, "wire 4 is still needed by node b (dead), the client with pid 7"},
		{both, old, admin.Left, 5, "wire 4 can be retired: no node needs it, nor does a client of this node"},
		{old, both, admin.Alive, 4, "wire 4 is still needed by node a, the client with pid 7"},
		{old, old, admin.Alive, 4, ""},
		{next, next, admin.Alive, 5, ""},
	} {
		s := admin.Status{
			Wire: c.own, LocalWire: c.own,
			Members: []admin.Member{{Node: "a", State: admin.Alive, Wire: c.own}, {Node: "b", State: c.state, Wire: c.peer}},
			Clients: []admin.Client{{PID: 7, Wire: c.clientWire}},
		}
		if got := retirement(s); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestProgressCountsLiveNodesByReleaseAndWire(t *testing.T) {
	upgraded := admin.Member{State: admin.Alive, Release: "0.2.0", Wire: admin.WireRange{Min: 1, Max: 2}}
	waiting := admin.Member{State: admin.Alive, Release: "0.1.0", Wire: admin.WireRange{Min: 1, Max: 1}}
	got := progress(admin.Status{Members: []admin.Member{upgraded, waiting, upgraded, {State: admin.Dead}}})
	if want := "3 of 4 nodes alive: 1 on 0.1.0 with wire 1, 2 on 0.2.0 with wire 1-2"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
