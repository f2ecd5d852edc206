package table

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/seamgate/seamgate/internal/ident"
)

const (
	// PacketBytes is what one gossip packet carries under the longest cluster name.
	PacketBytes = 1100
	// noRoomPause is how long a page that did not fit waits to be asked for again.
	noRoomPause = 30 * time.Second
	// Never is the time of what is not due.
	Never = time.Duration(math.MaxInt64)
)

// Config is what a Table needs to know of its gateway.
type Config struct {
	Node, Release string
	Boot          ident.ID
	// ResumeWindow is how long a node that is down stays listed.
	ResumeWindow time.Duration
	// LimitBytes bounds the memory of other nodes' services.
	LimitBytes int
}

// Table is one boot's catalogue. Times are that boot's uptime. Call Step after any
// input, and again at the time that it names.
type Table struct {
	cfg       Config
	own       own
	nodes     []*node // sorted by name
	usedBytes int
	// turn is where the next full exchange begins.
	turn int
	// nextRepeat is the node that has the first claim to room for a repeat by stream.
	nextRepeat int
	out        Output
}

// Output is what a Table wants done.
type Output struct {
	Sends      []Send
	Broadcasts []Broadcast
	// NoRoom names the nodes whose services have just been left out.
	NoRoom []string
	// Changed says that View may have changed.
	Changed bool
	// Next is when Step is due again, or Never.
	Next time.Duration
}

// Send is a message for one member. It may be lost.
type Send struct {
	Address string
	Message Message
}

// Broadcast is a message for gossip to spread. It replaces an earlier one about the same node.
type Broadcast struct {
	Node    string
	Message []byte
}

// New returns a table that knows of no service.
func New(cfg Config) *Table {
	return &Table{cfg: cfg, own: own{page: &Page{Node: cfg.Node, Boot: cfg.Boot, Version: 1, Starting: true}}, out: Output{Changed: true}}
}

// SetOwn takes this node's services, sorted by name, and keeps the slice.
func (t *Table) SetOwn(now time.Duration, services []Service, draining bool) {
	t.own.offered = services[:min(len(services), MaxServices)]
	if t.own.write(now, draining) {
		t.out.Changed = true
		t.broadcast(t.cfg.Node, t.own.broadcast())
	}
}

func (t *Table) broadcast(node string, message []byte) {
	if len(message) > 0 {
		t.out.Broadcasts = slices.DeleteFunc(t.out.Broadcasts, func(b Broadcast) bool { return b.Node == node })
		t.out.Broadcasts = append(t.out.Broadcasts, Broadcast{node, message})
	}
}

// SetMembers takes all other nodes, sorted by name. One that is missing is forgotten.
func (t *Table) SetMembers(now time.Duration, members []Member) {
	nodes := make([]*node, len(members))
	for i, m := range members {
		n := t.find(m.Node)
		if n == nil {
			n = new(node)
		}
		if nodes[i] = n; n.Member != m {
			n.become(now, t.cfg.ResumeWindow, m)
			t.charge(n)
			t.out.Changed = true
		}
	}
	t.out.Changed = t.out.Changed || len(nodes) != len(t.nodes)
	t.nodes, t.usedBytes = nodes, 0
	for _, n := range nodes {
		t.usedBytes += n.chargedBytes
	}
}

func (t *Table) find(name string) *node {
	if i, found := t.search(name); found {
		return t.nodes[i]
	}
	return nil
}

func (t *Table) search(name string) (int, bool) {
	return slices.BinarySearchFunc(t.nodes, name, func(n *node, name string) int { return strings.Compare(n.Node, name) })
}

// findLive returns the node, if that boot has its name and is not down. News of any
// other boot is dropped: if it gains the name, it is asked then.
func (t *Table) findLive(name string, boot ident.ID) *node {
	if n := t.find(name); n != nil && n.Boot == boot && !n.Down && n.Support != Unsupported {
		return n
	}
	return nil
}

// Receive takes a direct message or a broadcast.
func (t *Table) Receive(now time.Duration, m *Message) {
	if n := t.findLive(m.Node, m.From); n != nil && m.To == t.cfg.Boot {
		held := n.holds()
		t.Merge(now, m.Updates)
		n.hear(m, n.holds() > held)
		return
	}
	t.Merge(now, m.Updates)
	if m.From.IsZero() && len(m.Updates) == 1 {
		u := &m.Updates[0]
		if n := t.findLive(u.Node, u.Boot); n != nil && u.Version > n.relayed {
			n.relayed = u.Version
			t.broadcast(u.Node, EncodeWithin(m.Updates, PacketBytes))
		}
	}
}

