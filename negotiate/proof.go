package negotiate

import (
	"encoding/binary"
	"slices"

	"github.com/seamgate/seamgate/internal/keyring"
	"github.com/seamgate/seamgate/internal/tagged"
)

// tagProof marks the last field of a message that proves the key. The proof is
// therefore the message's last bytes, and covers all that come before.
const tagProof tagged.Tag = 15

// step is a message's place in the handshake. A proof covers it, so that it is
// worth nothing in another place or in the other direction.
type step uint8

const (
	stepAcceptorPreamble step = 2
	stepDiallerVerdict   step = 3
	stepAcceptorVerdict  step = 4
)

// sharedKey returns the first of the dialler's keys that the acceptor holds.
func sharedKey(dialler, acceptor *preamble) string {
	for _, fingerprint := range dialler.fingerprints {
		if slices.Contains(acceptor.fingerprints, fingerprint) {
			return fingerprint
		}
	}
	return ""
}

// prover makes and checks the proofs of one handshake.
type prover struct {
	keys *keyring.Ring
	// fingerprint is empty if no key is shared; there are no proofs then.
	fingerprint string
	binding     []byte
	// preambles holds both as they were sent, the dialler's first.
	preambles [2][]byte
}

// blank returns the field that a message must end in before it is sealed.
func (p *prover) blank() []byte {
	if p.fingerprint == "" {
		return nil
	}
	return tagged.Bytes(nil, tagProof, make([]byte, keyring.ProofBytes))
}

// seal fills in the blank at the end of msg.
func (p *prover) seal(s step, msg []byte) {
	if p.fingerprint != "" {
		end := len(msg) - keyring.ProofBytes
		copy(msg[end:], p.keys.Prove(p.fingerprint, p.transcript(s, msg[:end])))
	}
}

// proves reports whether a holder of the key sealed msg for this step.
func (p *prover) proves(s step, msg []byte) bool {
	end := len(msg) - keyring.ProofBytes
	return end >= 0 && p.keys.Verify(p.fingerprint, p.transcript(s, msg[:end]), msg[end:])
}

func (p *prover) transcript(s step, content []byte) []byte {
	parts := [][]byte{p.binding, p.preambles[0], p.preambles[1], content}
	if s == stepAcceptorPreamble {
		parts = [][]byte{p.binding, p.preambles[0], content}
	}
	b := []byte{byte(s)}
	for _, part := range parts {
		b = append(binary.BigEndian.AppendUint32(b, uint32(len(part))), part...)
	}
	return b
}
