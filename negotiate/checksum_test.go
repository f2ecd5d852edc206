package negotiate

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/keyring"
)

// newTLSLinks returns links on which a handshake has no checksum, so that a test can alter it.
func newTLSLinks() (a, b *testLink) {
	a, b = newLinks(fabric.TCP)
	a.info.Encrypted, b.info.Encrypted = true, true
	return a, b
}

func TestOnlyLinksThatNothingElseProtectsHaveTheChecksum(t *testing.T) {
	key := keyring.Generate()
	for name, test := range map[string]struct {
		transport fabric.Transport
		encrypted bool
		keys      []string
		withheld  Capabilities
		wire      Range
		want      bool
	}{
		"tcp":           {transport: fabric.TCP, want: true},
		"rc":            {transport: fabric.RC, want: true},
		"rc with a key": {transport: fabric.RC, keys: []string{key}, want: true},
		"tls":           {transport: fabric.TCP, encrypted: true, keys: []string{key}},
		"shm":           {transport: fabric.Shm},
		"an older peer": {transport: fabric.TCP, withheld: CapabilitySet(Checksum)},
		"wire 1":        {transport: fabric.TCP, wire: Range{1, 1}},
	} {
		for side := range 2 {
			a, b := newLinks(test.transport)
			a.info.Encrypted, b.info.Encrypted = test.encrypted, test.encrypted
			ends := [2]Config{gateway(t, "a", test.keys...), gateway(t, "b", test.keys...)}
			ends[side].Withhold, ends[side].Self.Wire = test.withheld, test.wire
			dialled, accepted := shakeOn(t, a, b, ends[0], ends[1])
			succeeded(t, dialled, accepted)
			if dialled.Capabilities.Has(Checksum) != test.want || accepted.Capabilities.Has(Checksum) != test.want {
				t.Errorf("%s: the ends have %v and %v", name, dialled.Capabilities, accepted.Capabilities)
			}
		}
	}
}

func TestTheChecksumsOfAKeylessHandshakeAreFrozen(t *testing.T) {
	a, b := newLinks(fabric.RC)
	probe := gateway(t, "a")
	probe.Self.Role = RoleProbe
	dialled, accepted := shakeOn(t, a, b, probe, gateway(t, "b"))
	succeeded(t, dialled, accepted)
	if want := unhex(t, "0200 0e08 43333243 552490e8"); !bytes.Equal(a.sent[1], want) {
		t.Errorf("a probe's verdict is %x, want %x", a.sent[1], want)
	}

	a, b = newLinks(fabric.RC)
	dialled, accepted = shakeOn(t, a, b, gateway(t, "a"), gateway(t, "b"))
	succeeded(t, dialled, accepted)
	want := binary.LittleEndian.AppendUint32(nil, crc32.Checksum(slices.Concat(a.sent[0], b.sent[0], a.sent[1], b.sent[1]), castagnoli))
	if !bytes.Equal(a.sent[2], want) || !bytes.Equal(b.sent[2], want) {
		t.Errorf("the checks are %x and %x, want %x", a.sent[2], b.sent[2], want)
	}
}

// Each message's own checksum is mended here, so only the check over all four is left.
func TestEndsThatDisagreeOnTheChecksumPassNoFrame(t *testing.T) {
	for side := range 2 {
		a, b := newLinks(fabric.RC)
		links := []*testLink{a, b}
		links[side].alter = func(n int, msg []byte) []byte {
			if n == 1 {
				msg[len(msg)-len(blankChecksum)-1] = 0 // the hello's features
				mendChecksum(msg)
			}
			return msg
		}
		// The end that was misled uses the link at once.
		links[1-side].alter = func(n int, msg []byte) []byte {
			if n == 1 {
				links[1-side].out <- bytes.Clone(msg)
				return []byte{4, 0, 16, 0, 0, 0}
			}
			return msg
		}
		dialled, accepted := shakeOn(t, a, b, gateway(t, "a"), gateway(t, "b"))
		ends := []outcome{dialled, accepted}
		if !Corrupted(ends[side].err) {
			t.Errorf("the end that agreed the checksum got %v", ends[side].err)
		}
		var frames frameCount
		if misled := ends[1-side]; misled.err == nil && (misled.Codec.Decode(links[side].sent[2], &frames) == nil || frames > 0) {
			t.Errorf("the other took the check for a message, with %d frames", frames)
		}
	}
}

func mendChecksum(msg []byte) {
	end := len(msg) - crcBytes
	binary.BigEndian.PutUint32(msg[end:], crc32.Checksum(msg[:end], castagnoli))
}

func TestARefusalIsUnprovenOnlyBetweenHostsWithNoKey(t *testing.T) {
	for transport, keyless := range map[fabric.Transport]bool{fabric.TCP: true, fabric.RC: true, fabric.Shm: false} {
		for _, keys := range [][]string{nil, {keyring.Generate()}} {
			a, b := newLinks(transport)
			other := gateway(t, "b", keys...)
			other.Self.Cluster = "elsewhere"
			dialled, accepted := shakeOn(t, a, b, gateway(t, "a", keys...), other)
			first, second := bothRefused(t, dialled, accepted, CauseCluster)
			if want := keyless && keys == nil; first.Unproven != want || second.Unproven != want {
				t.Errorf("over %s with %d keys: %t and %t", transport, len(keys), first.Unproven, second.Unproven)
			}
		}
	}
}

func TestAFlippedBitOfAKeyedHandshakeOnRCCausesNoRefusalToActOn(t *testing.T) {
	key := keyring.Generate()
	for message := range 4 {
		for at, flipped := 0, true; flipped; at++ {
			a, b := newLinks(fabric.RC)
			flipped = false
			[]*testLink{a, b}[message%2].alter = func(n int, msg []byte) []byte {
				if n == message/2 && at < len(msg) {
					msg[at] ^= 1 << (at % 8)
					flipped = true
				}
				return msg
			}
			dialled, accepted := shakeOn(t, a, b, gateway(t, "a", key), gateway(t, "b", key))
			for _, o := range []outcome{dialled, accepted} {
				if r, refused := errors.AsType[*Refusal](o.err); refused && r.Authentic && !r.Unproven || flipped == (o.err == nil) {
					t.Errorf("byte %d of message %d: %#v", at, message+1, o.err)
				}
			}
		}
	}
}
