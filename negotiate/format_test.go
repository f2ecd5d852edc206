package negotiate

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"reflect"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/tagged"
)

const (
	goldenKey         = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="
	goldenFingerprint = "225d45259c5be1de"
	goldenPreamble    = "5345414d47415445 006e 01 0573746f7265 0161 b0000000000000000000000000000000 05302e312e30 02 0001 0002" +
		"0120 ee00000000000000000000000000000000000000000000000000000000000000" +
		"0210 32323564343532353963356265316465 0303 683a31 0401 05 0502 ac02"
	goldenHello   = "0101 01 0202 abcd"
	goldenRefusal = "0301 05 0402 6e6f"
)

func unhex(t testing.TB, text string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestPreambleIsFrozen(t *testing.T) {
	want := &preamble{
		Identity: Identity{
			Role: RoleGateway, Cluster: "store", Node: "a", Boot: ident.ID{0xb0}, Release: "0.1.0",
			Wire: Range{1, 2}, Address: "h:1", Uptime: 5, ResumeWindow: 300,
		},
		versions: []compat.Version{1, 2}, nonce: [nonceBytes]byte{0xee}, fingerprints: []string{goldenFingerprint},
	}
	if got, err := want.encode(nil); !bytes.Equal(got, unhex(t, goldenPreamble)) {
		t.Errorf("encoded as %x, %v", got, err)
	}
	if got, err := parsePreamble(unhex(t, goldenPreamble)); !reflect.DeepEqual(got, want) {
		t.Errorf("parsed as %+v, %v", got, err)
	}
}

func TestVerdictsAreFrozen(t *testing.T) {
	for golden, want := range map[string]verdict{
		goldenHello:   {version: 1, hello: []byte{0xab, 0xcd}},
		"0200":        {hello: []byte{}},
		goldenRefusal: {refusal: &Refusal{Cause: CauseKey, Text: "no", ByPeer: true}},
	} {
		got, err := parseVerdict(unhex(t, golden))
		if !bytes.Equal(want.encode(), unhex(t, golden)) || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: encoded as %x, parsed as %+v, %v", golden, want.encode(), got, err)
		}
	}
	if v, err := parseVerdict(unhex(t, "0302 8502 0402 6e6f")); err != nil || v.refusal.Cause != CauseOther {
		t.Errorf("an unknown cause gave %+v, %v", v.refusal, err)
	}
}

// The values were computed with Python's hmac.
func TestProofsAreFrozen(t *testing.T) {
	p := prover{
		keys: gateway(t, "a", goldenKey).Keys, fingerprint: goldenFingerprint,
		binding: []byte("binding"), preambles: [2][]byte{[]byte("first"), []byte("second")},
	}
	for s, want := range map[step]string{
		stepAcceptorPreamble: "18391f5aff5f1a4e458075ae6dcdc4646cf4068ae5cd14a89492e8df618b7a00",
		stepDiallerVerdict:   "8ea1f3e2ccb0ee38e5bc6c08680774a24adde403bb6121eb6df85c304a54fed7",
		stepAcceptorVerdict:  "6a63720b7042b1c216d939719162427dc021414912286276530ceb6e20cf3145",
	} {
		msg := append([]byte("body"), p.blank()...)
		if p.seal(s, msg); !bytes.Equal(msg, unhex(t, "626f6479 0f20"+want)) {
			t.Errorf("message %d is sealed as %x", s, msg)
		}
	}
}

func TestEveryTruncatedMessageIsRejected(t *testing.T) {
	msg := unhex(t, goldenPreamble)
	for size := range msg {
		if _, err := parsePreamble(msg[:size:size]); err == nil {
			t.Errorf("%d bytes of the preamble were accepted", size)
		}
	}
	// With the length mended, all up to the end of the nonce is still needed.
	for size := len(magic) + lengthBytes; size < bytes.IndexByte(msg, 0xee)+nonceBytes; size++ {
		binary.BigEndian.PutUint16(msg[len(magic):], uint16(size))
		if _, err := parsePreamble(msg[:size:size]); err == nil {
			t.Errorf("a preamble of %d bytes was accepted", size)
		}
	}
	for _, msg := range [][]byte{unhex(t, goldenHello), unhex(t, goldenRefusal)} {
		for size := range msg {
			if _, err := parseVerdict(msg[:size:size]); err == nil {
				t.Errorf("%d bytes of the verdict %x were accepted", size, msg)
			}
		}
	}
}

func checkPrintable(t *testing.T, text string) {
	if text != tagged.Printable(text) {
		t.Fatalf("%q is not printable", text)
	}
}

func FuzzPreamble(f *testing.F) {
	f.Add(unhex(f, goldenPreamble))
	f.Add(bytes.ReplaceAll(unhex(f, goldenPreamble), []byte("1"), []byte("\x1b")))
	f.Fuzz(func(t *testing.T, msg []byte) {
		if p, err := parsePreamble(msg); err != nil {
			checkPrintable(t, err.Error())
		} else {
			checkPrintable(t, p.Cluster+p.Node+p.Release+p.Address+strings.Join(p.fingerprints, ""))
		}
	})
}

func FuzzVerdict(f *testing.F) {
	f.Add(unhex(f, goldenHello))
	f.Add(unhex(f, goldenRefusal+"0401 1b"))
	f.Fuzz(func(t *testing.T, msg []byte) {
		v, err := parseVerdict(msg)
		if err != nil {
			return
		}
		if v.refusal != nil {
			checkPrintable(t, v.refusal.Text)
		}
		if again, err := parseVerdict(v.encode()); !reflect.DeepEqual(again, v) {
			t.Fatalf("%+v came back as %+v, %v", v, again, err)
		}
	})
}

// silentAfter is a link whose peer hangs up after its last queued message.
type silentAfter struct{ *testLink }

func (l silentAfter) Recv(batch [][]byte) (int, error) {
	if len(l.in) == 0 {
		l.close()
	}
	return l.testLink.Recv(batch)
}

func FuzzHandshakeWithoutTheKeyNeverSucceeds(f *testing.F) {
	hello := verdict{version: Supported().Max, hello: adapters[len(adapters)-1].Hello(compat.Limits{Receives: 4, MaxMessageBytes: 8192})}
	f.Add(unhex(f, goldenPreamble), hello.encode())
	f.Add(unhex(f, goldenPreamble), tagged.Bytes(hello.encode(), tagProof, make([]byte, 32)))
	config := gateway(f, "b", goldenKey)
	f.Fuzz(func(t *testing.T, first, second []byte) {
		for _, dials := range []bool{false, true} {
			link, _ := newLinks(fabric.RC)
			link.in <- bytes.Clone(first)
			link.in <- bytes.Clone(second)
			start := Accept
			if dials {
				start = Dial
			}
			_, err := start(t.Context(), silentAfter{link}, wary(t, config))
			if err == nil {
				t.Fatal("a stranger was let in")
			}
			checkPrintable(t, err.Error())
		}
	})
}
