package handover

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/tagged"
)

// samples has a message of each kind, with every field set.
func samples() []Message {
	target := ident.Target{Service: "db", Node: "b"}
	return []Message{
		&Hello{FormatMin: 1, FormatMax: 2, Release: "0.2.0", Check: true},
		&Offer{
			Format: 1, Node: "a", Cluster: "c", Boot: ident.ID{1}, Release: "0.1.0", Instance: ident.ID{2}, Sockets: 300, Listeners: 1,
			Uptime: 1000 * time.Hour,
			Files:  []File{{"lock", "", Describe(7)}, {"tcp", "127.0.0.1:7470", Describe(8)}},
			Members: []Member{{
				Node: "b", Boot: ident.ID{3}, Address: "127.0.0.2:7470", Release: "0.1.1", WireMin: 1, WireMax: 2,
				Transports: []string{"shm", "tcp"}, ShmPath: "/run/b", RCAddress: "127.0.0.2:1", PeerReleases: ">= 0.1",
				KeyFingerprints: []string{"ab"}, State: "alive", Linked: true,
			}},
			Clients: []Client{{PID: 99, Release: "0.1.2", WireMin: 1, WireMax: 2, Services: []string{"blocks"}}},
		},
		&Listener{"unix", "/run/db", Describe(9)},
		&Freeze{},
		&Endpoint{
			Sockets: 1, Routes: []Route{{Exposed: true, Network: "tcp", Address: "127.0.0.1:6379", Target: target, Total: 5, Failures: 1, LastError: "refused"}},
			Graves: []Grave{{ident.ID{4}, channel.Finished}},
		},
		&Sockets{[]Socket{{
			Route: 1, Socket: Describe(10), Dialling: true, ReadEnded: true, WriteEnded: true, TimeLeft: time.Second,
			Channel: channel.State{
				Terms: channel.Terms{
					Target: target, Instance: ident.ID{5}, Channel: ident.ID{6}, Token: ident.ID{7},
					Generation: 3, Kind: channel.Stream, Origin: "a", ResumeWindow: time.Minute,
				},
				Opener: true, Confirmed: true, Ended: true, Quiet: 2 * time.Second,
				Kept: []byte("kept"), Acked: 1000, Sent: 1002, WrittenBytes: 1004, WriteClosed: true, FlightBytes: 4096,
				Unread: []byte("unread"), ReceivedBytes: 1 << 40, ReadClosed: true, WindowBytes: 8192,
			},
		}}},
		&Ready{},
		&Go{Describe(11)},
		&Released{},
		&Serving{"5f0c"},
		&Refusal{"no"},
		&Advance{},
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Released binaries read and write these bytes: lines may be added, never changed.
func TestFormat1IsFrozen(t *testing.T) {
	golden, err := os.ReadFile("testdata/format1.hex")
	must(t, err)
	lines := strings.Split(strings.TrimSpace(string(golden)), "\n")
	if len(lines) != len(kinds) {
		t.Errorf("%d golden messages for %d kinds", len(lines), len(kinds))
	}
	for i, m := range samples() {
		encoded, fds := Encode(m)
		if got := fmt.Sprintf("%v %x", m.Kind(), encoded); i >= len(lines) || got != lines[i] {
			t.Errorf("not the golden line:\n%s", got)
			continue
		}
		frozen, err := hex.DecodeString(strings.Fields(lines[i])[1])
		must(t, err)
		if got, err := decode(m.Kind(), frozen[headerBytes:], fds); err != nil || !reflect.DeepEqual(got, m) {
			t.Errorf("%v reads as %+v, %v", m.Kind(), got, err)
		}
	}
}

func TestFieldsOfALaterReleaseAreSkipped(t *testing.T) {
	for _, m := range samples() {
		encoded, fds := Encode(m)
		body := append(tagged.String(nil, 900, "later"), encoded[headerBytes:]...)
		if got, err := decode(m.Kind(), body, fds); err != nil || !reflect.DeepEqual(got, m) {
			t.Errorf("%v reads as %+v, %v", m.Kind(), got, err)
		}
	}
	got, err := decode(KindSockets, tagged.Bytes(nil, 1, tagged.Uint(tagged.Uint(nil, 900, 1), 1, 4)), nil)
	if want := (&Sockets{[]Socket{{Route: 4}}}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("a nested record reads as %+v, %v", got, err)
	}
}

func TestHighestSharedFormatIsChosen(t *testing.T) {
	if format, err := (&Hello{FormatMin: 1, FormatMax: 9}).Format(); format != FormatMax || err != nil {
		t.Errorf("got format %d, %v", format, err)
	}
	if _, err := (&Hello{FormatMin: 8, FormatMax: 9}).Format(); err == nil || !strings.Contains(err.Error(), "8-9") {
		t.Errorf("got %v, want an error that names both ranges", err)
	}
}

func pipe(t *testing.T) (ends [2]Conn) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	must(t, err)
	for i, fd := range fds {
		file := os.NewFile(uintptr(fd), "pipe")
		conn, err := net.FileConn(file)
		must(t, errors.Join(err, file.Close()))
		t.Cleanup(func() { _ = conn.Close() })
		must(t, conn.SetDeadline(time.Now().Add(30*time.Second)))
		ends[i] = Conn{conn.(*net.UnixConn)}
	}
	return ends
}

func TestUnknownMessageIsSkippedAndItsDescriptorClosed(t *testing.T) {
	link, witness := pipe(t), pipe(t)
	lent, err := Borrow(witness[0])
	must(t, err)
	later, fds := Encode(&Go{lent})
	binary.BigEndian.PutUint16(later[4:], 900)
	_, _, err = link[0].WriteMsgUnix(later, unix.UnixRights(fds...), nil)
	must(t, errors.Join(err, link[0].Send(&Ready{}), witness[0].Close()))
	_, err = Expect[*Ready](link[1])
	must(t, err)
	if _, err := witness[1].Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the descriptor is still open: %v", err)
	}
}

func TestMessageCutAtAnyByteIsAnError(t *testing.T) {
	whole, _ := Encode(samples()[0])
	for n := range whole {
		link := pipe(t)
		_, err := link[0].Write(whole[:n])
		must(t, errors.Join(err, link[0].Close()))
		if m, err := link[1].Receive(); err == nil {
			t.Errorf("%d of %d bytes read as %+v", n, len(whole), m)
		}
	}
}

type nowhere struct{ channel.Output }

func FuzzDecode(f *testing.F) {
	for _, m := range samples() {
		encoded, _ := Encode(m)
		f.Add(uint16(m.Kind()), encoded[headerBytes:])
	}
	f.Fuzz(func(t *testing.T, kind uint16, body []byte) {
		m, err := decode(Kind(kind), body, []int{1000, 1001})
		if err != nil || m == nil {
			return
		}
		if batch, ok := m.(*Sockets); ok {
			for _, s := range batch.Sockets {
				c, err := channel.Restore(&s.Channel, 0, &channel.Quota{LimitBytes: 1 << 20}, nowhere{})
				if err == nil && !bytes.Equal(c.Snapshot(0).Unread, s.Channel.Unread) {
					t.Fatal("a restored channel has other bytes")
				}
			}
		}
		once, fds := Encode(m)
		again, err := decode(m.Kind(), once[headerBytes:], fds)
		if err != nil {
			return // a socket without terms, which no writer makes
		}
		if twice, _ := Encode(again); !bytes.Equal(once, twice) {
			t.Fatalf("%x became %x", once, twice)
		}
	})
}
