//go:build lab && rc && cgo && linux

package rc

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/testwait"
	"github.com/seamgate/seamgate/negotiate"
)

const (
	incastLinks = 16
	floodBytes  = 512 << 10
)

// tight gives the smallest window, by way of a small completion queue.
var tight = Config{CompletionEntries: fabric.MinReceives, MessageBytes: fabric.MinMessageBytes}

// flooder writes one-way frames as fast as a wire version's credit allows, and
// checks those that it receives.
type flooder struct {
	link    fabric.Link
	codec   compat.Codec
	arrived atomic.Int64
	starved atomic.Bool // a write has found no credit

	// The goroutine in run owns these.
	sent, toSend int
	noRoom       bool
	disorder     bool
}

var floodPayload = func() []byte {
	b := make([]byte, floodBytes)
	for i := range b {
		b[i] = byte(i % 251)
	}
	return b
}()

func (f *flooder) Reserve(sizeBytes int) []byte {
	room := f.link.Reserve(sizeBytes)
	f.noRoom = f.noRoom || room == nil
	return room
}

func (f *flooder) Commit(sizeBytes int) { f.link.Commit(sizeBytes) }

func (f *flooder) Frame(frame *compat.Frame) {
	at := int(f.arrived.Load())
	if frame.Offset != uint64(at) || string(frame.Payload) != string(floodPayload[at:min(floodBytes, at+len(frame.Payload))]) {
		f.disorder = true
	}
	f.arrived.Add(int64(len(frame.Payload)))
}

// write returns when only the peer's credit can help.
func (f *flooder) write() error {
	for {
		f.noRoom = false
		for f.sent < f.toSend {
			end := min(f.toSend, f.sent+1+f.sent%6000)
			frame := compat.Frame{Kind: compat.Data, Path: 1, Offset: uint64(f.sent), Payload: floodPayload[f.sent:end]}
			if !f.codec.Write(f, &frame) {
				f.sent = int(frame.Offset)
				break
			}
			f.sent = end
		}
		f.codec.Flush(f)
		if f.link.Flush() && !f.noRoom {
			if f.sent < f.toSend {
				f.starved.Store(true)
			}
			return nil
		}
		if err := f.link.WaitWritable(); err != nil {
			return err
		}
	}
}

func (f *flooder) run() error {
	batch := make([][]byte, 4)
	for {
		if err := f.write(); err != nil {
			return err
		}
		n, err := f.link.Recv(batch)
		if err != nil {
			return err
		}
		for _, message := range batch[:n] {
			if err := f.codec.Decode(message, f); err != nil {
				return err
			}
		}
		f.link.Release()
		f.codec.Reposted()
	}
}

func floodPair(t *testing.T, from, to *Fabric, version compat.Version) (near, far *flooder) {
	a, b := connect(t, from, to)
	t.Cleanup(func() { drop(a, b) })
	config := func(node string) negotiate.Config {
		return negotiate.Config{Self: negotiate.Identity{
			Role: negotiate.RoleGateway, Cluster: "lab", Node: node, Boot: ident.New(),
			Wire: negotiate.Range{Min: version, Max: version},
		}}
	}
	var accepted negotiate.Result
	acceptErr := make(chan error)
	go func() {
		var err error
		accepted, err = negotiate.Accept(patient(t), b, config("far"))
		acceptErr <- err
	}()
	dialled, err := negotiate.Dial(patient(t), a, config("near"))
	must(t, errors.Join(err, <-acceptErr))
	return &flooder{link: a, codec: dialled.Codec}, &flooder{link: b, codec: accepted.Codec}
}

func TestCreditKeepsAFloodWithinAPausedReceiversQueues(t *testing.T) {
	for version := negotiate.Supported().Min; version <= negotiate.Supported().Max; version++ {
		t.Run(fmt.Sprintf("Wire%d/Incast", version), func(t *testing.T) { flood(t, version, incastLinks, 0) })
		t.Run(fmt.Sprintf("Wire%d/OneWay", version), func(t *testing.T) { flood(t, version, 1, 0) })
		t.Run(fmt.Sprintf("Wire%d/BothWays", version), func(t *testing.T) { flood(t, version, 2, floodBytes) })
	}
}

func flood(t *testing.T, version compat.Version, links, backBytes int) {
	senders, receiver := open(t, tight), open(t, tight)
	var nears, fars []*flooder
	for range links {
		near, far := floodPair(t, senders, receiver, version)
		near.toSend, far.toSend = floodBytes, backBytes
		nears, fars = append(nears, near), append(fars, far)
	}
	if window := fars[0].link.Info().Receives; window != fabric.MinReceives {
		t.Fatalf("the window is %d", window)
	}

	var running sync.WaitGroup
	failures := make(chan error, 2*links)
	await := func(what string, flooders []*flooder, holds func(*flooder) bool) {
		for _, f := range flooders {
			testwait.Until(t, what, func() bool { return len(failures) > 0 || holds(f) })
		}
	}
	start := func(flooders []*flooder) {
		for _, f := range flooders {
			running.Go(func() { failures <- f.run() })
		}
	}
	start(nears)
	await("the paused receiver has stalled every sender", nears, func(f *flooder) bool {
		return f.starved.Load() && !f.link.(*link).collectSends()
	})
	start(fars)
	await("the flood has arrived", fars, func(f *flooder) bool { return f.arrived.Load() == floodBytes })
	await("the flood back has arrived", nears, func(f *flooder) bool { return f.arrived.Load() == int64(backBytes) })
	if len(failures) > 0 {
		t.Error(<-failures)
	}
	wantNoFaults(t, senders, receiver)

	must(t, errors.Join(senders.Close(), receiver.Close()))
	running.Wait()
	for _, f := range append(nears, fars...) {
		if f.disorder {
			t.Error("a frame was lost, repeated, reordered or changed")
		}
	}
}

func TestTheSameIncastWithoutCreditFailsEveryLink(t *testing.T) {
	senders, receiver := open(t, tight), open(t, tight)
	for range incastLinks {
		a, b := connect(t, senders, receiver)
		defer drop(a, b)
		if err := push(a, floodBytes/tight.MessageBytes, tight.MessageBytes); !errors.Is(err, statusRNRExceeded) {
			t.Errorf("the flood ended with %v", err)
		}
	}
	if c := senders.Counters(); c.RNRErrors != incastLinks {
		t.Errorf("counters are %+v", c)
	}
}
