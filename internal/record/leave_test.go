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
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/endpoint/endpointtest"
)

func TestTheBytesOfVersion2NeverChange(t *testing.T) {
	for want, h := range map[string]header{
		"02010000 00000000 0100000000000000 feffffffffffffff": {typ: typeReply, status: statusFailed, id: 1, value: 1<<64 - 2},
		"02030000 00000000 0100000000000000 0000000000000000": {typ: typeReply, status: statusNotBegun, id: 1},
		"02040000 00000000 0100000000000000 0000000000000000": {typ: typeReply, status: statusDropped, id: 1},
		"07000000 00000000 0900000000000000 0001000000000000": {typ: typeHandled, id: 9, value: 256},
		"08000000 00000000 0500000000000000 0000000000000000": {typ: typeLeft, id: 5},
		"08010000 00000000 0500000000000000 0000000000000000": {typ: typeLeft, status: statusExpected, id: 5},
		"09000000 06000000 0000000000000000 0000000000000000": {typ: typeMetadata, length: 6},
	} {
		got := head(h)
		if parsed, err := parseHeader((*[headerBytes]byte)(got)); hex.EncodeToString(got) != strings.ReplaceAll(want, " ", "") || parsed != h || err != nil {
			t.Errorf("%+v is %x, want %s; read back as %+v, %v", h, got, want, parsed, err)
		}
	}
}

func TestAServiceThatLeavesFinishesWhatItBeganAndNamesTheRest(t *testing.T) {
	f := newServiceOf(t, 2)
	f.send(short(typeCall, 1, "begun"))
	begun := f.next()
	f.send(head(header{typ: typeCall, id: 2, length: len(longBody)}), short(typeCall, 3, "waiting"))
	f.leave(HandingOver)
	f.send(short(typePiece, 0, longBody), short(typeCall, 4, "late"))
	if ran := f.serve(); ran != nil || f.settled() {
		t.Fatalf("%q ran after the service left, and settled is %v", ran, f.settled())
	}
	f.Do(func() { f.service.Finish(begun, []byte("done"), nil) })
	f.feed()
	if want := slices.Concat(mark(3, statusExpected), notBegun(2), notBegun(3), short(typeReply, 1, "done")); !bytes.Equal(f.stream, want) {
		t.Fatalf("the caller got\n%x, want\n%x", f.stream, want)
	}
	if f.settled() {
		t.Fatal("the service is settled before its caller has the last reply")
	}
	if f.acknowledge(); !f.settled() || f.service.heldBytes != 0 || f.service.Doubt() != nil {
		t.Fatalf("settled is %v with %d bytes held and the doubt %v", f.settled(), f.service.heldBytes, f.service.Doubt())
	}
	if _, err := f.service.Incoming(termsOf(7, 2)); !errors.Is(err, endpoint.ErrLeaving) {
		t.Fatalf("a new channel got %v", err)
	}
}

func TestTheMarkOfMessagesWaitsForTheOneThatRuns(t *testing.T) {
	f := newServiceOf(t, 2)
	f.send(short(typeMessage, 0, "a"), short(typeMessage, 0, "b"), short(typeMessage, 0, "c"))
	run := f.next()
	f.send(short(typeMessage, 0, "d"))
	if f.leave(HandingOver); len(f.stream) != 0 {
		t.Fatalf("%x was sent while a message was being handled", f.stream)
	}
	f.Do(func() { f.service.FinishRun(run, 2) })
	want := slices.Concat(handled(2, 2*(headerBytes+1)), mark(0, statusExpected))
	if ran := f.serve(); ran != nil || !bytes.Equal(f.stream, want) || f.service.heldBytes != 0 {
		t.Fatalf("%q ran, %d bytes are held, and the sender got\n%x, want\n%x", ran, f.service.heldBytes, f.stream, want)
	}
}

func TestAServiceThatClosesHandlesTheMessagesThatItHasAdmitted(t *testing.T) {
	f := newServiceOf(t, 2)
	f.send(short(typeMessage, 0, "a"), short(typeMessage, 0, "b"))
	f.leave(Closing)
	f.send(short(typeMessage, 0, "late"))
	want := slices.Concat(handled(2, 2*(headerBytes+1)), mark(0, 0))
	if ran := f.serve(); !slices.Equal(ran, []string{"a", "b"}) || !bytes.Equal(f.stream, want) {
		t.Fatalf("%q ran, and the sender got %x", ran, f.stream)
	}
}

