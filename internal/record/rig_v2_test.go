package record

import (
	"slices"
	"testing"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/endpoint/endpointtest"
	"github.com/seamgate/seamgate/internal/ident"
)

func termsOf(instance byte, version uint64) channel.Terms {
	terms := farTerms
	terms.Instance, terms.RecordMax = ident.ID{instance}, version
	return terms
}

// newServiceOf is newService for a caller that speaks up to version.
func newServiceOf(t *testing.T, version uint64) *far {
	f := &far{t: t, path: 2}
	f.Rig = endpointtest.New(func(terms channel.Terms) (endpoint.Acceptor, error) { return f.service.Incoming(terms) })
	f.service = NewService(f.Endpoint, func() {})
	f.feed(endpointtest.Request(compat.Open, f.path, termsOf(7, version)))
	return f
}

// acceptAs plays another instance from now on, which accepts the Open on path.
func (f *far) acceptAs(instance byte, version, path uint64) {
	f.path, f.stream, f.offset, f.limit, f.ended = path, nil, 0, 1<<15, false
	f.feed(endpointtest.Request(compat.Accept, path, termsOf(instance, version)))
}

func (f *far) acknowledge() {
	f.feed(compat.Frame{Kind: compat.Data, Path: f.path, Offset: f.offset, Ack: uint64(len(f.stream)), Limit: 1 << 40})
}

// acknowledgeAll reads until the near endpoint has nothing more to send.
func (f *far) acknowledgeAll() {
	for seen := -1; seen != len(f.stream); f.acknowledge() {
		seen = len(f.stream)
	}
}

func (f *far) next() (job *Job) {
	f.Do(func() { job = f.service.Next() })
	return job
}

func (f *far) leave(how Leaving) {
	f.Do(func() { f.service.Leave(how) })
	f.feed()
}

func (f *far) settled() (settled bool) {
	f.Do(func() { settled = f.service.Settled() })
	return settled
}

func (f *far) sendMessages(s *Sender, bodies ...string) {
	f.Do(func() {
		for _, body := range bodies {
			if done, err := s.TrySend([]byte(body)); !done || err != nil {
				f.t.Fatalf("the message %.10q was not taken: %v", body, err)
			}
		}
	})
	f.feed()
}

type testFlush struct {
	Op
	dones int
}

func (f *far) flush(s *Sender) *testFlush {
	op := new(testFlush)
	op.Done = func() { op.dones++ }
	f.Do(func() { s.Flush(&op.Op) })
	f.feed()
	return op
}

func mark(lastCall uint64, s status) []byte {
	return head(header{typ: typeLeft, status: s, id: lastCall})
}

func handled(count, offset uint64) []byte {
	return head(header{typ: typeHandled, id: count, value: offset})
}

func notBegun(id uint64) []byte { return head(header{typ: typeReply, status: statusNotBegun, id: id}) }

// refuseUntil plays a gateway that knows no such service, until then or until call is done.
func (f *far) refuseUntil(until time.Duration, call *testCall) {
	for ; f.Now() < until && call.dones == 0; f.Pass(50 * time.Millisecond) {
		for _, sent := range f.Sent() {
			if sent.Kind == compat.Open || sent.Kind == compat.Resume {
				f.Feed(*channel.NoWayFrame(sent.Path, channel.NoRoute, channel.NoService, "no such service"))
			}
		}
	}
}

// requests returns the kinds of the Opens and Resumes among frames.
func requests(frames []compat.Frame) (kinds []compat.Kind) {
	for _, f := range frames {
		if slices.Contains([]compat.Kind{compat.Open, compat.Resume}, f.Kind) {
			kinds = append(kinds, f.Kind)
		}
	}
	return kinds
}
