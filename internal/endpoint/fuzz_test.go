package endpoint_test

import (
	"slices"
	"testing"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
)

// A script is steps of seven bytes (kind, flags, path, offset, ack, limit and
// payload length), each followed by its payload. Numbers are signed, to reach
// the top of their range. These kinds stand for events in place of frames.
const (
	stepBytes = 7

	stepPass compat.Kind = iota + 8
	stepRelink
	stepFreeze
	stepKinds
)

func script(frames ...compat.Frame) (steps []byte) {
	for _, f := range frames {
		steps = append(steps, byte(f.Kind), byte(f.Flags), byte(f.Path), byte(f.Offset), byte(f.Ack), byte(min(f.Limit, 127)), byte(len(f.Payload)))
		steps = append(steps, f.Payload...)
	}
	return steps
}

func nextStep(steps []byte) (compat.Frame, []byte) {
	number := func(at int) uint64 { return uint64(int8(steps[at])) }
	end := min(stepBytes+int(steps[6]), len(steps))
	return compat.Frame{
		Kind: compat.Kind(steps[0]) % stepKinds, Flags: compat.Flags(steps[1]), Path: max(number(2), 1),
		Offset: number(3), Ack: number(4), Limit: number(5), Payload: steps[stepBytes:end],
	}, steps[end:]
}

func FuzzFrames(f *testing.F) {
	fin := compat.Frame{Kind: compat.Data, Path: 2, Flags: compat.Fin, Offset: 2}
	f.Add(script(open(2, 1), data(2, 0, "hi"), fin, compat.Frame{Kind: compat.Data, Path: 2, Ack: 3}))
	f.Add(script(open(2, 1), data(2, 0, "hi"), compat.Frame{Kind: stepRelink}, resume(4, 2, ident.ID{2}), compat.Frame{Kind: compat.Slow, Path: 4}))
	f.Add(script(accept(1), data(1, 0, "hi"), *channel.DetachFrame(1, channel.Shed, ""), compat.Frame{Kind: stepPass, Flags: 1}, accept(3)))
	f.Add(script(accept(1), compat.Frame{Kind: stepFreeze}, open(2, 1), compat.Frame{Kind: stepFreeze}, *channel.EndFrame(1, channel.Closed, "")))
	f.Fuzz(func(t *testing.T, steps []byte) {
		r, frozen := newRig(t), false
		r.dial()
		var batch []compat.Frame
		for len(steps) >= stepBytes {
			var step compat.Frame
			step, steps = nextStep(steps)
			// The top flag holds a frame back for the next one's batch.
			if batch = append(batch, step); step.Flags < 0x80 {
				r.Feed(batch...)
				batch = nil
			}
			switch step.Kind {
			case stepPass:
				r.Pass(time.Duration(step.Flags) * 100 * time.Millisecond)
			case stepRelink:
				r.Relink()
			case stepFreeze:
				if frozen = !frozen; frozen {
					r.Do(r.Freeze)
				} else {
					r.Do(r.Thaw)
				}
			default:
			}
		}
		if frozen {
			r.Do(r.Thaw)
		}
		r.Do(func() {
			for conn := range r.Conns() {
				conn.End(channel.Closed, "")
			}
		})
		for _, f := range r.Sent() {
			if f.Path == 0 || f.Kind != compat.Data && len(f.Payload) > compat.MaxControlBytes {
				t.Fatalf("sent %+v", f)
			}
		}
		if r.Quota.UsedBytes() != 0 || slices.ContainsFunc(r.owners, func(e *echo) bool { return e.endings != 1 }) {
			t.Fatalf("%d bytes stay reserved, or an owner did not hear once of its end", r.Quota.UsedBytes())
		}
	})
}
