package table

import (
	"time"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/listing"
)

// Support says whether a boot keeps a catalogue.
type Support int

const (
	// Unknown is a boot that gossip has not described yet.
	Unknown Support = iota
	Supported
	Unsupported
)

// Member is the boot that has another node's name.
type Member struct {
	Node             string
	Boot             ident.ID
	Address, Release string
	// Down says that it has died or left.
	Down    bool
	Support Support
}

// node is what is known of another node.
type node struct {
	Member
	downAt time.Duration
	// page is nil until the boot has been heard.
	page *Page
	// noRoom says that page's services were left out. They are asked for again at retryAt.
	noRoom  bool
	retryAt time.Duration
	// relayed is the last version whose broadcast was passed on.
	relayed uint64
	// former is the last boot's page. It stands in for page, and then adds the
	// services that a starting boot lacks, until formerUntil at the latest.
	former      *Page
	formerDown  bool
	formerUntil time.Duration
	// chargedBytes is the cost of page and former.
	chargedBytes int

	dialogue
}

func (n *node) holds() uint64 {
	if n.page == nil {
		return 0
	}
	return n.page.Version
}

// become follows gossip's news of the node. window is the resume window.
func (n *node) become(now, window time.Duration, m Member) {
	switch {
	case m.Boot != n.Boot:
		next := node{former: n.former, formerDown: n.formerDown, formerUntil: n.formerUntil, chargedBytes: n.chargedBytes, downAt: now}
		if n.page != nil {
			next.former, next.formerDown, next.formerUntil = &Page{}, n.Down, now+max(window, startTime)
			*next.former = *n.page
			next.former.Services = n.services()
		}
		*n = next
	case m.Down != n.Down:
		n.downAt, n.dialogue = now, dialogue{}
	}
	if n.Member = m; m.Support == Unsupported {
		n.former = nil
	}
}

// services returns what the node is shown to offer.
func (n *node) services() []Service {
	switch {
	case n.page == nil && n.former == nil:
		return nil
	case n.page == nil:
		return n.former.Services
	case n.former == nil:
		return n.page.Services
	}
	var all []Service
	room := MaxServices - len(n.page.Services)
	pairs(n.former.Services, n.page.Services, func(before, now *Service) {
		if now != nil {
			all = append(all, *now)
		} else if room--; room >= 0 {
			all = append(all, Service{Name: before.Name, State: listing.Absent})
		}
	})
	return all
}

func (n *node) view() NodeView {
	v := NodeView{Node: n.Node, Release: n.Release, Down: n.Down, Services: n.services()}
	switch {
	case n.Support == Unsupported:
		v.Coverage = TooOld
	case n.noRoom:
		v.Coverage = NoRoom
	case n.page == nil:
		v.Coverage = Awaited
	}
	if n.page != nil {
		v.Draining = n.page.Draining
	} else if n.former != nil {
		v.Draining, v.Down = n.former.Draining, n.Down || n.formerDown
	}
	return v
}
