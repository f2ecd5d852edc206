package table

import (
	"encoding/hex"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/listing"
	"github.com/seamgate/seamgate/internal/tagged"
)

var golden = Message{
	Node: "a", From: ident.ID{0xa1}, To: ident.ID{0xb1}, Version: 300, Holds: 2, Ask: true, Stream: true,
	Updates: []Update{{
		Page: Page{Node: "a", Boot: ident.ID{0xa1}, Version: 300, Draining: true, Starting: true, Services: []Service{
			{Name: "pg", Instance: ident.ID{0xc1}, State: listing.Unfit}, {Name: "s3", State: listing.Absent},
		}},
		Base: 7, Removed: []string{"old"}, DownFor: 5 * time.Millisecond,
	}},
}

// These bytes are released: a later build must read them, and write them for this message.
const goldenHex = `
	01 01 61
	02 10 a1000000000000000000000000000000
	03 10 b1000000000000000000000000000000
	04 02 ac02  05 01 02  06 01 01  07 01 01
	08 4e
		01 01 61
		02 10 a1000000000000000000000000000000
		03 02 ac02  04 01 07  05 01 01  06 01 01
		07 19  01 02 7067  02 10 c1000000000000000000000000000000  03 01 01
		07 07  01 02 7333  03 01 02
		08 03 6f6c64
		09 01 05`

func TestAMessageHasItsGoldenBytes(t *testing.T) {
	list := golden.Encode()
	if got, want := hex.EncodeToString(list), strings.Join(strings.Fields(goldenHex), ""); got != want {
		t.Fatalf("got  %s\nwant %s", got, want)
	}
	if m, err := Parse(tagged.String(list, 99, "from a later release")); err != nil || !reflect.DeepEqual(m, golden) {
		t.Errorf("read as %+v, %v", m, err)
	}
	for size := range len(list) {
		if m, err := Parse(list[:size]); err == nil && len(m.Updates) > 0 {
			t.Errorf("the first %d bytes gave an update", size)
		}
	}
}

func TestAMalformedUpdateIsRefused(t *testing.T) {
	for want, spoil := range map[string]func(*Update){
		"node name is empty": func(u *Update) { u.Node = "" },
		"no boot":            func(u *Update) { u.Boot = ident.ID{} },
		"no new version":     func(u *Update) { u.Base = u.Version },
		"holds '\\x1b'":      func(u *Update) { u.Services = []Service{{Name: "\x1b[2J"}} },
		"b is out of order":  func(u *Update) { u.Services = []Service{{Name: "b"}, {Name: "b"}} },
		"a is out of order":  func(u *Update) { u.Removed = []string{"b", "a"} },
		"over 4096":          func(u *Update) { u.Services = numbered(MaxServices + 1) },
	} {
		u := golden.Updates[0]
		spoil(&u)
		if _, err := Parse(u.appendTo(nil)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}

func TestAStateOfALaterReleaseCountsAsUnfit(t *testing.T) {
	u := golden.Updates[0]
	u.Services = []Service{{Name: "pg", State: 77}}
	if m, err := Parse(u.appendTo(nil)); err != nil || m.Updates[0].Services[0].State != listing.Unfit {
		t.Errorf("got %+v, %v", m, err)
	}
}

func numbered(count int) []Service {
	services := make([]Service, count)
	for i := range services {
		services[i] = Service{Name: fmt.Sprintf("svc%04d", i), Instance: ident.ID{1}}
	}
	return services
}

// FuzzParse also gives what it reads to a table, whose bound and order must hold.
func FuzzParse(f *testing.F) {
	f.Add(golden.Encode())
	whole := golden.Updates[0]
	whole.Base, whole.Version = 0, 7
	f.Add(EncodeWithin([]Update{whole, golden.Updates[0]}, PacketBytes))
	f.Fuzz(func(t *testing.T, list []byte) {
		m, err := Parse(list)
		if err != nil {
			return
		}
		if again, err := Parse(m.Encode()); err != nil || !reflect.DeepEqual(again, m) {
			t.Fatalf("%+v came back as %+v, %v", m, again, err)
		}
		for _, take := range []func(*Table){func(b *Table) { b.Restore(0, m.Updates) }, func(*Table) {}} {
			b := New(Config{Node: "b", Boot: golden.To, ResumeWindow: time.Minute, LimitBytes: 300})
			take(b)
			b.SetMembers(0, []Member{{Node: "a", Boot: golden.From, Support: Supported}})
			b.Receive(0, &m)
			b.Step(time.Second)
			checkInvariants(t, b)
		}
	})
}
