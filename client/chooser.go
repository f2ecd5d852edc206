package client

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/listing"
)

// maxSpread bounds the nodes over which one client spreads its calls to
// SERVICE@*. In a larger cluster each client has a part of its own.
const maxSpread = 16

// chooser follows the listing of a target with several nodes. The endpoint's lock guards it.
type chooser struct {
	client  *Client
	route   *route
	listing listing.Listing
	stop    func()
	// turn is where this client starts among any nodes. It is random, so that clients differ.
	turn           uint64
	calls, streams uint64

	// For SERVICE@*, each node has callers that ask it first. spread holds those
	// that get new calls.
	byNode map[string]*callers
	spread []*callers
}

func (c *Client) chooseFor(r *route) {
	ch := &chooser{client: c, route: r, turn: uint64(rand.Uint32()), byNode: make(map[string]*callers)}
	r.chooser, r.callers.choices = ch, ch.choices(ch.turn, "")
	r.messages.Choose(r.callers.choices)
	ch.stop = c.follow(r.target.Service, ch.changed)
}

// choices puts first ahead of the others, for as long as that node is listed as fit.
func (ch *chooser) choices(turn uint64, first string) endpoint.Choices {
	return func() ([]string, error) {
		target := ch.route.target
		if target.AnyNode() && len(ch.listing) == 0 {
			return nil, cmp.Or(ch.client.listingObstacle(), ch.client.directory.feeds[target.Service].refusal)
		}
		nodes := ch.listing.Order(target, turn)
		if ch.listing.IsFit(first) {
			nodes = slices.Insert(slices.DeleteFunc(nodes, func(node string) bool { return node == first }), 0, first)
		}
		return nodes, nil
	}
}

func (ch *chooser) nextStream() endpoint.Choices {
	ch.streams++
	return ch.choices(ch.turn+ch.streams, "")
}

// next takes the nodes in turn, but passes over one that has more calls under way
// than the next. So a node that is slow or frozen gets fewer.
func (ch *chooser) next() *callers {
	ch.calls++
	count := uint64(len(ch.spread))
	due, other := ch.spread[ch.calls%count], ch.spread[(ch.calls+1)%count]
	if other.load() < due.load() {
		return other
	}
	return due
}

func (ch *chooser) changed(l listing.Listing) {
	ch.listing = l
	if ch.route.target.AnyNode() {
		ch.spreadAnew()
	}
	ch.review(&ch.route.callers)
	for _, cs := range ch.byNode {
		ch.review(cs)
	}
	// Messages leave only a node that is draining, and only for one that can take them.
	nodes, _ := ch.route.callers.choices()
	if e, _ := l.Find(ch.route.messages.Node()); e.State == listing.Draining && slices.ContainsFunc(nodes, l.IsFit) {
		ch.route.messages.MoveOn()
	}
}

func (ch *chooser) spreadAnew() {
	nodes := slices.DeleteFunc(ch.listing.Order(ch.route.target, ch.turn), ch.listing.PassesOver)
	ch.spread = nil
	maps.DeleteFunc(ch.byNode, func(_ string, cs *callers) bool { return cs.idle() })
	for _, node := range nodes[:min(len(nodes), maxSpread)] {
		if ch.byNode[node] == nil {
			ch.byNode[node] = &callers{choices: ch.choices(uint64(rand.Uint32()), node)}
		}
		ch.spread = append(ch.spread, ch.byNode[node])
	}
}

// review moves calls off a node that is passed over, and back to one that is
// preferred and fit. The channel that they leave ends with its last answer, which lets a drain finish.
func (ch *chooser) review(cs *callers) {
	nodes, _ := cs.choices()
	for _, caller := range cs.all {
		node := caller.Node()
		better := len(nodes) > 0 && nodes[0] != node && ch.listing.IsFit(nodes[0])
		if better || ch.listing.PassesOver(node) {
			caller.MoveOn()
		}
	}
}
