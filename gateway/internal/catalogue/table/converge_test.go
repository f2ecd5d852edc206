package table

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/listing"
)

const (
	simRuns   = 25
	simNodes  = 5
	simStep   = 20 * time.Millisecond
	simWindow = 2 * time.Second
	// mostDelay is the longest that a message, or gossip's news of a boot, takes.
	mostDelay = time.Second
)

// simNode is a gateway. One with no table is of a release that keeps no catalogue.
type simNode struct {
	Member
	table    *Table
	began    time.Duration
	next     time.Duration // its Step is due
	services map[string]Service
	draining bool
	believes []Member // by index; its own place is unused
	view     View
}

type flight struct {
	at   time.Duration
	to   int
	list []byte
}

// world runs tables over a network that loses, repeats, delays and reorders.
type world struct {
	*testing.T
	*rand.Rand
	now     time.Duration
	nodes   []*simNode
	flights []flight
	faulty  bool
	// noPackets is a pair of nodes between which only streams pass, for ever.
	noPackets [2]int
	sent      int
}

// After the faults, only direct messages pass: convergence must not need luck with
// broadcasts, or a full exchange.
func TestTablesConvergeAndFallSilent(t *testing.T) {
	first, runs := uint64(1), uint64(simRuns)
	if n, err := strconv.ParseUint(os.Getenv("SEAMGATE_RUNS"), 10, 64); err == nil {
		runs = n
	}
	if seed, err := strconv.ParseUint(os.Getenv("SEAMGATE_SEED"), 10, 64); err == nil {
		first, runs = seed, 1
	}
	for seed := first; seed < first+runs; seed++ {
		t.Run(fmt.Sprint("SEAMGATE_SEED=", seed), func(t *testing.T) {
			w := &world{T: t, Rand: rand.New(rand.NewPCG(seed, 0)), faulty: true}
			w.noPackets = [2]int{w.IntN(simNodes), w.IntN(simNodes)}
			for i := range simNodes {
				name := fmt.Sprint(i)
				w.nodes = append(w.nodes, &simNode{Member: Member{Node: name, Address: name}, services: make(map[string]Service)})
				w.boot(i, false)
			}
			w.run(12 * time.Second)
			w.faulty = false
			w.run(10 * time.Second)
			w.checkAgreement()
			w.sent = 0
			if w.run(time.Second); w.sent > 0 {
				t.Errorf("%d messages were sent with nothing to tell", w.sent)
			}
		})
	}
}

func (w *world) id() ident.ID {
	return ident.ID{1, byte(w.Uint32()), byte(w.Uint32()), byte(w.Uint32()), byte(w.Uint32())}
}

func (w *world) boot(i int, takeover bool) {
	n := w.nodes[i]
	old := n.table
	n.Boot, n.Support, n.table, n.view = w.id(), Unsupported, nil, nil
	if !takeover || old == nil {
		n.believes, old = make([]Member, simNodes), nil
	}
	if w.IntN(6) == 0 {
		return
	}
	n.Support, n.table = Supported, New(Config{Node: n.Node, Boot: n.Boot, ResumeWindow: simWindow, LimitBytes: 1 << 20})
	if old != nil {
		n.table.Restore(0, w.parse(EncodeWithin(old.Snapshot(w.now-n.began), 1<<20)).Updates)
	}
	n.began = w.now
	w.tellMembers(n)
	w.tellOwn(n)
}

func (w *world) parse(list []byte) *Message {
	m, err := Parse(list)
	if err != nil {
		w.Fatal(err)
	}
	return &m
}

func (n *simNode) offered() []Service {
	return slices.SortedFunc(maps.Values(n.services), func(a, b Service) int { return strings.Compare(a.Name, b.Name) })
}

func (w *world) tellOwn(n *simNode) {
	n.table.SetOwn(w.now-n.began, n.offered(), n.draining)
	n.next = w.now
}

func (w *world) tellMembers(n *simNode) {
	n.table.SetMembers(w.now-n.began, slices.DeleteFunc(slices.Clone(n.believes), func(m Member) bool { return m.Node == "" }))
	n.next = w.now
}

func (w *world) run(length time.Duration) {
	for end := w.now + length; w.now < end; w.now += simStep {
		if w.faulty {
			w.disturb()
		}
		w.gossip()
		w.deliver()
		for i, n := range w.nodes {
			if n.table != nil && n.next <= w.now {
				w.step(i, n)
			}
		}
	}
}

