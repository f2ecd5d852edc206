package peers

import (
	"time"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/membership"
	"github.com/seamgate/seamgate/negotiate"
)

// A Table numbers its dials, probes, claims and links. Zero is none.
type (
	DialID  uint64
	ProbeID uint64
	ClaimID uint64
	LinkID  uint64
)

// Action is something that a Table asks its owner to do, or to report.
type Action interface{ isAction() }

// Dial asks for a link to a boot. Its handshake calls Table.Claim, and
// Table.LinkUp if it succeeds. Table.DialEnded follows in every case.
type Dial struct {
	ID        DialID
	Transport fabric.Transport
	Member    membership.Member
}

// CancelDial ends a dial early. Table.DialEnded still follows.
type CancelDial struct{ ID DialID }

// Probe asks who answers at an address. Table.ProbeEnded follows within Timeout.
type Probe struct {
	ID      ProbeID
	Address string
	Timeout time.Duration
}

// Verdict answers Table.Claim. With no error the handshake may go on.
type Verdict struct {
	Claim ClaimID
	Err   error
}

// CloseLink ends a link, which is out of use already. Table.LinkDown follows.
type CloseLink struct {
	Link  LinkID
	Cause error
}

// SendPing asks for a Ping frame. Its answer goes to Table.Pong.
type SendPing struct {
	Link   LinkID
	Number uint64
}

// Wake asks for a call of Table.Wake, at a time that Table.Tick would miss.
type Wake struct {
	Node string
	At   time.Duration
}

// Introduce asks gossip to join an address soon.
type Introduce struct{ Address string }

// Forgot says that a node has been dropped, so gossip need not look for it.
type Forgot struct{ Node string }

// Adopted says that a boot now has its node's name. Previous is zero for a new node.
type Adopted struct {
	Member   membership.Member
	Previous ident.ID
}

// Gone says that gossip calls a node's boot dead or left.
type Gone struct {
	Node  string
	Boot  ident.ID
	State membership.State
}

// Back says that gossip calls a boot alive that was Gone.
type Back struct{ Node string }

// Unlinkable says why no link to a member is possible. It is not repeated.
type Unlinkable struct{ Node, Problem string }

// Refusal reports each handshake that ended in a no, for counting.
type Refusal struct{ *negotiate.Refusal }

// StrangerRefused says why a node that is no member was refused. It is not repeated.
type StrangerRefused struct{ Problem string }

// DialFailed says why a dial failed, if it was not refused.
type DialFailed struct {
	Node string
	Err  error
}

// Linked says that a link now carries a node's new paths.
type Linked struct{ Link Link }

// Answered says that the ping on a link has been answered.
type Answered struct {
	Link      LinkID
	RoundTrip time.Duration
}

func (Dial) isAction()            {}
func (CancelDial) isAction()      {}
func (Probe) isAction()           {}
func (Verdict) isAction()         {}
func (CloseLink) isAction()       {}
func (SendPing) isAction()        {}
func (Wake) isAction()            {}
func (Introduce) isAction()       {}
func (Forgot) isAction()          {}
func (Adopted) isAction()         {}
func (Gone) isAction()            {}
func (Back) isAction()            {}
func (Unlinkable) isAction()      {}
func (Refusal) isAction()         {}
func (StrangerRefused) isAction() {}
func (DialFailed) isAction()      {}
func (Linked) isAction()          {}
func (Answered) isAction()        {}
