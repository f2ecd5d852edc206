package negotiate

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/keyring"
	"github.com/seamgate/seamgate/internal/tagged"
)

func TestGatewaysLearnEachOtherAndTheHighestVersion(t *testing.T) {
	a, b := gateway(t, "a"), gateway(t, "b")
	dialled, accepted := shake(t, a, b)
	succeeded(t, dialled, accepted)
	if dialled.Peer != b.Self || accepted.Peer != a.Self || dialled.Version != Supported().Max || accepted.Version != Supported().Max {
		t.Fatalf("got %+v and %+v", dialled, accepted)
	}
}

type frameCount int

func (n *frameCount) Frame(*compat.Frame) { *n++ }

func TestAFullWindowFitsBehindTheVerdictAndIsLeftForTheCodec(t *testing.T) {
	a, b := newLinks(fabric.TCP)
	dialled, accepted := shakeOn(t, a, b, gateway(t, "a"), gateway(t, "b"))
	succeeded(t, dialled, accepted)
	var sent, arrived frameCount
	for range 50 {
		if accepted.Codec.Write(b, &compat.Frame{Kind: compat.Ping}) {
			sent++
		}
		accepted.Codec.Flush(b)
	}
	for _, msg := range b.unflushed {
		if err := dialled.Codec.Decode(msg, &arrived); err != nil {
			t.Fatal(err)
		}
	}
	if sent == 0 || arrived != sent || len(b.unflushed) > fabric.MinReceives-2 {
		t.Fatalf("%d of %d frames arrived in %d messages", arrived, sent, len(b.unflushed))
	}
	own := adapters[len(adapters)-1].Hello(compat.Limits{Receives: fabric.MinReceives - 2, MaxMessageBytes: fabric.MinMessageBytes, Checksum: true})
	if v, _ := parseVerdict(a.sent[1]); string(v.hello) != string(own) {
		t.Fatalf("the hello %x leaves no slack for the handshake", v.hello)
	}
}

// rewrite makes a link send another preamble in place of its own.
func rewrite(t *testing.T, link *testLink, last []byte, change func(*preamble)) {
	link.alter = func(n int, msg []byte) []byte {
		if n > 0 {
			return msg
		}
		p, err := parsePreamble(msg)
		if err == nil {
			change(p)
			msg, err = p.encode(last)
		}
		if err != nil {
			t.Error(err)
		}
		return msg
	}
}

func TestPeerFromTheFutureGetsTheHighestSharedVersion(t *testing.T) {
	unknown := tagged.String(nil, 4711, "a field of a later release")
	for side := range 2 {
		a, b := newTLSLinks()
		future := []*testLink{a, b}[side]
		rewrite(t, future, unknown, func(p *preamble) { p.versions = []compat.Version{9, 1, 2, 3, 4, 5, 6, 7, 8} })
		alterPreamble := future.alter
		future.alter = func(n int, msg []byte) []byte {
			if n == 1 {
				return append(msg, unknown...)
			}
			return alterPreamble(n, msg)
		}
		dialled, accepted := shakeOn(t, a, b, gateway(t, "a"), gateway(t, "b"))
		succeeded(t, dialled, accepted)
		if o := []outcome{accepted, dialled}[side]; o.Version != Supported().Max || o.Peer.Wire != (Range{1, 9}) {
			t.Errorf("got %+v", o)
		}
	}
}

func TestPeerWithOnlyFutureVersionsIsToldBothRanges(t *testing.T) {
	a, b := newLinks(fabric.TCP)
	rewrite(t, a, nil, func(p *preamble) { p.versions = []compat.Version{8, 9} })
	dialled, accepted := shakeOn(t, a, b, gateway(t, "a"), gateway(t, "b"))
	bothRefused(t, dialled, accepted, CauseWire, "node a speaks wire 8-9", "node b speaks wire "+Supported().String(), "upgrade b")
}

func TestRefusalReachesBothEndsAsCheckForetells(t *testing.T) {
	fence, _ := ParsePolicy(">= 0.2, != 0.3.1")
	key := keyring.Generate()
	for _, test := range []struct {
		cause  Cause
		change func(*Config)
		word   string
	}{
		{CauseCluster, func(c *Config) { c.Self.Cluster = "other" }, "--cluster"},
		{CauseRelease, func(c *Config) { c.Policy = fence }, "--peer-releases"},
	} {
		for side := range 2 {
			configs := []Config{gateway(t, "a", key), gateway(t, "b", key)}
			test.change(&configs[side])
			a, b := configs[0], configs[1]
			dialled, accepted := shake(t, a, b)
			atA, atB := bothRefused(t, dialled, accepted, test.cause, "node a", "node b", test.word)
			if !reflect.DeepEqual(Check(a.Self, b.Self, a.Policy, b.Policy), &atA) || !reflect.DeepEqual(Check(b.Self, a.Self, b.Policy, a.Policy), &atB) {
				t.Errorf("Check does not give %#v and %#v", atA, atB)
			}
		}
	}
}

