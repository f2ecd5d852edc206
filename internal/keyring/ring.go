package keyring

import (
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
)

// ProofBytes is the size of what Prove returns.
const ProofBytes = sha256.Size

const (
	keyBytes         = 32
	fingerprintBytes = 8
)

// The HKDF labels. Changing one splits every cluster that has a key.
const (
	useFingerprint = "seamgate fingerprint"
	useGossip      = "seamgate gossip"
	useProof       = "seamgate proof"
	useTLSClient   = "seamgate tls client"
	useTLSServer   = "seamgate tls server"
)

type key [keyBytes]byte

func (k key) derive(use string) []byte {
	derived, err := hkdf.Key(sha256.New, k[:], nil, use, keyBytes)
	if err != nil {
		panic("keyring: HKDF refused constant sizes: " + err.Error())
	}
	return derived
}

// secrets is all that is derived from one key.
type secrets struct {
	gossip, proof  []byte
	client, server identity
}

// Ring is the keys of one key file, the one in use first.
type Ring struct {
	fingerprints []string
	// secrets is a function because reflection, and so fmt and every log
	// encoder, cannot look inside one.
	secrets func(index int) *secrets
}

func newRing(keys []key) (*Ring, error) {
	all := make([]secrets, len(keys))
	r := &Ring{secrets: func(index int) *secrets { return &all[index] }}
	for i, k := range keys {
		fingerprint := hex.EncodeToString(k.derive(useFingerprint)[:fingerprintBytes])
		client, err := newIdentity(k.derive(useTLSClient), fingerprint)
		if err != nil {
			return nil, err
		}
		server, err := newIdentity(k.derive(useTLSServer), fingerprint)
		if err != nil {
			return nil, err
		}
		all[i] = secrets{gossip: k.derive(useGossip), proof: k.derive(useProof), client: client, server: server}
		r.fingerprints = append(r.fingerprints, fingerprint)
	}
	return r, nil
}

// Fingerprints names the keys in order, each by 16 hexadecimal digits that are
// safe to show.
func (r *Ring) Fingerprints() []string {
	if r == nil {
		return nil
	}
	return slices.Clone(r.fingerprints)
}

// Has reports whether the ring holds the key with that fingerprint.
func (r *Ring) Has(fingerprint string) bool { return r.find(fingerprint) != nil }

func (r *Ring) find(fingerprint string) *secrets {
	if r != nil {
		if i := slices.Index(r.fingerprints, fingerprint); i >= 0 {
			return r.secrets(i)
		}
	}
	return nil
}

// GossipKeys returns a fresh copy of the 32-byte gossip key of each key, in order.
func (r *Ring) GossipKeys() [][]byte {
	var keys [][]byte
	for i := range r.Fingerprints() {
		keys = append(keys, slices.Clone(r.secrets(i).gossip))
	}
	return keys
}

// Prove returns the HMAC-SHA256 of message under the proof key of the key with
// that fingerprint, or nil if the ring lacks it.
func (r *Ring) Prove(fingerprint string, message []byte) []byte {
	s := r.find(fingerprint)
	if s == nil {
		return nil
	}
	mac := hmac.New(sha256.New, s.proof)
	mac.Write(message)
	return mac.Sum(nil)
}

// Verify reports, in constant time, whether proof is what Prove returns.
func (r *Ring) Verify(fingerprint string, message, proof []byte) bool {
	want := r.Prove(fingerprint, message)
	return want != nil && hmac.Equal(want, proof)
}

// String lists the fingerprints.
func (r *Ring) String() string { return fmt.Sprintf("keys %v", r.Fingerprints()) }
