package record

import (
	"slices"
	"testing"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/endpoint/endpointtest"
	"github.com/seamgate/seamgate/internal/ident"
)

var (
	target   = ident.Target{Service: "kv"}
	farTerms = channel.Terms{
		Target: target, Instance: ident.ID{7}, Channel: ident.ID{8}, Token: ident.ID{9},
		Generation: 1, Kind: channel.Records, RecordMin: 1, RecordMax: 1,
	}
)

// far plays the far endpoint of one channel, and keeps to its window.
type far struct {
	*endpointtest.Rig
	t             *testing.T
	path          uint64
	offset, limit uint64
	// stream is what the near endpoint has sent, and notes are its Notes.
	stream, notes []byte
	ended         bool
	service       *Service
}

// newService returns the caller's end of a channel to a Service.
func newService(t *testing.T) *far {
	f := &far{t: t, path: 2}
	f.Rig = endpointtest.New(func(terms channel.Terms) (endpoint.Acceptor, error) { return f.service.Incoming(terms) })
	f.service = NewService(f.Endpoint, func() {})
	f.feed(endpointtest.Request(compat.Open, f.path, farTerms))
	return f
}

// newTarget returns the service's end of the first channel that will be opened.
func newTarget(t *testing.T) *far { return &far{t: t, path: 1, Rig: endpointtest.New(nil)} }

func (f *far) accept() { f.feed(endpointtest.Request(compat.Accept, f.path, farTerms)) }

func (f *far) feed(frames ...compat.Frame) {
	f.Feed(frames...)
	for _, sent := range f.Sent() {
		if sent.Path != f.path {
			continue
		}
		f.limit = max(f.limit, sent.Limit)
		switch sent.Kind {
		case compat.Data:
			f.stream = append(f.stream, sent.Payload...)
		case compat.Note:
			f.notes = append(f.notes, sent.Payload...)
		case compat.End:
			f.ended = true
		default:
		}
	}
}

// write sends data in frames of at most frameBytes, and returns what found no room.
func (f *far) write(data []byte, frameBytes int) []byte {
	for f.feed(); len(data) > 0 && f.offset < f.limit && !f.ended; {
		n := min(len(data), frameBytes, int(f.limit-f.offset))
		f.feed(compat.Frame{Kind: compat.Data, Path: f.path, Offset: f.offset, Ack: uint64(len(f.stream)), Limit: 1 << 40, Payload: data[:n]})
		f.offset, data = f.offset+uint64(n), data[n:]
	}
	return data
}

func (f *far) send(records ...[]byte) { f.write(slices.Concat(records...), 1000) }

// serve echoes every job that is ready, and returns their bodies.
func (f *far) serve() (bodies []string) {
	f.Do(func() {
		for job := f.service.Next(); job != nil; job = f.service.Next() {
			for each := job; each != nil; each = each.More {
				bodies = append(bodies, string(each.Body))
			}
			f.service.Finish(job, job.Body, nil)
		}
	})
	f.feed()
	return bodies
}

func (f *far) end(code channel.EndCode, ack uint64) {
	frame := channel.EndFrame(f.path, code, "the test ended it")
	frame.Ack = ack
	f.feed(*frame)
}

func head(h header) []byte { return h.encode(new([headerBytes]byte)) }

func short(typ recordType, id uint64, body string) []byte {
	return append(head(header{typ: typ, id: id, length: len(body)}), body...)
}

// testCall counts how often it was done.
type testCall struct {
	Call
	dones int
}

func (f *far) call(c *Caller, request string) *testCall {
	call := new(testCall)
	call.Done = func() { call.dones++ }
	f.Do(func() { c.Start(&call.Call, []byte(request), 0) })
	return call
}
