//go:build !race

// The race detector makes pools drop what they are given.

package relay_test

import (
	"testing"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/gateway/internal/relay"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/link"
	"github.com/seamgate/seamgate/negotiate"
)

const slots = 8

// ring is one end of a link whose buffers are made once.
type ring struct {
	fabric.Link
	peer        *ring
	slots       [slots][16 << 10]byte
	sizes       [slots]int
	read, wrote int
	lent        int
}

func (r *ring) Reserve(sizeBytes int) []byte { return r.peer.slots[r.peer.wrote%slots][:sizeBytes] }
func (r *ring) Flush() bool                  { return true }
func (r *ring) Release()                     { r.read += r.lent }

func (r *ring) Commit(sizeBytes int) {
	if sizeBytes > 0 {
		r.peer.sizes[r.peer.wrote%slots] = sizeBytes
		r.peer.wrote++
	}
}

func (r *ring) Recv(batch [][]byte) (int, error) {
	r.lent = r.wrote - r.read
	for i := range r.lent {
		at := (r.read + i) % slots
		batch[i] = r.slots[at][:r.sizes[at]]
	}
	return r.lent, nil
}

type byteCounter struct{ bytes int }

func (c *byteCounter) Frame(f *compat.Frame) { c.bytes += len(f.Payload) }
func (*byteCounter) Repay()                  {}
func (*byteCounter) EndBatch()               {}

func linkPair(t *testing.T, adapter compat.Adapter, receives int, budget *link.Budget) (outer, inner *link.Link) {
	a, b, limits := new(ring), new(ring), compat.Limits{Receives: receives, MaxMessageBytes: 16 << 10}
	a.peer, b.peer = b, a
	start := func() compat.Codec {
		codec, err := adapter.Start(limits, adapter.Hello(limits))
		if err != nil {
			t.Fatal(err)
		}
		return codec
	}
	return link.New(a, start(), true, nil), link.New(b, start(), false, budget)
}

func TestRelayingAllocatesNothingBetweenAnyTwoWireVersions(t *testing.T) {
	for _, from := range negotiate.Adapters() {
		for _, to := range negotiate.Adapters() {
			budget := &link.Budget{LimitBytes: 64 << 20}
			// The narrower way out makes frames queue, too.
			sender, in := linkPair(t, from, slots, budget)
			receiver, out := linkPair(t, to, slots/2, budget)
			var way *relay.Port
			r := relay.New(func(*relay.Port, *channel.Terms) relay.Route { return relay.Route{To: way} }, func() time.Duration { return 0 }, 1)
			port, got, back := r.Add(in, ""), new(byteCounter), new(byteCounter)
			way = r.Add(out, "")
			carry := func(f *compat.Frame) {
				want := got.bytes + len(f.Payload)
				sender.Send(f)
				for sender.Flush(); got.bytes < want; {
					_, _, _, _ = in.Step(port), receiver.Step(got), out.Step(way), sender.Step(back)
				}
			}
			terms := channel.Terms{Target: ident.Target{Service: "s"}, Channel: ident.New()}
			path, payload, f := sender.NewPath(), make([]byte, 200<<10), new(compat.Frame)
			carry(&compat.Frame{Kind: compat.Open, Path: path, Payload: terms.Append(nil)})
			allocations := testing.AllocsPerRun(200, func() {
				*f = compat.Frame{Kind: compat.Data, Path: path, Payload: payload}
				carry(f)
			})
			if allocations != 0 || from == to && out.Stats().CreditStalls == 0 {
				t.Errorf("wire %d to %d: %v allocations for each run, and %d stalls", from.Version(), to.Version(), allocations, out.Stats().CreditStalls)
			}
		}
	}
}
