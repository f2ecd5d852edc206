package membership

import (
	"encoding/hex"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/memberlist"

	"github.com/seamgate/seamgate/internal/tagged"
)

var goldenMember = Member{
	Release: "1.2.3", WireMin: 1, WireMax: 2, Transports: []string{"shm", "tcp"},
	ShmPath: "/r/s", RCAddress: "10.0.0.1:7", PeerReleases: ">= 1", KeyFingerprints: []string{"ab", "cd"},
}

const goldenMeta = "0105312e322e33" + "020101" + "030102" + "040373686d" + "0403746370" + "05042f722f73" +
	"060a31302e302e302e313a37" + "07043e3d2031" + "08026162" + "08026364"

func TestMetadataKeepsItsGoldenBytes(t *testing.T) {
	meta, omitted, err := encodeMeta(goldenMember)
	if got := hex.EncodeToString(markLeaving(meta)); got != goldenMeta+"090101" || omitted != nil || err != nil {
		t.Errorf("encoded %s, omitted %v, error %v", got, omitted, err)
	}
	for suffix, wantLeaving := range map[string]bool{"": false, "090101": true, "e80703010203": false} {
		got, leaving, err := parseMeta(must(hex.DecodeString(goldenMeta + suffix)))
		if !reflect.DeepEqual(got, goldenMember) || leaving != wantLeaving || err != nil {
			t.Errorf("with %q: %+v, leaving %v, error %v", suffix, got, leaving, err)
		}
	}
}

func TestMetadataNeverPassesTheLimit(t *testing.T) {
	for size := range 700 {
		m := goldenMember
		m.ShmPath = strings.Repeat("p", size)
		meta, omitted, err := encodeMeta(m)
		if err != nil || len(markLeaving(meta)) > memberlist.MetaMaxSize {
			t.Fatalf("a path of %d bytes: %d bytes, error %v", size, len(meta), err)
		}
		got, _, err := parseMeta(meta)
		if err != nil || reflect.DeepEqual(got, m) != (omitted == nil) || (got.ShmPath != m.ShmPath) != slices.Contains(omitted, "shm path") {
			t.Fatalf("a path of %d bytes: %+v, omitted %v, error %v", size, got, omitted, err)
		}
		if size <= 480 && got.ShmPath != m.ShmPath {
			t.Fatalf("a path of %d bytes gave way to a lesser field", size)
		}
	}
}

func TestBadMetadataIsRefused(t *testing.T) {
	for want, meta := range map[string][]byte{
		"cut short":        {1, 5, 'x'},
		"backwards":        tagged.Uint(nil, tagWireMin, 3),
		"end at 65535":     tagged.Uint(nil, tagWireMax, 1<<16),
		"transport name":   tagged.String(nil, tagTransport, "t\ncp"),
		"fingerprint name": tagged.String(nil, tagKeyFingerprint, "a b"),
		"over the limit":   tagged.Bytes(nil, 99, make([]byte, 512)),
	} {
		_, _, err := parseMeta(meta)
		wantError(t, err, want)
	}
}

func FuzzMetadata(f *testing.F) {
	golden := must(hex.DecodeString(goldenMeta + "090101"))
	for size := range len(golden) + 1 {
		f.Add(golden[:size])
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		m, _, err := parseMeta(input)
		if err != nil {
			return
		}
		if text := m.Release + m.ShmPath + m.RCAddress + m.PeerReleases; tagged.Printable(text) != text {
			t.Fatalf("%q is not safe to print", text)
		}
		meta, omitted, err := encodeMeta(m)
		if len(meta) > metaRoomBytes {
			t.Fatalf("encoded %d bytes", len(meta))
		}
		if err != nil || omitted != nil {
			return
		}
		if again, _, err := parseMeta(meta); err != nil || !reflect.DeepEqual(again, m) {
			t.Fatalf("%+v came back as %+v, error %v", m, again, err)
		}
	})
}
