package table

import (
	"github.com/seamgate/seamgate/internal/listing"
)

// Coverage says whether a node's services are known, or why not.
type Coverage int

const (
	Listed Coverage = iota
	// Awaited is a boot that has not been heard yet. Its node shows what the last boot offered.
	Awaited
	// TooOld is a release that keeps no catalogue.
	TooOld
	// NoRoom is a node whose services do not fit in this gateway's memory.
	NoRoom
)

// NodeView is one node's part of a View.
type NodeView struct {
	Node, Release  string
	Coverage       Coverage
	Down, Draining bool
	Services       []Service
}

// View is the catalogue at one moment, sorted by node.
type View []NodeView

// StateOf returns the state of one of the node's services, with the node's own counted in.
func (n *NodeView) StateOf(s Service) listing.State {
	switch {
	case n.Down:
		return listing.Down
	case n.Draining:
		return listing.Draining
	}
	return s.State
}

// Listing returns the nodes that offer a service.
func (v View) Listing(service string) (l listing.Listing) {
	for i := range v {
		if s, offered := find(v[i].Services, service); offered {
			l = append(l, listing.Entry{Node: v[i].Node, Instance: s.Instance, State: v[i].StateOf(s)})
		}
	}
	return l
}

// Changes returns the services whose listings may differ from those in an earlier view.
func (v View) Changes(earlier View) map[string]struct{} {
	changed := make(map[string]struct{})
	for len(v) > 0 || len(earlier) > 0 {
		var before, after NodeView
		takeBefore := len(earlier) > 0 && (len(v) == 0 || earlier[0].Node <= v[0].Node)
		takeAfter := len(v) > 0 && (len(earlier) == 0 || v[0].Node <= earlier[0].Node)
		if takeBefore {
			before, earlier = earlier[0], earlier[1:]
		}
		if takeAfter {
			after, v = v[0], v[1:]
		}
		all := before.Down != after.Down || before.Draining != after.Draining
		differences(before.Services, after.Services, all, func(name string) { changed[name] = struct{}{} })
	}
	return changed
}
