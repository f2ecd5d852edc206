package negotiate

import (
	"reflect"
	"testing"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/keyring"
)

func TestEveryPairOfRangesUsesItsHighestSharedVersionOrIsRefused(t *testing.T) {
	for _, wireA := range []string{"1", "1-2", "v2"} {
		for _, wireB := range []string{"1", "1 - 2", "2"} {
			a, b := gateway(t, "a"), gateway(t, "b")
			a.Self.Wire, _ = ParseRange(wireA)
			b.Self.Wire, _ = ParseRange(wireB)
			dialled, accepted := shake(t, a, b)
			if !a.Self.Wire.Overlaps(b.Self.Wire) {
				r, _ := bothRefused(t, dialled, accepted, CauseWire, "node a", "node b", "--wire 1-2")
				if foretold := Check(a.Self, b.Self, a.Policy, b.Policy); !reflect.DeepEqual(foretold, &r) {
					t.Errorf("Check gave %#v, the link %#v", foretold, r)
				}
				continue
			}
			succeeded(t, dialled, accepted)
			if want := min(a.Self.Wire.Max, b.Self.Wire.Max); dialled.Version != want || accepted.Version != want {
				t.Errorf("%s and %s chose %d and %d", wireA, wireB, dialled.Version, accepted.Version)
			}
		}
	}
}

func TestClientsAreOfferedTheLocalRange(t *testing.T) {
	b, client := gateway(t, "b"), library(RoleClient)
	b.Self.Wire, b.LocalWire = Range{1, 1}, Range{2, 2}
	if dialled, _ := shake(t, client, b); dialled.Version != 2 {
		t.Errorf("a client got %+v", dialled)
	}
	if dialled, _ := shake(t, gateway(t, "a"), b); dialled.Version != 1 {
		t.Errorf("a gateway got %+v", dialled)
	}
	client.Self.Wire = Range{1, 1}
	dialled, accepted := shake(t, client, b)
	bothRefused(t, dialled, accepted, CauseWire, "a service speaks wire 1", "run b with --local-wire 1-2")
}

func TestProbeNeedsNoSharedVersion(t *testing.T) {
	probe, b := gateway(t, "a"), gateway(t, "b")
	probe.Self.Role, probe.Self.Wire, b.Self.Wire = RoleProbe, Range{1, 1}, Range{2, 2}
	dialled, accepted := shake(t, probe, b)
	succeeded(t, dialled, accepted)
}

func TestDowngradeSucceedsOnlyWithoutAKey(t *testing.T) {
	downgrade := func(keys ...string) (dialled, accepted outcome) {
		near, far := newLinks(fabric.RC)
		for _, link := range []*testLink{near, far} {
			link.alter = func(n int, msg []byte) []byte {
				if n == 0 { // turns the offer 1, 2 into 1, 1 and leaves the proof in place
					msg[len(magic)+lengthBytes+1+len(".store.a")+16+len(".0.3.1")+4] = 1
					if len(keys) == 0 {
						mendChecksum(msg) // which, unlike a proof, anyone can
					}
				}
				return msg
			}
		}
		return shakeOn(t, near, far, gateway(t, "a", keys...), gateway(t, "b", keys...))
	}
	if dialled, accepted := downgrade(); dialled.Version != 1 || accepted.Version != 1 {
		t.Fatalf("the offers were not altered: %+v, %+v", dialled, accepted)
	}
	dialled, accepted := downgrade(keyring.Generate())
	strangerRefused(t, dialled.err, "altered")
	strangerRefused(t, accepted.err, "altered")
}

func TestEndsThatChoseDifferentVersionsNeverStartACodec(t *testing.T) {
	near, far := newLinks(fabric.TCP)
	rewrite(t, near, nil, func(p *preamble) { p.versions = []compat.Version{1} })
	dialled, accepted := shakeOn(t, near, far, gateway(t, "a"), gateway(t, "b"))
	bothRefused(t, dialled, accepted, CauseWire, "node b chose wire 1, node a chose wire 2")
}
