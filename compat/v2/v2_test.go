package v2

import (
	"bytes"
	"encoding/hex"
	"math"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/compat/compattest"
)

func TestContract(t *testing.T)   { compattest.Run(t, Adapter{}) }
func FuzzHello(f *testing.F)      { compattest.FuzzHello(f, Adapter{}) }
func FuzzDecode(f *testing.F)     { compattest.FuzzDecode(f, Adapter{}) }
func BenchmarkCodec(b *testing.B) { compattest.Benchmark(b, Adapter{}) }

// nearWrap is wire 2 on a link that has carried almost 2^16 messages each way.
type nearWrap struct{ Adapter }

func (a nearWrap) Start(local compat.Limits, peerHello []byte) (compat.Codec, error) {
	started, err := a.Adapter.Start(local, peerHello)
	if err != nil {
		return nil, err
	}
	c := &started.(*codec).credit
	c.start(c.window, c.peerWindow, math.MaxUint16-5)
	return started, nil
}

func TestContractHoldsWhileCountersWrap(t *testing.T) { compattest.Run(t, nearWrap{}) }

func TestWidestWindowSurvivesSeveralWraps(t *testing.T) {
	var from, to credit
	from.start(minWindow, maxWindow, 0)
	to.start(maxWindow, minWindow, 0)
	for total := 0; total < 4<<16; {
		burst := 0
		for ; from.maySend(); burst++ {
			if err := to.receive(from.send(), false); err != nil {
				t.Fatal(err)
			}
		}
		to.reposted()
		if burst < maxWindow-1 || burst > maxWindow || !to.owesGrant() {
			t.Fatalf("after %d messages a burst had %d", total, burst)
		}
		if err := from.receive(to.send(), true); err != nil {
			t.Fatal(err)
		}
		from.reposted()
		total += burst
	}
}

func unhex(t *testing.T, text string) []byte {
	t.Helper()
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestBytesAreFrozen(t *testing.T) {
	expect := func(what string, got []byte, want string) {
		t.Helper()
		if !bytes.Equal(got, unhex(t, want)) {
			t.Errorf("%s is %x, want %s", what, got, want)
		}
	}
	expect("the hello", Adapter{}.Hello(compattest.Roomy), "01 01 40  02 03 808004")

	a, b := compattest.Connect(t, Adapter{}, compattest.Smallest, compattest.Smallest)
	a.Write(&compat.Frame{Kind: compat.Data, Flags: compat.Fin, Path: 3, Offset: 0x0102, Limit: 0x010000, Payload: []byte("hello")})
	a.Write(&compat.Frame{Kind: compat.Ping, Offset: 1 << 48})
	a.Flush()
	expect("the message", b.Inbox[0], "0400  01 01 1116 03 0201 000001 05 68656c6c6f  10 00 3800 0000000000000100")
	a.Write(&compat.Frame{Kind: compat.Data})
	a.Flush()
	expect("an empty frame", b.Inbox[1], "0400  01 00 0000")
	b.Receive()
	b.Flush()
	expect("the grant", a.Inbox[0], "0600")
}

func ping(e *compattest.End) bool {
	defer e.Flush()
	return e.Write(&compat.Frame{Kind: compat.Ping})
}

func TestLastCreditIsKeptForAMessageThatGrants(t *testing.T) {
	a, b := compattest.Connect(t, Adapter{}, compattest.Smallest, compattest.Smallest)
	for i, want := range []bool{true, true, true, false} {
		if ping(a) != want {
			t.Fatalf("message %d: sent is not %v", i, want)
		}
	}
	ping(b)
	a.Receive()
	if !ping(a) || ping(a) {
		t.Fatal("a message that grants must get the last credit, and no more")
	}
}

func TestGrantWaitsForHalfAWindow(t *testing.T) {
	a, b := compattest.Connect(t, Adapter{}, compattest.Smallest, compattest.Roomy)
	for range compattest.Roomy.Receives / 2 {
		if len(a.Inbox) > 0 {
			t.Fatalf("a grant came after %d messages", len(b.Frames))
		}
		ping(a)
		b.Receive()
		b.Flush()
	}
	if len(a.Inbox) != 1 {
		t.Fatalf("%d grants came after half a window", len(a.Inbox))
	}
}

func TestCutsLeaveNoSlivers(t *testing.T) {
	for fill := 6000; fill < 8300; fill += 7 {
		a, b := compattest.Connect(t, Adapter{}, compattest.Smallest, compattest.Roomy)
		for _, size := range []int{fill, 2000, 9000} {
			a.Write(&compat.Frame{Kind: compat.Data, Payload: make([]byte, size)})
		}
		a.Flush()
		b.Receive()
		for _, f := range b.Frames {
			if len(f.Payload) < minPieceBytes {
				t.Fatalf("after %d bytes came a piece of %d", fill, len(f.Payload))
			}
		}
		if len(b.Frames) < 4 {
			t.Fatal("nothing was cut")
		}
	}
}

func TestSmallFramesShareAMessageEvenWhenRoomIsShort(t *testing.T) {
	a, b := compattest.Connect(t, Adapter{}, compattest.Roomy, compattest.Roomy)
	a.RoomBytes = 5000
	for range 50 {
		a.Write(&compat.Frame{Kind: compat.Data, Payload: make([]byte, 64)})
	}
	a.Flush()
	if b.Decode(1); len(b.Frames) != 50 {
		t.Fatalf("the first message holds %d frames of 50", len(b.Frames))
	}
}

func TestBrokenRulesAreNamed(t *testing.T) {
	const frame = "0400 10000000"
	for _, test := range []struct {
		want     string
		messages []string
	}{
		{"from 4 to 3", []string{"0300"}},
		{"from 4 to 6", []string{"0600"}},
		{"neither a frame nor a grant", []string{"0400"}},
		{"last credit", []string{frame, frame, frame, frame}},
		{"overspent", []string{frame, frame, frame, "0500", "0500 10000000"}},
		{"no kind", []string{"0400 00000000"}},
		{"reserved bit", []string{"0400 01000080"}},
		{"cut short", []string{"0400 01000070 ffffffffffffffff"}},
		{"above the limit", []string{"0400 02000020 0110" + strings.Repeat("00", 4097)}},
		{"not 2 to 8192", []string{strings.Repeat("00", 8193)}},
	} {
		a, _ := compattest.Connect(t, Adapter{}, compattest.Smallest, compattest.Smallest)
		ping(a) // lets the peer raise its limit by one
		for i, msg := range test.messages {
			err := a.Codec.Decode(unhex(t, msg), a)
			if last := i == len(test.messages)-1; last != (err != nil) || last && !strings.Contains(err.Error(), test.want) {
				t.Errorf("%q: message %d gave %v", test.want, i, err)
			}
		}
	}
}

func TestHelloSkipsWhatIsOptionalAndRefusesTheRest(t *testing.T) {
	for want, h := range map[string]hello{
		"":                {window: 4, messageBytes: 1 << 62, optionalFeatures: 0xff},
		"features 0x10":   {window: 4, messageBytes: 8192, requiredFeatures: 0x10},
		"window is 3":     {window: 3, messageBytes: 8192},
		"window is 16385": {window: maxWindow + 1, messageBytes: 8192},
		"size is 8191":    {window: 4, messageBytes: 8191},
	} {
		unknownField := []byte{99, 2, 0xff, 0xff}
		_, err := Adapter{}.Start(compattest.Smallest, h.append(unknownField))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, want %q", h, err, want)
		}
	}
}
