package load

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// faultyPath is a Client that hands messages to a service, through fault.
type faultyPath struct {
	service Service
	mu      sync.Mutex
	held    []byte
	// fault returns what arrives in place of a one-way message.
	fault   func(p *faultyPath, number uint32, msg []byte) [][]byte
	callErr error
}

func (p *faultyPath) Call(ctx context.Context, _ string, msg []byte) ([]byte, error) {
	if h, _ := decode(msg); h.number == 2 && h.kind == kindCall {
		time.Sleep(time.Minute)
		if p.callErr != nil {
			return nil, p.callErr
		}
	}
	return p.service.Handle(ctx, msg)
}

func (p *faultyPath) Send(ctx context.Context, _ string, msg []byte) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	h, _ := decode(msg)
	for _, arrived := range p.fault(p, h.number, bytes.Clone(msg)) {
		_, _ = p.service.Handle(ctx, arrived)
	}
	return nil
}

func (*faultyPath) Flush(context.Context) error { return nil }

func at(target uint32, change func([]byte) [][]byte) func(*faultyPath, uint32, []byte) [][]byte {
	return func(_ *faultyPath, number uint32, msg []byte) [][]byte {
		if number == target {
			return change(msg)
		}
		return [][]byte{msg}
	}
}

func TestServiceCountsEachKindOfFault(t *testing.T) {
	const bursts = 4
	intact := at(0, func(msg []byte) [][]byte { return [][]byte{msg} })
	drop := func([]byte) [][]byte { return nil }
	for name, c := range map[string]struct {
		path *faultyPath
		want Received
	}{
		"none":        {&faultyPath{fault: intact}, Received{}},
		"loss":        {&faultyPath{fault: at(3, drop)}, Received{Lost: 1}},
		"lost tail":   {&faultyPath{fault: at(bursts*burstMessages-1, drop)}, Received{Lost: 1}},
		"repeat":      {&faultyPath{fault: at(3, func(msg []byte) [][]byte { return [][]byte{msg, msg} })}, Received{Repeated: 1}},
		"truncation":  {&faultyPath{fault: at(3, func(msg []byte) [][]byte { return [][]byte{msg[:len(msg)-1]} })}, Received{Lost: 1, Corrupt: 1}},
		"failed call": {&faultyPath{fault: intact, callErr: errors.New("cut")}, Received{Lost: 1}},
		"reordering": {&faultyPath{fault: func(p *faultyPath, number uint32, msg []byte) [][]byte {
			switch number {
			case 3:
				p.held = msg
				return nil
			case 4:
				return [][]byte{msg, p.held}
			}
			return [][]byte{msg}
		}}, Received{Reordered: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				senders := Start(t.Context(), c.path, Options{Name: "a", Targets: []string{"load@b"}, Rest: time.Hour})
				time.Sleep(bursts*time.Hour - time.Minute)
				senders.Stop()

				report := Report{Sent: senders.Report(), Received: c.path.service.Report()}
				sent, got := Total(report)
				got.Calls, got.Messages = 0, 0
				if got != c.want || sent.Messages != bursts*burstMessages || sent.LongestPause != time.Minute {
					t.Errorf("sent %+v, received %+v, want %+v", sent, got, c.want)
				}
				if (sent.Errors == 1) != (c.path.callErr != nil) {
					t.Errorf("%d errors", sent.Errors)
				}
				if err := Check(report); (err == nil) != (c.want == Received{}) {
					t.Errorf("Check returned %v", err)
				}
			})
		})
	}
}

func TestLoadThatSentNothingDoesNotPass(t *testing.T) {
	if Check(Report{}) == nil {
		t.Error("an empty report passed")
	}
}