func TestAdmitRefusesFromEitherEndWithItsCauseAndText(t *testing.T) {
	key := keyring.Generate()
	for cause, err := range map[Cause]error{
		CauseOther:     errors.New("draining\x1b[2J" + strings.Repeat("é", MaxMessageBytes)),
		CauseLimit:     fmt.Errorf("draining: %w", &Refusal{Cause: CauseLimit, Text: "too many links"}),
		CauseNameTaken: NameTaken(gateway(t, "a").Self, gateway(t, "a").Self),
	} {
		for side := range 2 {
			configs := []Config{gateway(t, "a", key), gateway(t, "b", key)}
			configs[side].Admit = func(context.Context, Identity) error { return err }
			dialled, accepted := shake(t, configs[0], configs[1])
			atA, atB := bothRefused(t, dialled, accepted, cause, "node a", "node b", err.Error()[:8])
			if atA.ByPeer != (side == 1) || atB.ByPeer != (side == 0) || !atA.Authentic || !atB.Authentic || strings.Contains(atA.Text, "\x1b") {
				t.Errorf("got %#v and %#v", atA, atB)
			}
		}
	}
}

func TestLibrariesSkipClusterKeyAndReleaseButOnlyOverShm(t *testing.T) {
	b := gateway(t, "b", keyring.Generate())
	b.Policy, _ = ParsePolicy("> 9")
	for role, acceptor := range map[Role]Config{RoleClient: b, RoleDirect: library(RoleDirect)} {
		dialled, accepted := shake(t, library(role), acceptor)
		succeeded(t, dialled, accepted)
		if accepted.Peer.Role != role || dialled.Codec == nil {
			t.Errorf("got %+v and %+v", dialled, accepted)
		}
		for _, transport := range []fabric.Transport{fabric.TCP, fabric.RC} {
			near, far := newLinks(transport)
			dialled, accepted = shakeOn(t, near, far, library(role), acceptor)
			if _, r := bothRefused(t, dialled, accepted, CauseRole, "only over shm"); r.Authentic && acceptor.Keys != nil {
				t.Error("a stranger became authentic by calling itself a client")
			}
		}
	}
}

func TestRolesThatDoNotFitAreRefused(t *testing.T) {
	a := gateway(t, "a", keyring.Generate())
	for _, pair := range [][2]Config{{a, library(RoleClient)}, {a, library(RoleDirect)}, {library(RoleDirect), a}, {a, a}} {
		dialled, accepted := shake(t, pair[0], pair[1])
		bothRefused(t, dialled, accepted, CauseRole, "node a")
	}
}

func TestProbeIsCheckedForClusterAndKeyOnly(t *testing.T) {
	key := keyring.Generate()
	probe, b := gateway(t, "a", key), gateway(t, "b", key)
	probe.Self.Role = RoleProbe
	probe.Policy, _ = ParsePolicy("> 9")
	b.Policy = probe.Policy
	dialled, accepted := shake(t, probe, b)
	succeeded(t, dialled, accepted)
	if dialled.Peer != b.Self || accepted.Peer.Role != RoleProbe || dialled.Codec != nil || accepted.Codec != nil {
		t.Fatalf("got %+v and %+v", dialled, accepted)
	}
	dialled, accepted = shake(t, probe, gateway(t, "b"))
	bothRefused(t, dialled, accepted, CauseKey)
	b.Self.Cluster = "other"
	dialled, accepted = shake(t, probe, b)
	bothRefused(t, dialled, accepted, CauseCluster)
}

func TestEndOfContextClosesTheLinkAndRefusesNobody(t *testing.T) {
	a, b := newLinks(fabric.TCP)
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-b.in; cancel() }()
	if _, err := Dial(ctx, a, gateway(t, "a")); !errors.Is(err, context.Canceled) || a.WaitWritable() == nil {
		t.Fatalf("got %v", err)
	}
}

func TestWhatIsNoHandshakeGetsNoAnswer(t *testing.T) {
	badName, _ := (&preamble{Identity: Identity{Role: RoleGateway, Cluster: "store", Node: "a\x1b"}}).encode(nil)
	for want, msg := range map[string][]byte{
		"does not speak Seamgate": []byte("GET / HTTP/1.1\r\n\r\n"),
		"limit of 8192":           make([]byte, MaxMessageBytes+1),
		`node name "a\x1b"`:       badName,
	} {
		_, b := newLinks(fabric.TCP)
		b.in <- msg
		_, err := Accept(t.Context(), b, gateway(t, "b"))
		if err == nil || !strings.Contains(err.Error(), want) || len(b.sent) > 0 || b.WaitWritable() == nil {
			t.Errorf("got %v, want %q and a closed link", err, want)
		}
	}
}
