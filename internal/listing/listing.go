// Package listing says which nodes offer a service, and in which order a target
// with several nodes asks them. A listing is only a hint: the far gateway decides.
//
// It has no I/O, and imports only ident.
package listing

import (
	"slices"
	"strings"

	"github.com/seamgate/seamgate/internal/ident"
)

// maxChoices bounds the nodes that one channel to any node asks in a round.
const maxChoices = 32

// State says whether a node can take new work for a service. It is on the wire,
// and one that the reader does not know counts as Unfit.
type State uint64

// Where several states apply, the highest counts.
const (
	Fit State = iota
	// Unfit has failed its health check.
	Unfit
	// Absent has shut down or detached, and is expected back.
	Absent
	Draining
	// Down is a node that has died or left, for up to the resume window.
	Down
)

func (s State) String() string {
	if s > Down {
		s = Unfit
	}
	return [...]string{"fit", "unfit", "absent", "draining", "down"}[s]
}

// Entry is a service on one node.
type Entry struct {
	Node string
	// Instance is the endpoint that holds the name. It is zero while that is Absent.
	Instance ident.ID
	State    State
}

// Listing is the nodes that offer one service, sorted by name. It is never changed.
type Listing []Entry

// Find returns a node's entry. One that has none may still offer the service, if
// its release is too old to say so.
func (l Listing) Find(node string) (Entry, bool) {
	i, found := slices.BinarySearchFunc(l, node, func(e Entry, node string) int { return strings.Compare(e.Node, node) })
	if !found {
		return Entry{}, false
	}
	return l[i], true
}

// Fit returns the nodes that can take new work.
func (l Listing) Fit() (nodes []string) {
	for _, e := range l {
		if e.State == Fit {
			nodes = append(nodes, e.Node)
		}
	}
	return nodes
}

// IsFit reports whether node is listed as one that can take new work.
func (l Listing) IsFit(node string) bool {
	e, listed := l.Find(node)
	return listed && e.State == Fit
}

// PassesOver reports whether node is listed as one that cannot take new work.
func (l Listing) PassesOver(node string) bool {
	e, listed := l.Find(node)
	return listed && e.State != Fit
}

// Order returns the nodes to ask for target, the best first. Those that are passed
// over come last, since the listing may be out of date. For a target of any node,
// each turn starts at another.
func (l Listing) Order(target ident.Target, turn uint64) []string {
	if !target.AnyNode() {
		nodes := target.Nodes()
		return append(slices.DeleteFunc(slices.Clone(nodes), l.PassesOver), slices.DeleteFunc(nodes, func(node string) bool { return !l.PassesOver(node) })...)
	}
	var others []string
	for _, e := range l {
		if e.State != Fit {
			others = append(others, e.Node)
		}
	}
	nodes := append(rotate(l.Fit(), turn), rotate(others, turn)...)
	return nodes[:min(len(nodes), maxChoices)]
}

func rotate(nodes []string, turn uint64) []string {
	first := turn % uint64(max(len(nodes), 1))
	return slices.Concat(nodes[first:], nodes[:first])
}
