package record

import (
	"bytes"
	"context"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/compat"
)

func TestAReplayDoesNotReadARequestThatItsCallerHasTakenBack(t *testing.T) {
	f := newTarget(t)
	c, request := NewCaller(f.Endpoint, target, &f.Quota), bytes.Repeat([]byte("R"), minLentBytes)
	call := &Call{Done: func() {}}
	f.Do(func() { c.Start(call, request, 0) })
	f.accept()
	sent := f.stream
	if !bytes.Contains(sent, request[:WholeBytes]) {
		t.Fatalf("only %d bytes were sent", len(sent))
	}
	f.Do(func() { call.Cancel(context.Canceled) })
	clear(request)

	f.Relink()
	f.path, f.stream = 3, nil
	f.accept()
	if !bytes.HasPrefix(f.stream, sent) {
		t.Fatalf("the replay of %d bytes differs from the %d that were sent first", len(f.stream), len(sent))
	}
}

// An echo's reply is the job's own buffer, which a replay would read again.
func TestAJobKeepsItsBufferUntilItsLongReplyIsAcknowledged(t *testing.T) {
	f, body := newService(t), strings.Repeat("R", minLentBytes)
	f.send(head(header{typ: typeCall, id: 1, length: len(body)}), short(typePiece, 0, body))
	f.serve()
	acknowledge := func() {
		f.feed(compat.Frame{Kind: compat.Data, Path: f.path, Offset: f.offset, Ack: uint64(len(f.stream)), Limit: 1 << 40})
	}
	for bytes.Count(f.stream, []byte("R")) < len(body) {
		acknowledge()
	}
	if f.service.heldBytes == 0 {
		t.Fatal("the job was freed before its reply had arrived")
	}
	if acknowledge(); f.service.heldBytes != 0 {
		t.Fatalf("%d bytes are still held", f.service.heldBytes)
	}
}
