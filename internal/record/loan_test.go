package record

import (
	"bytes"
	"context"
	"testing"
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
