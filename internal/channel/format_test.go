package channel

import (
	"encoding/hex"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/tagged"
)

var sampleTerms = Terms{
	Target: ident.Target{Service: "kv", Node: "b"}, Instance: ident.ID{1}, Channel: ident.ID{2}, Token: ident.ID{3},
	Generation: 300, Kind: Records, RecordMin: 1, RecordMax: 2, Origin: "a", ResumeWindow: time.Minute,
}

var sampleFields = []string{
	"010162", "02026b76",
	"031001000000000000000000000000000000", "041002000000000000000000000000000000", "051003000000000000000000000000000000",
	"0602ac02", "070101", "080101", "090102", "0a0161", "0b03e0d403",
}

func TestTheBytesOfTermsNeverChange(t *testing.T) {
	list := sampleTerms.Append(nil)
	if got, want := hex.EncodeToString(list), strings.Join(sampleFields, ""); got != want {
		t.Fatalf("got  %s\nwant %s", got, want)
	}
	if got, err := ParseTerms(tagged.String(list, 99, "from the future")); err != nil || got != sampleTerms {
		t.Fatalf("read back as %+v, %v", got, err)
	}
}

func TestTermsCutShortPassOnlyBetweenFieldsAndWithAChannelID(t *testing.T) {
	var whole []int
	for fields := 4; fields <= len(sampleFields); fields++ {
		whole = append(whole, len(strings.Join(sampleFields[:fields], ""))/2)
	}
	list := sampleTerms.Append(nil)
	for n := range len(list) {
		if _, err := ParseTerms(list[:n]); (err == nil) != slices.Contains(whole, n) {
			t.Errorf("%d bytes: %v", n, err)
		}
	}
}

func TestTheBytesOfNoticesNeverChange(t *testing.T) {
	for _, c := range []struct {
		frame *compat.Frame
		kind  compat.Kind
		want  string
	}{
		{DetachFrame(3, Broken, "hi"), 5, "02026869"},
		{DetachFrame(3, Shed, "hi"), 5, "01010102026869"},
		{DetachFrame(3, NoRoute, ""), 5, "010102"},
		{EndFrame(3, Aborted, ""), 6, ""},
		{EndFrame(3, Finished, ""), 6, "010101"},
		{EndFrame(3, Closed, ""), 6, "010102"},
		{EndFrame(3, Refused, "hi"), 6, "01010302026869"},
		{EndFrame(3, Unknown, ""), 6, "010104"},
		{EndFrame(3, Expired, ""), 6, "010105"},
	} {
		if f := c.frame; f.Kind != c.kind || f.Path != 3 || hex.EncodeToString(f.Payload) != c.want {
			t.Errorf("got kind %d and %x, want %d and %s", f.Kind, f.Payload, c.kind, c.want)
		}
	}
}

func TestANoticeCutShortReadsAsFarAsItGoes(t *testing.T) {
	payload := DetachFrame(1, NoRoute, "hi").Payload
	for n := range len(payload) {
		want := Broken
		if n >= 3 {
			want = NoRoute
		}
		if code, text := ParseDetach(payload[:n]); code != want || text != "" {
			t.Errorf("%d bytes gave %d, %q", n, code, text)
		}
	}
}

func FuzzTerms(f *testing.F) {
	f.Add(sampleTerms.Append(nil))
	f.Add(tagged.Uint(sampleTerms.Append(nil), tagResumeMillis, math.MaxUint64))
	f.Fuzz(func(t *testing.T, list []byte) {
		terms, err := ParseTerms(list)
		if err != nil {
			return
		}
		if again, err := ParseTerms(terms.Append(nil)); err != nil || again != terms || terms.ResumeWindow < 0 || terms.ResumeWindow > maxResumeWindow {
			t.Fatalf("%+v came back as %+v, %v", terms, again, err)
		}
	})
}

func FuzzNotice(f *testing.F) {
	f.Add(DetachFrame(1, Shed, "full\n").Payload)
	f.Add(tagged.String(nil, tagText, strings.Repeat("\xff", 4000)))
	f.Fuzz(func(t *testing.T, payload []byte) {
		code, text := ParseDetach(payload)
		passedOn := DetachFrame(1, code, text).Payload
		if again, _ := ParseDetach(passedOn); again != code || len(passedOn) > compat.MaxControlBytes || text != tagged.Printable(text) {
			t.Fatalf("code %d and %q are passed on as %x", code, text, passedOn)
		}
	})
}