func (w *world) disturb() {
	i, j := w.IntN(simNodes), w.IntN(simNodes)
	n, other := w.nodes[i], w.nodes[j]
	switch roll := w.IntN(200); {
	case roll < 3:
		w.boot(i, roll > 0)
	case n.table == nil:
	case roll < 10 && n.believes[j].Node != "":
		n.believes[j].Down = true // wrongly
		w.tellMembers(n)
	case roll < 12:
		n.believes[j] = Member{} // forgotten
		w.tellMembers(n)
	case roll < 15 && other.table != nil:
		other.table.Merge(w.now-other.began, w.parse(EncodeWithin(n.table.Exchange(), 4000)).Updates)
		other.next = w.now
	case roll < 20:
		n.draining = !n.draining
		w.tellOwn(n)
	case roll < 80:
		w.changeServices(n)
	}
}

// changeServices now and then changes more than a packet or the history holds.
func (w *world) changeServices(n *simNode) {
	count, names := 1, 6
	if w.IntN(20) == 0 {
		count, names = w.IntN(2*maxHistory), 300
	}
	for range count {
		s := Service{Name: fmt.Sprint("svc", w.IntN(names)), State: listing.State(w.IntN(4))}
		if s.State != listing.Absent {
			s.Instance = w.id()
		}
		if n.services[s.Name] = s; s.State > listing.Absent {
			delete(n.services, s.Name)
		}
	}
	w.tellOwn(n)
}

// gossip brings each node the truth about the others, late. Half of it comes first
// from a handshake, which does not say whether the boot keeps a catalogue.
func (w *world) gossip() {
	for i, n := range w.nodes {
		for j, other := range w.nodes {
			if i == j || n.table == nil || n.believes[j] == other.Member || w.faulty && w.IntN(40) > 0 {
				continue
			}
			isNew := n.believes[j].Boot != other.Boot
			if n.believes[j] = other.Member; isNew && w.IntN(2) == 0 {
				n.believes[j].Support = Unknown
			}
			w.tellMembers(n)
		}
	}
}

func (w *world) deliver() {
	w.flights = slices.DeleteFunc(w.flights, func(f flight) bool {
		if n := w.nodes[f.to]; f.at <= w.now && n.table != nil {
			n.table.Receive(w.now-n.began, w.parse(f.list))
			n.next = w.now
		}
		return f.at <= w.now
	})
}

func (w *world) step(i int, n *simNode) {
	out := n.table.Step(w.now - n.began)
	n.next = min(out.Next, time.Hour) + n.began
	for _, s := range out.Sends {
		to := int(s.Address[0] - '0')
		if s.Message.Packet() == nil || w.noPackets != [2]int{i, to} && w.noPackets != [2]int{to, i} {
			w.send(to, s.Message.Encode())
		}
	}
	for _, b := range out.Broadcasts {
		if len(b.Message) > PacketBytes {
			w.Fatalf("a broadcast has %d bytes", len(b.Message))
		}
		if w.faulty {
			w.send(w.IntN(simNodes), b.Message)
		}
	}
	w.sent += len(out.Sends) + len(out.Broadcasts)
	w.checkChanges(n, out.Changed)
}

func (w *world) send(to int, list []byte) {
	copies, delay := 1, time.Nanosecond
	if w.faulty {
		copies, delay = w.IntN(3), []time.Duration{simStep, mostDelay}[w.IntN(2)]
	}
	for range copies {
		w.flights = append(w.flights, flight{w.now + time.Duration(w.Int64N(int64(delay))), to, list})
	}
}

// checkChanges holds a table to what its followers rely on: no listing changes unannounced.
func (w *world) checkChanges(n *simNode, announced bool) {
	checkInvariants(w.T, n.table)
	view := n.table.View()
	changed := view.Changes(n.view)
	for i := range 6 {
		name := fmt.Sprint("svc", i)
		if _, marked := changed[name]; (!marked || !announced) && !slices.Equal(view.Listing(name), n.view.Listing(name)) {
			w.Fatalf("at %v on node %s, %s went from %v to %v unannounced", w.now, n.Node, name, n.view.Listing(name), view.Listing(name))
		}
	}
	n.view = view
}

func (w *world) checkAgreement() {
	for _, n := range w.nodes {
		if n.table == nil {
			continue
		}
		if len(n.view) != simNodes || !n.table.UpToDate() {
			w.Fatalf("node %s knows %d nodes, or is not up to date", n.Node, len(n.view))
		}
		for j, other := range w.nodes {
			want, got := NodeView{Node: other.Node, Coverage: TooOld}, n.view[j]
			if other.table != nil {
				want = NodeView{Node: other.Node, Draining: other.draining, Services: other.offered()}
			}
			if !slices.Equal(got.Services, want.Services) || got.Coverage != want.Coverage || got.Draining != want.Draining || got.Down {
				w.Fatalf("node %s has\n%+v\nfor\n%+v", n.Node, got, want)
			}
		}
	}
}
