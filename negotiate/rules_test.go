package negotiate

import (
	"strings"
	"testing"

	"github.com/seamgate/seamgate/compat"
)

func TestTableRisesWithNoGap(t *testing.T) {
	for i, adapter := range adapters {
		if adapter.Version() != Supported().Min+compat.Version(i) {
			t.Errorf("row %d holds wire %d", i, adapter.Version())
		}
	}
}

func TestRangesAreReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]Range{"1": {1, 1}, " V1 ": {1, 1}, "v1 - v1": {1, 1}, Supported().String(): Supported()} {
		if got, err := ParseRange(text); got != want {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"": "not a wire version", "1-": "not a wire version", "1,2": "not a wire version", "65537": "not a wire version",
		"0": "this build speaks", "1-9": "this build speaks", "2-1": "backwards",
	} {
		if _, err := ParseRange(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestPolicyJudgesAReleaseByItsNumbers(t *testing.T) {
	policy, err := ParsePolicy(" >= 0.2,  != 0.3.1 ")
	if err != nil || policy.String() != ">= 0.2, != 0.3.1" {
		t.Fatal(policy, err)
	}
	for release, want := range map[string]bool{
		"0.2.0": true, "v1.0.0": true, "0.4.0-rc1": true, "v0.2.0-4-gabcdef-dirty": true, "v0.2.1-0.20260101000000-abcdef012345+dirty": true,
		"0.1.9": false, "0.3.1": false, "0.3.1-rc1": false, "(devel)": false, "": false, "1234abc": false, "1234567": false, "1234567-dirty": false,
	} {
		if policy.Admits(release) != want || !(Policy{}).Admits(release) {
			t.Errorf("%q: admitted is not %v", release, want)
		}
	}
	for _, text := range []string{"^1.2", "1.x", "*", "> 1 || < 2", "> 1 < 2", ">= 1,", "!= 0.3.1-rc1", "1234abc"} {
		if _, err := ParsePolicy(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestWireRefusalSaysWhichSideHasToChange(t *testing.T) {
	node := func(name string, v compat.Version) Identity { return Identity{Node: name, Wire: Range{v, v}} }
	client := func(v compat.Version) Identity {
		return Identity{Role: RoleClient, Release: "0.1.0", Wire: Range{v, v}}
	}
	for want, pair := range map[string][2]Identity{
		"node b speaks wire 1, node a speaks wire 2: upgrade b and run it with --wire 1-2, or run a with --wire 1-2":                                                  {node("a", 2), node("b", 1)},
		"a service on library 0.1.0 speaks wire 1, node a speaks wire 2: let the service offer wire 2, on a newer library if need be, or run a with --local-wire 1-2": {node("a", 2), client(1)},
		"upgrade a and run it with --local-wire 1-2, or let the service offer wire 1":                                                                                 {node("a", 1), client(2)},
	} {
		refused(t, Check(pair[0], pair[1], Policy{}, Policy{}), CauseWire, want)
		refused(t, Check(pair[1], pair[0], Policy{}, Policy{}), CauseWire, want)
	}
	if err := Check(node("a", 2), Identity{Node: "b", Wire: Range{1, 9}}, Policy{}, Policy{}); err != nil {
		t.Error(err)
	}
}
