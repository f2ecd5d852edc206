package negotiate

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/keyring"
	"github.com/seamgate/seamgate/internal/tagged"
)

// useTestTable replaces the table for the length of a test.
func useTestTable(t *testing.T) (first, second Capability) {
	released := capabilityTable
	t.Cleanup(func() { capabilityTable = released })
	capabilityTable = nil
	return define(0, "first", nil), define(9, "second", nil)
}

func wantCapabilities(t *testing.T, want Capabilities, outcomes ...outcome) {
	t.Helper()
	succeeded(t, outcomes...)
	for _, o := range outcomes {
		if o.Capabilities != want {
			t.Errorf("the link to the %v has %v, want %v", o.Peer.Role, o.Capabilities, want)
		}
	}
}

func TestEveryKindOfLinkHasWhatBothEndsAnnounce(t *testing.T) {
	first, second := useTestTable(t)
	key := keyring.Generate()
	probe := gateway(t, "a", key)
	probe.Self.Role = RoleProbe
	for _, ends := range [][2]Config{
		{gateway(t, "a", key), gateway(t, "b", key)},
		{probe, gateway(t, "b", key)},
		{library(RoleClient), gateway(t, "b", key)},
		{library(RoleDirect), library(RoleDirect)},
	} {
		for _, adapter := range adapters {
			for withheld, want := range map[Capabilities]Capabilities{
				{}:                   CapabilitySet(first, second),
				CapabilitySet(first): CapabilitySet(second),
				AllCapabilities():    {},
			} {
				for side := range ends {
					ends := ends
					ends[0].Self.Wire = Range{adapter.Version(), adapter.Version()}
					ends[side].Withhold = withheld
					a, b := newLinks(fabric.Shm)
					dialled, accepted := shakeOn(t, a, b, ends[0], ends[1])
					wantCapabilities(t, want, dialled, accepted)
				}
			}
		}
	}
}

func TestCapabilitiesFromTheFutureAreIgnored(t *testing.T) {
	useTestTable(t)
	a, b := newTLSLinks()
	rewrite(t, a, tagged.Bytes(nil, tagCapabilities, bytes.Repeat([]byte{0xff}, 40)), func(*preamble) {})
	dialled, accepted := shakeOn(t, a, b, gateway(t, "a"), gateway(t, "b"))
	wantCapabilities(t, AllCapabilities(), dialled, accepted)
}

func TestStrippedCapabilitiesFailTheKeyProof(t *testing.T) {
	useTestTable(t)
	key := keyring.Generate()
	a, b := newLinks(fabric.RC)
	rewrite(t, a, nil, func(p *preamble) { p.capabilities = Capabilities{} })
	dialled, accepted := shakeOn(t, a, b, wary(t, gateway(t, "a", key)), wary(t, gateway(t, "b", key)))
	strangerRefused(t, dialled.err, "altered")
	strangerRefused(t, accepted.err, "altered")
}

func TestACapabilityOfTheCodecIsNotTakenFromThePreamble(t *testing.T) {
	first, second := useTestTable(t)
	inUse := define(1, "in-use", func(compat.Codec) bool { return true })
	define(2, "unused", func(compat.Codec) bool { return false })
	if got := announcedCapabilities(Capabilities{}); got != CapabilitySet(first, second) {
		t.Errorf("announced %v", got)
	}
	a, b := newTLSLinks()
	rewrite(t, a, nil, func(p *preamble) { p.capabilities = AllCapabilities() })
	dialled, accepted := shakeOn(t, a, b, gateway(t, "a"), gateway(t, "b"))
	wantCapabilities(t, CapabilitySet(first, second, inUse), dialled, accepted)
}

func TestTheCapabilityFieldIsFrozenAndAbsentFromTheFirstRelease(t *testing.T) {
	useTestTable(t)
	p, err := parsePreamble(unhex(t, goldenPreamble))
	if err != nil || p.capabilities != (Capabilities{}) {
		t.Fatalf("parsed as %+v, %v", p, err)
	}
	p.capabilities = AllCapabilities()
	golden := unhex(t, strings.Replace(goldenPreamble, "006e", "0072", 1)+"0602 0102")
	if got, err := p.encode(nil); !bytes.Equal(got, golden) {
		t.Errorf("encoded as %x, %v", got, err)
	}
	if got, err := parsePreamble(golden); err != nil || got.capabilities != p.capabilities {
		t.Errorf("parsed as %+v, %v", got, err)
	}
}

func TestCapabilitiesPrintTheirNames(t *testing.T) {
	_, second := useTestTable(t)
	got := second.String() + "; " + AllCapabilities().String() + "; " + Capabilities{}.String()
	if want := "second; first, second; none"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestABitCannotBeDefinedTwice(t *testing.T) {
	useTestTable(t)
	defer func() {
		if recover() == nil {
			t.Error("two capabilities share bit 9")
		}
	}()
	define(9, "third", nil)
}

func TestEveryCapabilityIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../docs/wire.md")
	_, section, found := strings.Cut(string(page), "### Capabilities")
	if !found {
		t.Fatalf("docs/wire.md has no section on capabilities: %v", err)
	}
	for _, name := range AllCapabilities().Names() {
		if !strings.Contains(section, "`"+name+"`") {
			t.Errorf("docs/wire.md does not list %s", name)
		}
	}
}
