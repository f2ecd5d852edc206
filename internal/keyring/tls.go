package keyring

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"time"
)

// ErrNoSharedKey is in the error of a TLS handshake at the end that finds the
// other's identity to come from none of its keys.
var ErrNoSharedKey = errors.New("the two ends share no cluster key")

// protocolPrefix and a fingerprint make an ALPN name. The client lists its keys
// that way, so that the server can present an identity that it knows.
const protocolPrefix = "seamgate/"

// identity is a self-signed certificate. Only its public key is ever trusted.
type identity struct {
	certificate tls.Certificate
	public      ed25519.PublicKey
}

func newIdentity(seed []byte, fingerprint string) (identity, error) {
	private := ed25519.NewKeyFromSeed(seed)
	public := ed25519.PublicKey(private[ed25519.SeedSize:])
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		Subject:      pkix.Name{CommonName: fingerprint},
		NotBefore:    time.Unix(0, 0),
		NotAfter:     time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage:     x509.KeyUsageDigitalSignature,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return identity{}, fmt.Errorf("cannot make the TLS identity of key %s: %w", fingerprint, err)
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return identity{}, fmt.Errorf("cannot read back the TLS identity of key %s: %w", fingerprint, err)
	}
	return identity{tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private, Leaf: leaf}, public}, nil
}

// ClientTLS returns a new configuration for dialling, or nil if there is no
// key. Both ends use the first of the client's keys that the server holds.
func (r *Ring) ClientTLS() *tls.Config {
	if len(r.Fingerprints()) == 0 {
		return nil
	}
	config := r.baseTLS(func(s *secrets) identity { return s.server })
	config.InsecureSkipVerify = true // VerifyConnection pins the public key; there is no authority or host name to check
	for _, fingerprint := range r.fingerprints {
		config.NextProtos = append(config.NextProtos, protocolPrefix+fingerprint)
	}
	config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		for i := range r.fingerprints {
			if certificate := &r.secrets(i).client.certificate; request.SupportsCertificate(certificate) == nil {
				return certificate, nil
			}
		}
		return nil, r.noSharedKey()
	}
	return config
}

// ServerTLS returns a new configuration for accepting, or nil if there is no key.
func (r *Ring) ServerTLS() *tls.Config {
	if len(r.Fingerprints()) == 0 {
		return nil
	}
	config := r.baseTLS(func(s *secrets) identity { return s.client })
	config.ClientAuth = tls.RequireAnyClientCert
	// The pool verifies nothing: its names tell the client which keys are here.
	config.ClientCAs = x509.NewCertPool()
	for i := range r.fingerprints {
		config.ClientCAs.AddCert(r.secrets(i).client.certificate.Leaf)
	}
	config.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		for _, protocol := range hello.SupportedProtos {
			if s := r.find(strings.TrimPrefix(protocol, protocolPrefix)); s != nil {
				return &s.server.certificate, nil
			}
		}
		// An error here would reach the dialler as a bare alert. Shown an identity
		// that it does not know, it can tell its operator what is wrong.
		return &r.secrets(0).server.certificate, nil
	}
	return config
}

// Offered returns the fingerprints that a dialler claims to hold. They are safe
// to print, and prove nothing.
func Offered(hello *tls.ClientHelloInfo) []string {
	var fingerprints []string
	for _, protocol := range hello.SupportedProtos {
		text, ours := strings.CutPrefix(protocol, protocolPrefix)
		if raw, err := hex.DecodeString(text); ours && err == nil && len(raw) == fingerprintBytes && len(fingerprints) < MaxKeys {
			fingerprints = append(fingerprints, text)
		}
	}
	return fingerprints
}

func (r *Ring) baseTLS(peer func(*secrets) identity) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		// A resumed session would outlive the removal of its key.
		SessionTicketsDisabled: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) > 0 {
				for i := range r.fingerprints {
					if peer(r.secrets(i)).public.Equal(state.PeerCertificates[0].PublicKey) {
						return nil
					}
				}
			}
			return r.noSharedKey()
		},
	}
}

func (r *Ring) noSharedKey() error {
	return fmt.Errorf("%w: the peer holds none of %v; give both nodes the same --key-file", ErrNoSharedKey, r)
}
