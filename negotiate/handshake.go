package negotiate

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/fabric"
)

// slackReceives are kept from the adapter for the handshake's own messages: the
// acceptor may send a full window right behind its verdict, or the check that
// follows it.
const slackReceives = 2

// handshake is one end's state. A refusal does not end the steps early: all
// four messages are sent, so that both ends learn the reason and who gave it.
type handshake struct {
	link   fabric.Link
	info   fabric.Info
	config Config

	self, peer        *preamble
	dialler, acceptor *preamble // the same two
	prover            prover
	adapter           compat.Adapter // nil on a probe's link
	// messages are those sent and received so far, in order.
	messages [][]byte
	// peerSums says that the peer ends each of its own in a checksum.
	peerSums bool

	authentic bool
	refusal   *Refusal
	result    Result
}

func newHandshake(link fabric.Link, config Config) (*handshake, error) {
	h := &handshake{link: link, info: link.Info(), config: config, self: &preamble{Identity: config.Self}}
	if !h.self.Role.isNode() && !h.self.Role.isLibrary() {
		return nil, errors.New("the role is not set")
	}
	if h.info.Receives < fabric.MinReceives || h.info.MaxMessageBytes < fabric.MinMessageBytes {
		return nil, fmt.Errorf("the link takes %d messages of %d bytes, below the minimum of %d of %d",
			h.info.Receives, h.info.MaxMessageBytes, fabric.MinReceives, fabric.MinMessageBytes)
	}
	err := cmp.Or(h.self.checkNames(), h.self.Wire.orSupported().checkSupported(), config.LocalWire.orSupported().checkSupported())
	if err != nil {
		return nil, err
	}
	h.offer(h.self.Wire)
	h.self.capabilities = announcedCapabilities(config.Withhold)
	_, _ = rand.Read(h.self.nonce[:]) // documented never to fail
	if h.self.Role.isNode() {
		h.self.fingerprints = config.Keys.Fingerprints()
	}
	h.prover = prover{keys: config.Keys, binding: h.info.Binding}
	return h, nil
}

func (h *handshake) offer(wire Range) {
	h.self.Wire = wire.orSupported()
	h.self.versions = h.self.Wire.offer()
}

func (h *handshake) dial(ctx context.Context) error {
	first, err := h.self.encode(h.blank())
	if err != nil {
		return err
	}
	if err := h.send(first); err != nil {
		return err
	}
	second, err := h.receivePreamble()
	if err != nil {
		return err
	}
	h.dialler, h.acceptor = h.self, h.peer
	h.prover.preambles = [2][]byte{first, second}
	h.prover.fingerprint = sharedKey(h.dialler, h.acceptor)
	h.judge()
	// The acceptor proves the key this early so that Admit, which must not see a
	// stranger, can run while there is still a verdict to send.
	h.verify(stepAcceptorPreamble, second)
	if err := h.admit(ctx); err != nil {
		return err
	}
	if err := h.sendVerdict(stepDiallerVerdict); err != nil {
		return err
	}
	return h.receiveVerdict(stepAcceptorVerdict)
}

func (h *handshake) accept(ctx context.Context) error {
	first, err := h.receivePreamble()
	if err != nil {
		return err
	}
	h.dialler, h.acceptor = h.peer, h.self
	if h.peer.Role == RoleClient {
		h.offer(h.config.LocalWire)
	}
	if h.peer.Role.isLibrary() && h.info.Transport == fabric.Shm {
		// The directory's permissions have let it in.
		h.self.fingerprints, h.peer.fingerprints = nil, nil
	}
	h.prover.fingerprint = sharedKey(h.dialler, h.acceptor)
	second, err := h.self.encode(h.blank())
	if err != nil {
		return err
	}
	h.prover.preambles = [2][]byte{first, second}
	h.prover.seal(stepAcceptorPreamble, second)
	h.judge()
	if err := h.send(second); err != nil {
		return err
	}
	if err := h.receiveVerdict(stepDiallerVerdict); err != nil {
		return err
	}
	if err := h.admit(ctx); err != nil {
		return err
	}
	if err := h.sendVerdict(stepAcceptorVerdict); err != nil {
		return err
	}
	if h.refusal != nil {
		linger(ctx, h.link)
	}
	return nil
}

