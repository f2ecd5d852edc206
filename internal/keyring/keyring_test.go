package keyring

import (
	"crypto/tls"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// The bytes 0 to 31, and their fingerprint.
const (
	goldenKey         = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="
	goldenFingerprint = "225d45259c5be1de"
)

func ring(t *testing.T, keys ...string) *Ring {
	t.Helper()
	r, err := Parse([]byte(strings.Join(keys, "\n")))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// The values were computed with Python's hmac and OpenSSL.
func TestDerivationsAreFrozen(t *testing.T) {
	r := ring(t, goldenKey)
	for want, got := range map[string][]byte{
		"483e643f714894a3c437697b6bcb38774b94f507ffe34a819b7d249850bf890c": r.GossipKeys()[0],
		"fc5c51e04945eb492ec7c0f889996d6c1a448f57a57c4b92a26b4092911ff384": r.Prove(goldenFingerprint, []byte("message")),
		"e6f85ac06bfe97613e60b4d8135f8887dbcff3ce19fe43d5db97aea861b38129": r.secrets(0).client.public,
		"69019fa91aab870f92abcd997dba9dff74c4d76fefd55cde8afa16503830b452": r.secrets(0).server.public,
	} {
		if hex.EncodeToString(got) != want {
			t.Errorf("got %x, want %s", got, want)
		}
	}
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		b = order.AppendUint16(b, unit)
	}
	return string(b)
}

func TestFilesAsEditorsSaveThemAreRead(t *testing.T) {
	second := Generate()
	want := []string{goldenFingerprint, ring(t, second).Fingerprints()[0]}
	windows := goldenKey + "\r\n" + second + "\r\n"
	for name, text := range map[string]string{
		"comments":        "# keys\n\n  " + goldenKey + " # in use\n\t\n" + second,
		"CRLF and a mark": "\ufeff" + windows,
		"quotes":          `"` + goldenKey + "\"\n'" + second + "'",
		"no padding":      strings.ReplaceAll(windows, "=", ""),
		"a repeat":        windows + goldenKey,
		"UTF-16LE":        inUTF16(binary.LittleEndian, "\ufeff"+windows),
		"UTF-16BE":        inUTF16(binary.BigEndian, "\ufeff"+windows),
		"UTF-16 unmarked": inUTF16(binary.LittleEndian, windows),
	} {
		path := filepath.Join(t.TempDir(), "keys")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if r, err := Load(path); err != nil || !slices.Equal(r.Fingerprints(), want) {
			t.Errorf("%s: got %v, %v", name, r, err)
		}
	}
}

func TestErrorsNameTheLineAndShowNoKey(t *testing.T) {
	tooMany := goldenKey
	for range MaxKeys {
		tooMany += "\n" + Generate()
	}
	for want, text := range map[string]string{
		"there is no key":       "# " + goldenKey,
		"line 2 holds 30 bytes": "\r\n" + goldenKey[:40],
		"line 1 is not a key":   "key: " + goldenKey,
		"line 9 holds one key":  tooMany,
		"not a list of keys":    goldenKey + strings.Repeat("\n", MaxFileBytes),
	} {
		_, err := Parse([]byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), goldenKey[:8]) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := Load(goldenKey); err == nil || strings.Contains(err.Error(), goldenKey[:8]) {
		t.Errorf("a key given as the path gave %v", err)
	}
	if _, err := Load(filepath.Join(t.TempDir(), "missing")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestNoVerbOrLogFieldShowsAKey(t *testing.T) {
	r := ring(t, goldenKey)
	var out strings.Builder
	log := zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(zapcore.EncoderConfig{}), zapcore.AddSync(&out), zap.InfoLevel))
	verbs := []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"}
	for _, value := range []any{r, *r, struct{ hidden *Ring }{r}, struct{ hidden Ring }{*r}, r.ClientTLS(), r.ServerTLS()} {
		for _, verb := range verbs {
			fmt.Fprintf(&out, verb, value)
		}
		log.Info("", zap.Any("any", value), zap.Reflect("reflect", value))
	}
	s := r.secrets(0)
	for _, secret := range [][]byte{s.gossip, s.proof} {
		for _, verb := range verbs {
			if strings.Contains(out.String(), fmt.Sprintf(verb, secret)) {
				t.Errorf("%s shows a key", verb)
			}
		}
	}
	if strings.Contains(out.String(), goldenKey) || !strings.Contains(out.String(), goldenFingerprint) {
		t.Error("the fingerprint should show, and not the key")
	}
}

func TestNilRingHasNoKeysAndVerifiesNothing(t *testing.T) {
	var r *Ring
	if r.Has("") || r.GossipKeys() != nil || r.ClientTLS() != nil || r.ServerTLS() != nil || r.Verify("", nil, nil) {
		t.Error("a nil ring acts as if it had a key")
	}
}

func TestCallersCannotChangeARing(t *testing.T) {
	r := ring(t, goldenKey)
	r.Fingerprints()[0] = ""
	clear(r.GossipKeys()[0])
	if !r.Has(goldenFingerprint) || r.GossipKeys()[0][0] == 0 {
		t.Error("the ring changed")
	}
}

// shake returns the server's view of a TLS handshake over loopback.
func shake(t *testing.T, client, server *tls.Config) (state tls.ConnectionState, clientErr, serverErr error) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	done := make(chan error)
	go func() {
		conn, err := tls.Dial("tcp", listener.Addr().String(), client)
		if err == nil {
			_, err = io.Copy(io.Discard, conn)
			conn.Close()
		}
		done <- err
	}()
	raw, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	conn := tls.Server(raw, server)
	serverErr = conn.Handshake()
	conn.Close()
	return conn.ConnectionState(), <-done, serverErr
}

