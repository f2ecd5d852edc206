package record

import (
	"bytes"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
)

var longBody = strings.Repeat("L", WholeBytes+1)

// mixed has a short call and a message pass between the pieces of a long call.
var mixed = slices.Concat(
	head(header{typ: typeCall, id: 1, length: len(longBody)}), short(typePiece, 0, longBody[:10]),
	short(typeCall, 2, "quick"), short(typeMessage, 0, ""), short(typePiece, 0, longBody[10:]))

func TestTheBytesOfAHeaderNeverChange(t *testing.T) {
	for want, h := range map[string]header{
		"01000000 05000000 0201000000000000 00ca9a3b00000000": {typ: typeCall, length: 5, id: 258, timeout: time.Second},
		"02000000 00000004 0100000000000000 0000000000000000": {typ: typeReply, status: statusOK, length: MaxMessageBytes, id: 1},
		"02010000 00000000 0100000000000000 0000000000000000": {typ: typeReply, status: statusFailed, id: 1},
		"02020000 00000000 0100000000000000 0000000000000000": {typ: typeReply, status: statusRefused, id: 1},
		"03000000 00400000 0000000000000000 0000000000000000": {typ: typeMessage, length: WholeBytes},
		"04000000 01000000 0000000000000000 0000000000000000": {typ: typePiece, length: 1},
		"05000000 00000000 0000000000000000 0000000000000000": {typ: typeAbort},
		"06000000 00000000 0000000000000000 0000000000000000": {typ: typeSync},
		"07000000 00000000 0900000000000000 0000000000000000": {typ: typeHandled, id: 9},
	} {
		got := head(h)
		if parsed, err := parseHeader((*[headerBytes]byte)(got)); hex.EncodeToString(got) != strings.ReplaceAll(want, " ", "") || parsed != h || err != nil {
			t.Errorf("%+v is %x, want %s; read back as %+v, %v", h, got, want, parsed, err)
		}
	}
}

func TestARecordRunsWithItsLastByteAndNoEarlier(t *testing.T) {
	f := newService(t)
	want := map[int][]string{87: {"quick"}, 111: {""}, len(mixed): {longBody}}
	for n := range len(mixed) {
		f.write(mixed[n:n+1], 1)
		if got := f.serve(); !slices.Equal(got, want[n+1]) {
			t.Fatalf("after %d bytes, %.20q ran", n+1, got)
		}
	}
	replies := slices.Concat(short(typeReply, 2, "quick"), head(header{typ: typeReply, id: 1, length: len(longBody)}), short(typePiece, 0, longBody))
	if !bytes.Equal(f.stream, replies) {
		t.Fatalf("the replies are %.100x", f.stream)
	}
}

func TestAStreamThatBreaksTheRulesEndsItsChannel(t *testing.T) {
	long := head(header{typ: typeMessage, length: WholeBytes + 1})
	for name, stream := range map[string][]byte{
		"an unknown type":        short(99, 0, ""),
		"a reply to a service":   short(typeReply, 1, ""),
		"an id that repeats":     slices.Concat(short(typeCall, 1, ""), short(typeCall, 1, "")),
		"a record too large":     head(header{typ: typeCall, id: 1, length: MaxMessageBytes + 1}),
		"a piece of nothing":     short(typePiece, 0, "x"),
		"an abort of nothing":    short(typeAbort, 0, ""),
		"a piece beyond the end": slices.Concat(long, head(header{typ: typePiece, length: WholeBytes + 2})),
		"two long records":       slices.Concat(long, long),
	} {
		f := newService(t)
		f.send(stream)
		if f.serve(); !f.ended || f.service.heldBytes != 0 {
			t.Errorf("%s: ended is %v, and %d bytes are held", name, f.ended, f.service.heldBytes)
		}
	}
}

func TestAnAbortedOrCancelledCallNeverRuns(t *testing.T) {
	f := newService(t)
	f.feed(compat.Frame{Kind: compat.Note, Path: f.path, Payload: []byte{2, 0, 0, 0, 0, 0, 0, 0}})
	f.send(head(header{typ: typeCall, id: 1, length: len(longBody)}), short(typeAbort, 0, ""), short(typeCall, 2, "cancelled"), short(typeCall, 3, "wanted"))
	if got := f.serve(); !slices.Equal(got, []string{"wanted"}) || !bytes.HasPrefix(f.stream, []byte{byte(typeReply), byte(statusRefused)}) {
		t.Fatalf("%q ran, and the replies are %q", got, f.stream)
	}
}

func TestALostChannelTellsEachCallTheTruth(t *testing.T) {
	f := newTarget(t)
	c := NewCaller(f.Endpoint, target, &f.Quota)
	answered, sent, cancelled := f.call(c, "a"), f.call(c, "b"), f.call(c, "c")
	f.accept()
	f.send(short(typeReply, 1, "A"))
	f.Do(func() { cancelled.Cancel(errors.New("no patience")) })
	if f.feed(); !bytes.Equal(f.notes, []byte{3, 0, 0, 0, 0, 0, 0, 0}) {
		t.Errorf("the notes are %x", f.notes)
	}
	halfSent := f.call(c, strings.Repeat("x", 1<<20))
	f.end(channel.Aborted, 0)
	for call, want := range map[*testCall]error{answered: nil, sent: ErrOutcomeUnknown, cancelled: ErrOutcomeUnknown, halfSent: ErrNotDelivered} {
		if call.dones != 1 || !errors.Is(call.Err, want) {
			t.Errorf("call %d was done %d times with %v, want %v", call.item.id, call.dones, call.Err, want)
		}
	}
}

func TestACallThatCrossedAFarewellGoesToTheSuccessor(t *testing.T) {
	f := newTarget(t)
	c := NewCaller(f.Endpoint, target, &f.Quota)
	arrived, crossed := f.call(c, "a"), f.call(c, "b")
	f.accept()
	f.end(channel.Closed, headerBytes+1)
	f.path, f.stream = 3, nil
	f.accept()
	if !errors.Is(arrived.Err, ErrOutcomeUnknown) || crossed.dones != 0 || !bytes.Equal(f.stream, short(typeCall, 3, "b")) {
		t.Fatalf("the calls have %v and %v, and the successor got %q", arrived.Err, crossed.Err, f.stream)
	}
}

func TestALostMessageFailsSendsUntilAFlushReportsIt(t *testing.T) {
	f := newTarget(t)
	s := NewSender(f.Endpoint, target, &f.Quota)
	send := func() (err error) {
		f.Do(func() { _, err = s.TrySend([]byte("m")) })
		return err
	}
	_ = send()
	f.accept()
	f.end(channel.Unknown, 0)
	if err := send(); !errors.Is(err, ErrNotDelivered) || errors.Is(err, ErrOutcomeUnknown) {
		t.Fatalf("the send after the loss gave %v", err)
	}
	flush := Op{Done: func() {}}
	f.Do(func() { s.Flush(&flush) })
	if err := send(); !errors.Is(flush.Err, ErrOutcomeUnknown) || err != nil {
		t.Fatalf("the flush gave %v, and the send after it %v", flush.Err, err)
	}
}