// Merge takes the updates of a full exchange.
func (t *Table) Merge(now time.Duration, updates []Update) {
	for i := range updates {
		u := &updates[i]
		if n := t.findLive(u.Node, u.Boot); n != nil {
			t.apply(now, n, u)
		}
	}
}

func (t *Table) apply(now time.Duration, n *node, u *Update) {
	page := u.applyTo(n.page)
	if page == nil {
		return
	}
	// Without its services the page still has its version, so the writer stops sending it.
	incomplete := n.noRoom && u.Base != 0
	roomBytes := t.cfg.LimitBytes - t.usedBytes + n.chargedBytes - page.costBytes()
	if !page.Starting || roomBytes < n.former.costBytes() {
		n.former = nil
	}
	noRoom := incomplete || roomBytes < 0 || len(page.Services) > MaxServices
	if noRoom {
		page.Services = nil
	}
	if noRoom && !n.noRoom {
		t.out.NoRoom = append(t.out.NoRoom, n.Node)
	}
	if noRoom && !incomplete {
		n.retryAt = now + noRoomPause
	}
	n.page, n.noRoom, t.out.Changed = page, noRoom, true
	t.charge(n)
}

func (t *Table) charge(n *node) {
	cost := n.page.costBytes() + n.former.costBytes()
	t.usedBytes += cost - n.chargedBytes
	n.chargedBytes = cost
}

// Step does what is due, and returns all that has to be done since the last Step.
func (t *Table) Step(now time.Duration) Output {
	t.out.Next = Never
	if t.own.page.Starting && t.due(now, startTime) {
		t.SetOwn(now, t.own.offered, t.own.page.Draining)
	}
	room := maxRepeats
	for _, n := range t.nodes {
		if now < n.repeatUntil {
			room--
		}
	}
	first := t.nextRepeat
	for i := range t.nodes {
		at, before := (first+i)%len(t.nodes), room
		n := t.nodes[at]
		t.expire(now, n)
		if m, due := n.speak(now, &t.own, &room); due {
			t.out.Sends = append(t.out.Sends, Send{n.Address, m})
		}
		if room < before {
			t.nextRepeat = at + 1
		}
		if n.unsettled(t.own.page.Version) {
			t.out.Next = min(t.out.Next, n.nextAt)
		}
	}
	out := t.out
	t.out = Output{}
	return out
}

// due reports whether a time has come, and if not has Step called then.
func (t *Table) due(now, at time.Duration) bool {
	if now < at {
		t.out.Next = min(t.out.Next, at)
	}
	return now >= at
}

func (t *Table) expire(now time.Duration, n *node) {
	switch {
	case n.former != nil && t.due(now, n.formerUntil):
		n.former = nil
	case n.Down && (n.page != nil || n.noRoom) && t.due(now, n.downAt+t.cfg.ResumeWindow):
		n.page, n.noRoom = nil, false
	case !n.Down && n.noRoom && n.page != nil && t.due(now, n.retryAt):
		n.page = nil
	default:
		return
	}
	t.out.Changed = true
	t.charge(n)
	t.expire(now, n)
}

// UpToDate reports whether every live node that can has given its latest page.
func (t *Table) UpToDate() bool {
	return !slices.ContainsFunc(t.nodes, func(n *node) bool { return !n.Down && n.Support != Unsupported && !n.upToDate() })
}

// View returns the catalogue as it is now. A node that is down and offers nothing is left out.
func (t *Table) View() View {
	v := make(View, 0, len(t.nodes)+1)
	for _, n := range t.nodes {
		if nv := n.view(); !n.Down || len(nv.Services) > 0 {
			v = append(v, nv)
		}
	}
	page := t.own.page
	i, _ := slices.BinarySearchFunc(v, page.Node, func(n NodeView, name string) int { return strings.Compare(n.Node, name) })
	return slices.Insert(v, i, NodeView{Node: page.Node, Release: t.cfg.Release, Draining: page.Draining, Services: page.Services})
}

// Exchange returns the live pages for a full exchange, this boot's first. Not all
// may fit in one, so each call begins the others at another place.
func (t *Table) Exchange() []Update {
	updates := []Update{{Page: *t.own.page}}
	t.turn++
	for i := range t.nodes {
		if n := t.nodes[(t.turn+i)%len(t.nodes)]; n.page != nil && !n.noRoom && !n.Down {
			updates = append(updates, Update{Page: *n.page})
		}
	}
	return updates
}