func TestTLSWorksExactlyWhenAKeyIsSharedWhateverTheClock(t *testing.T) {
	before, after := Generate(), Generate()
	rings := []*Ring{ring(t, before), ring(t, before, after), ring(t, after, before), ring(t, after)}
	for _, client := range rings {
		for _, server := range rings {
			clientTLS, serverTLS := client.ClientTLS(), server.ServerTLS()
			clientTLS.Time = func() time.Time { return time.Unix(-1e9, 0) }
			serverTLS.Time = func() time.Time { return time.Unix(1e12, 0) }
			state, clientErr, serverErr := shake(t, clientTLS, serverTLS)
			shared := slices.IndexFunc(client.Fingerprints(), server.Has)
			switch {
			case shared < 0:
				if !errors.Is(clientErr, ErrNoSharedKey) || serverErr == nil {
					t.Errorf("%v to %v: %v, %v", client, server, clientErr, serverErr)
				}
			case clientErr != nil || serverErr != nil:
				t.Errorf("%v to %v: %v, %v", client, server, clientErr, serverErr)
			case state.Version != tls.VersionTLS13 || state.PeerCertificates[0].Subject.CommonName != client.Fingerprints()[shared]:
				t.Errorf("%v to %v: version %x with key %v", client, server, state.Version, state.PeerCertificates[0].Subject)
			}
		}
	}
}

func TestTLSServerRefusesAClientWithoutTheKey(t *testing.T) {
	server, stranger := ring(t, goldenKey), ring(t, Generate())
	copied := server.secrets(0).client.certificate
	copied.PrivateKey = stranger.secrets(0).client.certificate.PrivateKey
	for name, certificate := range map[string]tls.Certificate{
		"no certificate":        {},
		"another key":           stranger.secrets(0).client.certificate,
		"a copied certificate":  copied,
		"the server's identity": server.secrets(0).server.certificate,
	} {
		client := server.ClientTLS()
		client.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }
		if _, _, err := shake(t, client, server.ServerTLS()); err == nil {
			t.Errorf("a client with %s was let in", name)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("# keys\r\n'" + goldenKey + "'"))
	f.Add([]byte(inUTF16(binary.LittleEndian, "\ufeff"+goldenKey)))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := Parse(data)
		if n := len(r.GossipKeys()); (err == nil) != (n > 0) || n > MaxKeys {
			t.Fatalf("%d keys and %v", n, err)
		}
	})
}
