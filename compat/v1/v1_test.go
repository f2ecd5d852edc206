package v1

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

// nearWrap is wire 1 on a link that has carried almost 2^32 messages each way.
type nearWrap struct{ Adapter }

func (a nearWrap) Start(local compat.Limits, peerHello []byte) (compat.Codec, error) {
	started, err := a.Adapter.Start(local, peerHello)
	if err != nil {
		return nil, err
	}
	const count = math.MaxUint32 - 2
	c := &started.(*codec).credit
	c.requestsSent.Store(count)
	c.repliesSent.Store(count)
	c.requestsReceived, c.repliesReceived = count, count
	c.reposted()
	return started, nil
}

func TestContractHoldsWhileCountersWrap(t *testing.T) { compattest.Run(t, nearWrap{}) }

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
	expect("the hello", Adapter{}.Hello(compat.Limits{Receives: 5, MaxMessageBytes: 1 << 20}), "00000002 00000003")

	a, b := compattest.Connect(t, Adapter{}, compattest.Smallest, compattest.Smallest)
	a.Write(&compat.Frame{Kind: compat.Ping})
	a.Write(&compat.Frame{Kind: compat.Data, Flags: compat.Fin, Path: 3, Offset: 0x0102, Ack: 4, Limit: 0x010000, Payload: []byte("hello")})
	expect("the second request", b.Inbox[1],
		"01 01 01 00 00000001 0000000000000003 0000000000000102 0000000000000004 0000000000010000 00000005 68656c6c6f 000000")
	b.Receive()
	b.Flush()
	expect("the second reply", a.Inbox[1], "02 00 00 00 00000001"+strings.Repeat("00", 36))
}

func TestMessagesStayWithin8KiBOnAnyLink(t *testing.T) {
	a, b := compattest.Connect(t, Adapter{}, compattest.Roomy, compattest.Roomy)
	a.Write(&compat.Frame{Kind: compat.Data, Payload: make([]byte, 8149)})
	if len(b.Inbox) != 2 || len(b.Inbox[0]) != 8192 || len(b.Inbox[1]) != 48 {
		t.Fatalf("%d messages, the first of %d bytes", len(b.Inbox), len(b.Inbox[0]))
	}
}

func TestReplyWaitsForTheRepostButNotForCredit(t *testing.T) {
	a, b := compattest.Connect(t, Adapter{}, compattest.Smallest, compattest.Smallest)
	ping := &compat.Frame{Kind: compat.Ping}
	for _, want := range []bool{true, true, false} {
		if b.Write(ping) != want {
			t.Fatal("the window is not 2")
		}
	}
	a.Write(ping)
	b.Decode(1)
	if b.Flush(); len(a.Inbox) != 2 {
		t.Fatal("the reply went out before its receive was posted again")
	}
	b.Release()
	if b.Write(ping) || len(a.Inbox) != 3 || messageType(a.Inbox[2][0]) != reply {
		t.Fatal("the reply queued behind a blocked request")
	}
}

func TestBrokenRulesAreNamed(t *testing.T) {
	message := func(typ messageType, sequence uint32, kind compat.Kind, payloadBytes int) []byte {
		msg := make([]byte, messageBytes(payloadBytes))
		putMessage(msg, typ, sequence, &compat.Frame{Kind: kind, Payload: make([]byte, payloadBytes)})
		return msg
	}
	for want, msg := range map[string][]byte{
		"unknown message type":  message(3, 0, compat.Data, 0),
		"carries no frame":      message(request, 0, 0, 0),
		"in place of request 0": message(request, 1, compat.Data, 0),
		"above the limit":       message(request, 0, compat.Open, compat.MaxControlBytes+1),
		"not 44 to 8192":        message(request, 0, compat.Data, maxPayloadBytes+1),
		"claims a payload":      append(message(request, 0, compat.Data, 4), 0, 0, 0, 0),
		"answers no request":    message(reply, 0, 0, 0),
		"in place of reply 0":   message(reply, 1, 0, 0),
		"reply carries a frame": message(reply, 0, compat.Data, 0),
	} {
		a, _ := compattest.Connect(t, Adapter{}, compattest.Roomy, compattest.Roomy)
		if err := a.Codec.Decode(msg, a); err == nil || !strings.Contains(err.Error(), want) || len(a.Frames) > 0 {
			t.Errorf("got %v and %d frames, want %q", err, len(a.Frames), want)
		}
	}
}

func TestHelloWithoutCreditIsRejected(t *testing.T) {
	for _, hello := range []string{"00000000 00000001", "00000001 00000000"} {
		if _, err := (Adapter{}).Start(compattest.Smallest, unhex(t, hello)); err == nil {
			t.Errorf("%s was accepted", hello)
		}
	}
}
