package negotiate

import (
	"context"
	"errors"
	"fmt"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/keyring"
)

// Config is one end's side of a handshake.
type Config struct {
	Self Identity
	// LocalWire is offered instead of Self.Wire when the dialler is a client.
	// Unset means Supported.
	LocalWire Range
	// Policy applies between two gateways.
	Policy Policy
	// Keys is nil if there is no cluster key.
	Keys *keyring.Ring
	// Admit, if set, is the last check, at either end. It sees only a peer that
	// has passed all of this end's others, the key proof included, and may see
	// clients and probes. Its error's text goes to the peer as a refusal, with
	// the Cause of a *Refusal in it. The handshake can still fail afterwards.
	Admit func(ctx context.Context, peer Identity) error
	// Withhold is left out of the capabilities that this end announces, so that a
	// test can play an older peer. That goes for Checksum too.
	Withhold Capabilities
}

// Result is what a handshake settled.
type Result struct {
	Peer Identity
	// Version and Codec are unset on a probe's link.
	Version compat.Version
	Codec   compat.Codec
	// KeyFingerprint names the key that both ends proved, if any.
	KeyFingerprint string
	// Capabilities is what both ends can do on this link. Ask it, and never Version
	// or the peer's release, before using something that an older peer lacks.
	Capabilities Capabilities
}

// Dial runs the handshake at the end that made the link. The error is a
// *Refusal if either end said no. Only ctx bounds the time. If it ends first,
// and on every other error, the link is closed; it is never freed.
func Dial(ctx context.Context, link fabric.Link, config Config) (Result, error) {
	return run(ctx, link, config, (*handshake).dial)
}

// Accept is Dial for the other end.
func Accept(ctx context.Context, link fabric.Link, config Config) (Result, error) {
	return run(ctx, link, config, (*handshake).accept)
}

func run(ctx context.Context, link fabric.Link, config Config, steps func(*handshake, context.Context) error) (Result, error) {
	h, err := newHandshake(link, config)
	if err != nil {
		_ = link.Close()
		return Result{}, fmt.Errorf("cannot start a handshake: %w", err)
	}
	stillOpen := closeWhenDone(ctx, link)
	h.limitRest(restTime)
	if err = steps(h, ctx); err == nil && h.refusal == nil {
		err = h.checkLink()
	}
	h.limitRest(0)
	if !stillOpen() {
		err = ctx.Err()
		if cause := context.Cause(ctx); !errors.Is(cause, err) {
			err = fmt.Errorf("%w: %w", err, cause)
		}
	}
	if err == nil && h.refusal == nil {
		h.result.Peer, h.result.KeyFingerprint = h.peer.Identity, h.prover.fingerprint
		h.result.Capabilities = sharedCapabilities(h.self.capabilities, h.peer.capabilities, h.result.Codec)
		return h.result, nil
	}
	_ = link.Close()
	if h.refusal != nil && !Corrupted(err) {
		h.refusal.Peer, h.refusal.Authentic = h.peer.Identity, h.authentic
		// On RC, a bit that changes in the dialler's verdict earns it a genuine refusal for a false proof.
		h.refusal.Unproven = h.unproven() || exposed(h.info) && h.authentic && h.refusal.Cause == CauseKey
		return Result{}, h.refusal
	}
	return Result{}, fmt.Errorf("the handshake with %s over %s failed: %w", h.info.Remote, h.info.Transport, err)
}