func (h *handshake) receivePreamble() ([]byte, error) {
	msg, err := h.receive()
	if err == nil {
		h.peer, err = parsePreamble(msg)
	}
	return msg, err
}

// judge applies every rule that needs only the two preambles.
func (h *handshake) judge() {
	self, peer := h.self.Identity, h.peer.Identity
	if h.dialler.Role != RoleProbe {
		h.adapter = choose(h.self.versions, h.peer.versions)
	}
	h.authentic = len(h.self.fingerprints) == 0
	h.refusal = cmp.Or(
		checkRoles(h.dialler.Identity, h.acceptor.Identity, h.info.Transport),
		checkCluster(self, peer),
		checkKeys(h.dialler, h.acceptor),
		checkWire(self, peer, h.adapter != nil),
		checkRelease(self, peer, h.config.Policy),
	)
}

// verify checks the proof in msg, if a key is shared. A false proof overrides
// any other refusal, whose grounds may be forged too.
func (h *handshake) verify(s step, msg []byte) bool {
	if h.prover.fingerprint == "" {
		return true
	}
	if h.authentic = h.prover.proves(s, msg); !h.authentic {
		h.refusal = refuse(CauseKey, "%s and %s both name key %s, but its proof fails, so the handshake was forged, replayed or altered: look for a proxy or an intruder between them",
			h.dialler.name(), h.acceptor.name(), h.prover.fingerprint)
	}
	return h.authentic
}

// admit returns an error only if ctx ended, which is no judgement on the peer.
func (h *handshake) admit(ctx context.Context) error {
	if h.refusal != nil || h.config.Admit == nil {
		return nil
	}
	if err := h.config.Admit(ctx, h.peer.Identity); err != nil && ctx.Err() == nil {
		h.refusal = notAdmitted(h.self.Identity, h.peer.Identity, err)
	}
	return ctx.Err()
}

func (h *handshake) limits() compat.Limits {
	return compat.Limits{
		Receives: h.info.Receives - slackReceives, MaxMessageBytes: h.info.MaxMessageBytes,
		Checksum: exposed(h.info) && !h.config.Withhold.Has(Checksum),
	}
}

func (h *handshake) sendVerdict(s step) error {
	v := verdict{refusal: h.refusal}
	if h.adapter != nil {
		v.version, v.hello = h.adapter.Version(), h.adapter.Hello(h.limits())
	}
	msg := append(v.encode(), h.blank()...)
	h.prover.seal(s, msg)
	return h.send(msg)
}

func (h *handshake) receiveVerdict(s step) error {
	msg, err := h.receive()
	if err != nil {
		return err
	}
	if !h.verify(s, msg) || h.refusal != nil {
		return nil
	}
	v, err := parseVerdict(msg)
	switch {
	case err != nil:
		return err
	case v.refusal != nil:
		h.refusal = v.refusal
	case h.adapter == nil:
	case v.version != h.adapter.Version():
		h.refusal = refuse(CauseWire, "%s chose wire %d, %s chose wire %d, so an offer was altered: look for a proxy or an intruder between them",
			h.self.name(), h.adapter.Version(), h.peer.name(), v.version)
	default:
		h.result.Version = v.version
		if h.result.Codec, err = h.adapter.Start(h.limits(), v.hello); err != nil {
			h.refusal = refuse(CauseWire, "%s cannot use the hello of %s (%v): run the same release at both ends, or offer another wire version",
				h.self.name(), h.peer.name(), err)
		}
	}
	return nil
}