func TestAnOldCallerThatRetriesDoesNotKeepALeavingServiceOpen(t *testing.T) {
	f := newServiceOf(t, 1)
	f.send(short(typeCall, 1, "begun"), short(typeMessage, 0, "arrived"))
	begun := f.next()
	f.leave(HandingOver)
	f.send(short(typeCall, 2, "late"))
	f.Do(func() { f.service.Finish(begun, nil, nil) })
	if ran := f.serve(); !slices.Equal(ran, []string{"arrived"}) || f.ended || !bytes.Contains(f.stream, []byte(closingText)) {
		t.Fatalf("%q ran, ended is %v, and the caller got %q", ran, f.ended, f.stream)
	}
	if f.send(short(typeCall, 3, "again")); !f.ended || !f.settled() {
		t.Fatal("the channel is still open, though its caller has every result")
	}
}

func TestAMarkThatNeverArrivesIsADoubt(t *testing.T) {
	f := newServiceOf(t, 2)
	f.Relink()
	f.leave(HandingOver)
	if f.Pass(endpointtest.ResumeWindow / 2); f.settled() {
		t.Fatal("the service is settled though its caller has not heard")
	}
	if f.Pass(endpointtest.ResumeWindow); !f.settled() || f.service.Doubt() == nil {
		t.Fatalf("settled is %v, and the doubt %v", f.settled(), f.service.Doubt())
	}
}

func TestMessagesThatArrivedFromASenderThatHasGoneAreHandled(t *testing.T) {
	f := newServiceOf(t, 2)
	const count = maxChannelJobs + 100
	if left := f.write(bytes.Repeat(short(typeMessage, 0, "m"), count), 1000); len(left) > 0 {
		t.Fatalf("%d bytes found no room", len(left))
	}
	f.feed(*channel.GoneFrame(f.path, "killed"))
	if ran := f.serve(); len(ran) != count || f.service.heldBytes != 0 || f.Quota.UsedBytes() != 0 {
		t.Fatalf("%d of %d ran; %d and %d bytes are held", len(ran), count, f.service.heldBytes, f.Quota.UsedBytes())
	}
}

type releaseCounter struct{ released int }

func (*releaseCounter) Cancelled()  {}
func (r *releaseCounter) Released() { r.released++ }

func TestRepliesThatACallerDoesNotTakeAreBoundedInBytes(t *testing.T) {
	const calls = 100
	reply := make([]byte, MaxMessageBytes)
	send := func() *far {
		f := newServiceOf(t, 2)
		for id := range uint64(calls) {
			f.send(short(typeCall, id+1, ""))
		}
		return f
	}

	t.Run("no further call begins", func(t *testing.T) {
		f, begun := send(), 0
		for job := f.next(); job != nil; job = f.next() {
			f.Do(func() { f.service.Finish(job, reply, nil) })
			begun++
		}
		if begun != pauseReplyBytes/MaxMessageBytes {
			t.Fatalf("%d calls began, and %d MiB are held", begun, f.service.heldBytes>>20)
		}
		if f.end(channel.Aborted, 0); f.next() != nil || f.service.heldBytes != 0 {
			t.Fatalf("%d bytes are held after the end", f.service.heldBytes)
		}
	})

	t.Run("those of calls that had begun are dropped", func(t *testing.T) {
		f, watcher := send(), new(releaseCounter)
		var jobs []*Job
		for job := f.next(); job != nil; job = f.next() {
			job.Watcher, jobs = watcher, append(jobs, job)
		}
		f.Do(func() {
			for _, job := range jobs {
				f.service.Finish(job, reply, nil)
			}
		})
		if f.Pass(stallTime - time.Second); watcher.released != 0 {
			t.Fatalf("%d replies were dropped after a short stall", watcher.released)
		}
		if f.Pass(2 * time.Second); f.service.heldBytes > maxReplyBytes+calls<<10 {
			t.Fatalf("%d MiB are held", f.service.heldBytes>>20)
		}
		f.feed()
		for range 8 {
			f.feed(compat.Frame{Kind: compat.Data, Path: f.path, Offset: f.offset, Ack: uint64(len(f.stream)), Limit: 1 << 40})
		}
		if !bytes.Contains(f.stream, []byte("its reply was dropped")) {
			t.Fatal("the caller is not told")
		}
		if f.end(channel.Aborted, 0); watcher.released != calls || f.service.heldBytes != 0 {
			t.Fatalf("%d of %d were released, and %d bytes are held", watcher.released, calls, f.service.heldBytes)
		}
	})
}

func TestMetadataOutOfPlaceEndsItsChannel(t *testing.T) {
	metadata := short(typeMetadata, 0, "m")
	for name, c := range map[string]struct {
		version uint64
		stream  []byte
	}{
		"in version 1":  {1, metadata},
		"twice":         {2, slices.Concat(metadata, metadata)},
		"before a sync": {2, slices.Concat(metadata, short(typeSync, 0, ""))},
		"too large":     {2, head(header{typ: typeMetadata, length: MaxMetadataBytes + 1})},
	} {
		f := newServiceOf(t, c.version)
		if f.send(c.stream); !f.ended {
			t.Errorf("%s: the channel is still open", name)
		}
	}
}
