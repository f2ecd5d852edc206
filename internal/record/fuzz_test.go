package record

import (
	"errors"
	"slices"
	"testing"

	"github.com/seamgate/seamgate/internal/channel"
)

func FuzzStreamIntoAService(f *testing.F) {
	f.Add(mixed, uint8(200))
	f.Add(slices.Concat(short(typeMessage, 0, "m"), short(typeSync, 0, ""), short(typeCall, 5, "c")), uint8(0))
	f.Add(slices.Concat(head(header{typ: typeCall, id: 1, length: 1 << 20}), short(typePiece, 0, "p"), short(typeAbort, 0, "")), uint8(7))
	f.Fuzz(func(t *testing.T, stream []byte, frameBytes uint8) {
		caller := newService(t)
		for piece := range slices.Chunk(stream, 64*(int(frameBytes)+1)) {
			caller.write(piece, int(frameBytes)+1)
			caller.serve()
		}
		caller.end(channel.Aborted, 0)
		caller.serve()
		if s := caller.service; s.heldBytes != 0 || s.stalled.Len() != 0 || caller.Quota.UsedBytes() != 0 {
			t.Fatalf("the service holds %d bytes and its channels %d; %d are stalled", s.heldBytes, caller.Quota.UsedBytes(), s.stalled.Len())
		}
	})
}

func FuzzStreamIntoACaller(f *testing.F) {
	f.Add(slices.Concat(short(typeReply, 3, "c"), short(typeReply, 1, ""), short(typeReply, 2, "b")), uint8(30))
	f.Add(slices.Concat(head(header{typ: typeReply, id: 2, length: 1 << 20}), short(typePiece, 0, "p"), short(typeAbort, 0, ""), short(typeReply, 2, "")), uint8(26))
	f.Add(slices.Concat(head(header{typ: typeReply, id: 1, status: statusRefused}), short(typeReply, 1, "")), uint8(0))
	f.Fuzz(func(t *testing.T, stream []byte, cancelAt uint8) {
		service := newTarget(t)
		c := NewCaller(service.Endpoint, target, &service.Quota)
		calls := []*testCall{service.call(c, "a"), service.call(c, "b"), service.call(c, longBody)}
		service.accept()
		at := min(int(cancelAt), len(stream))
		service.send(stream[:at])
		service.Do(func() { calls[1].Cancel(errors.New("no patience")) })
		service.send(stream[at:])
		service.Do(func() { c.Close(errors.New("closed")) })
		for i, call := range calls {
			if call.dones != 1 || call.Err != nil && errors.Is(call.Err, ErrNotDelivered) == errors.Is(call.Err, ErrOutcomeUnknown) {
				t.Fatalf("call %d was done %d times, with %v", i, call.dones, call.Err)
			}
		}
		if used := service.Quota.UsedBytes(); used != 0 {
			t.Fatalf("%d bytes stay reserved", used)
		}
	})
}

func FuzzStreamIntoASender(f *testing.F) {
	f.Add(slices.Concat(short(typeHandled, 1, ""), short(typeHandled, 2, "")))
	f.Add(slices.Concat(short(typeHandled, 1, ""), short(typeHandled, 0, "")))
	f.Add(short(typeHandled, 3, ""))
	f.Fuzz(func(t *testing.T, stream []byte) {
		service := newTarget(t)
		s := NewSender(service.Endpoint, target, &service.Quota)
		dones := 0
		flush := Op{Done: func() { dones++ }}
		service.Do(func() {
			_, _ = s.TrySend([]byte("a"))
			_, _ = s.TrySend([]byte(longBody))
			s.Flush(&flush)
		})
		service.accept()
		service.send(stream)
		service.Do(func() { s.Close(errors.New("closed")) })
		confirmed := false
		for record := range slices.Chunk(stream, headerBytes) {
			if len(record) == headerBytes {
				h, _ := parseHeader((*[headerBytes]byte)(record))
				confirmed = confirmed || h.typ == typeHandled && h.id == 2
			}
		}
		if dones != 1 || flush.Err == nil && !confirmed || s.copiedBytes != 0 || service.Quota.UsedBytes() != 0 {
			t.Fatalf("the flush was done %d times with %v, and %d bytes of copies are left", dones, flush.Err, s.copiedBytes)
		}
	})
}
