package control

import (
	"encoding/hex"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/ident"
)

var sample = Report{Channels: 7, Resuming: 2, Rows: []Row{
	{ID: "0a", Kind: "stream", Origin: "a", Target: "kv@b", Opener: true, KeptBytes: 300, UnreadBytes: 5, WaitsOn: "x"},
}}

func TestTheBytesOfAnOfferNeverChange(t *testing.T) {
	payload := ServiceFrame(compat.Offered, "kv", "no").Payload
	if got, want := hex.EncodeToString(payload), "01026b76"+"02026e6f"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	for n := range len(payload) + 1 {
		s, err := ParseService(payload[:n])
		service, refusal := s.Name, s.Refusal
		if whole := n == 4 || n == 8; whole != (err == nil) || whole && (service != "kv" || (refusal == "no") != (n == 8)) {
			t.Errorf("%d bytes gave %q, %q, %v", n, service, refusal, err)
		}
	}
}

func TestTheBytesOfAnOfferWithALockNeverChange(t *testing.T) {
	s := Service{Name: "kv", Refusal: "no", Code: Stale, Epoch: 300, File: ident.ID{7}, Exclusive: true}
	payload := s.Frame(compat.Offer).Payload
	want := "01026b76" + "02026e6f" + "030102" + "0402ac02" + "051007000000000000000000000000000000" + "060101"
	if got := hex.EncodeToString(payload); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	if back, err := ParseService(payload); err != nil || back != s {
		t.Fatalf("read back as %+v, %v", back, err)
	}
}

func TestTheFramesOfAReportNeverChange(t *testing.T) {
	row, _ := hex.DecodeString("01023061" + "020673747265616d" + "030161" + "04046b764062" + "050101" + "0602ac02" + "070105" + "080178")
	want := []*compat.Frame{{Kind: 22, Offset: 9, Payload: row}, {Kind: 22, Offset: 9, Ack: 2, Limit: 7}}
	if got := sample.Frames(9); !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v and %+v", got[0], got[1:])
	}
	var got Report
	if got.Add(want[0]) || !got.Add(want[1]) || !reflect.DeepEqual(got, sample) {
		t.Fatalf("read back as %+v", got)
	}
	for n := 1; n < len(row); n++ {
		var cut Report
		if cut.Add(&compat.Frame{Payload: row[:n]}) || cut.Rows[0].WaitsOn != "" {
			t.Errorf("%d bytes gave %+v", n, cut)
		}
	}
}

func TestAReportIsBoundedOnBothSides(t *testing.T) {
	name, long := strings.Repeat("n", ident.MaxNameBytes), strings.Repeat("x", compat.MaxControlBytes)
	wordy := Report{Rows: []Row{{Target: name + "@" + name, Origin: name, WaitsOn: long}}}
	row := wordy.Frames(1)[0]
	var got Report
	for range MaxRows + 1 {
		got.Add(row)
	}
	if len(row.Payload) > compat.MaxControlBytes || len(got.Rows) != MaxRows {
		t.Fatalf("a row has %d bytes, and %d rows were kept", len(row.Payload), len(got.Rows))
	}
}

var introduction = Introduction{Peer: ident.ID{1}, Ticket: ident.ID{2}, Asked: true}

func TestTheBytesAboutDirectLinksNeverChange(t *testing.T) {
	const one, two = "1001000000000000000000000000000000", "1002000000000000000000000000000000"
	f := introduction.Frame()
	if got := hex.EncodeToString(f.Payload); f.Kind != 23 || got != "01"+one+"02"+two+"030101" {
		t.Fatalf("an introduction is kind %d with %s", f.Kind, got)
	}
	for n := range len(f.Payload) {
		if _, err := ParseIntroduction(f.Payload[:n]); (err == nil) != (n == 18 || n == 36) {
			t.Errorf("%d bytes: %v", n, err)
		}
	}
	report := Report{Rows: []Row{{ID: "a", Direct: true}}, DirectLinks: []DirectLink{{Instance: ident.ID{1}, Wire: 2, Channels: 3}}}
	var back Report
	for i, want := range []string{"010161" + "090101", "0a" + one + "0b0102" + "0c0103", ""} {
		f := report.Frames(1)[i]
		if back.Add(f); hex.EncodeToString(f.Payload) != want {
			t.Errorf("got %x, want %s", f.Payload, want)
		}
	}
	if !reflect.DeepEqual(back, report) {
		t.Fatalf("read back as %+v", back)
	}
}

func FuzzIntroduction(f *testing.F) {
	f.Add(introduction.Frame().Payload)
	f.Fuzz(func(t *testing.T, payload []byte) {
		if i, err := ParseIntroduction(payload); err == nil {
			if again, err := ParseIntroduction(i.Frame().Payload); err != nil || again != i {
				t.Fatalf("%+v came back as %+v, %v", i, again, err)
			}
		}
	})
}

func FuzzService(f *testing.F) {
	f.Add(ServiceFrame(compat.Offered, "kv", "no").Payload)
	f.Add(ServiceFrame(compat.Offered, "k v", "\n").Payload)
	f.Fuzz(func(t *testing.T, payload []byte) {
		s, err := ParseService(payload)
		service, refusal := s.Name, s.Refusal
		if err == nil && (ident.CheckName("service", service) != nil || strings.ContainsAny(refusal, "\x1b\n")) {
			t.Fatalf("%q and %q passed", service, refusal)
		}
	})
}

func FuzzReport(f *testing.F) {
	f.Add(sample.Frames(1)[0].Payload, uint64(0))
	f.Add([]byte{}, uint64(math.MaxUint64))
	f.Fuzz(func(t *testing.T, payload []byte, number uint64) {
		var r Report
		if last := r.Add(&compat.Frame{Payload: payload, Ack: number, Limit: number}); last != (len(payload) == 0) || min(r.Channels, r.Resuming) < 0 {
			t.Fatalf("got %+v, last %v", r, last)
		}
		for _, row := range r.Rows {
			if min(row.KeptBytes, row.UnreadBytes) < 0 || strings.ContainsAny(row.ID+row.Kind+row.Origin+row.Target+row.WaitsOn, "\x1b\n") {
				t.Fatalf("got %+v", row)
			}
		}
	})
}
