package negotiate

import (
	"context"
	"slices"
	"testing"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/keyring"
)

// wary makes a test fail if the end ever considers admitting its peer.
func wary(t *testing.T, c Config) Config {
	c.Admit = func(context.Context, Identity) error {
		t.Error("Admit saw a peer that had not proved the key")
		return nil
	}
	return c
}

func strangerRefused(t *testing.T, err error, words ...string) {
	t.Helper()
	if refused(t, err, CauseKey, words...).Authentic {
		t.Errorf("a stranger counts as authentic in %q", err)
	}
}

func TestAnySharedKeyServesThroughARotation(t *testing.T) {
	before, after := keyring.Generate(), keyring.Generate()
	passes := [][]string{{before}, {before, after}, {after, before}, {after}}
	for _, keysA := range passes {
		for _, keysB := range passes {
			a, b := gateway(t, "a", keysA...), gateway(t, "b", keysB...)
			shared := slices.IndexFunc(a.Keys.Fingerprints(), b.Keys.Has)
			if shared < 0 {
				dialled, accepted := shake(t, wary(t, a), wary(t, b))
				strangerRefused(t, dialled.err, "node a", "node b", a.Keys.Fingerprints()[0], b.Keys.Fingerprints()[0], "--key-file")
				strangerRefused(t, accepted.err, dialled.err.Error())
				continue
			}
			dialled, accepted := shake(t, a, b)
			succeeded(t, dialled, accepted)
			if want := a.Keys.Fingerprints()[shared]; dialled.KeyFingerprint != want || accepted.KeyFingerprint != want {
				t.Errorf("%v and %v agreed on %q and %q", a.Keys, b.Keys, dialled.KeyFingerprint, accepted.KeyFingerprint)
			}
		}
	}
}

func TestKeyOnOneSideIsRefusedWithTheRemedy(t *testing.T) {
	with, without := wary(t, gateway(t, "a", keyring.Generate())), wary(t, gateway(t, "b"))
	dialled, accepted := shake(t, with, without)
	bothRefused(t, dialled, accepted, CauseKey, "node b has none", "--key-file of a")
	strangerRefused(t, dialled.err)
	dialled, accepted = shake(t, without, with)
	bothRefused(t, dialled, accepted, CauseKey, "node b has none")
	strangerRefused(t, accepted.err)
}

func TestNamingAKeyWithoutHoldingItIsRefused(t *testing.T) {
	b := wary(t, gateway(t, "b", keyring.Generate()))
	near, far := newLinks(fabric.RC)
	rewrite(t, near, nil, func(p *preamble) { p.fingerprints = b.Keys.Fingerprints() })
	_, accepted := shakeOn(t, near, far, gateway(t, "a", keyring.Generate()), b)
	strangerRefused(t, accepted.err, "proof fails")
}

func TestReplayedHandshakeIsRefusedAtEitherEnd(t *testing.T) {
	key := keyring.Generate()
	a, b := gateway(t, "a", key), gateway(t, "b", key)
	near, far := newLinks(fabric.RC)
	dialled, accepted := shakeOn(t, near, far, a, b)
	succeeded(t, dialled, accepted)

	replayer, victim := newLinks(fabric.RC)
	replayer.alter = func(n int, _ []byte) []byte { return near.sent[n] }
	_, accepted = shakeOn(t, replayer, victim, a, wary(t, b))
	strangerRefused(t, accepted.err, "proof fails")

	victim, replayer = newLinks(fabric.RC)
	replayer.alter = func(n int, _ []byte) []byte { return far.sent[n] }
	dialled, _ = shakeOn(t, victim, replayer, wary(t, a), b)
	strangerRefused(t, dialled.err, "proof fails")
}

func TestReflectedVerdictIsRefused(t *testing.T) {
	key := keyring.Generate()
	near, far := newLinks(fabric.RC)
	far.alter = func(n int, msg []byte) []byte {
		if n == 1 {
			return near.sent[1]
		}
		return msg
	}
	dialled, _ := shakeOn(t, near, far, gateway(t, "a", key), gateway(t, "b", key))
	strangerRefused(t, dialled.err, "proof fails")
}

func TestAlteredOfferIsRefused(t *testing.T) {
	key := keyring.Generate()
	near, far := newLinks(fabric.RC)
	rewrite(t, near, nil, func(p *preamble) { p.versions = []compat.Version{1, 7} })
	dialled, accepted := shakeOn(t, near, far, wary(t, gateway(t, "a", key)), wary(t, gateway(t, "b", key)))
	strangerRefused(t, dialled.err, "altered")
	strangerRefused(t, accepted.err, "altered")
}

func TestProofDoesNotCarryToAnotherLink(t *testing.T) {
	key := keyring.Generate()
	near, far := newLinks(fabric.TCP)
	near.info.Binding, far.info.Binding = []byte("one session"), []byte("another")
	dialled, accepted := shakeOn(t, near, far, wary(t, gateway(t, "a", key)), wary(t, gateway(t, "b", key)))
	strangerRefused(t, dialled.err)
	strangerRefused(t, accepted.err)
}

func TestNoByteOfAHandshakeCanBeChangedUnnoticed(t *testing.T) {
	key := keyring.Generate()
	a, b := gateway(t, "a", key), gateway(t, "b", key)
	for message := range 4 {
		for i, size := 0, 1; i < size; i++ {
			near, far := newLinks(fabric.Shm)
			[]*testLink{near, far}[message%2].alter = func(n int, msg []byte) []byte {
				if n == message/2 {
					size = len(msg)
					msg[i] ^= 1
				}
				return msg
			}
			dialled, accepted := shakeOn(t, near, far, a, b)
			if dialled.err == nil || accepted.err == nil && message < 3 {
				t.Fatalf("byte %d of message %d: %v, %v", i, message+1, dialled.err, accepted.err)
			}
		}
	}
}
