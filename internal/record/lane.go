package record

import (
	"slices"
	"time"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/ident"
)

const (
	// idleTime is how long an unused channel is kept for the next operation.
	idleTime = 2 * time.Minute
	// candidatePause separates the tries at a new channel beside one that is resuming.
	candidatePause = 200 * time.Millisecond
)

// lane is what a Caller and a Sender share: records for one target, over a
// channel that is opened when there is something to send.
//
// While that channel has no path, its instance may be gone. So work that waits
// has a candidate opened beside it, and goes to whichever flows first.
type lane struct {
	terms     channel.Terms // for each Open
	quota     *channel.Quota
	user      laneUser
	writer    writer
	successor *Successor

	// legs are all the channels: these two, and those that only await answers.
	legs               []*leg
	current, candidate *leg // either may be nil
	candidateAt        time.Duration
	choice             choice
	// continues lets the next channel past a drain of this node, which lets open ones go on.
	continues bool

	used   bool // since the last tick
	usedAt time.Duration
}

type laneUser interface {
	// begin says that records go on g from now on.
	begin(g *leg) ledger
	// unsent fails records that were never written whole.
	unsent(items []*item, cause error)
}

func newLane(e *endpoint.Endpoint, target ident.Target, quota *channel.Quota, user laneUser) lane {
	terms := channel.Terms{Target: target, Kind: channel.Records, RecordMin: minVersion, RecordMax: maxVersion}
	return lane{terms: terms, quota: quota, user: user, writer: writer{endpoint: e}, successor: new(Successor)}
}

// Share has the lane keep what it learns of a successor in s, with the target's other lanes.
func (l *lane) Share(s *Successor) { l.successor = s }

// Retarget sets the target of the channels that are opened from now on.
func (l *lane) Retarget(target ident.Target) { l.terms.Target = target }

// Idle reports whether there is neither work nor a channel.
func (l *lane) Idle() bool { return len(l.legs) == 0 && l.writer.idle() }

func (l *lane) failure(outcome, cause error) *Failure {
	return newFailure(l.terms.Target, outcome, cause)
}

func (l *lane) submit(it *item) {
	l.used = true
	l.writer.push(it)
	l.pump()
}

// conn returns the channel that is being written, or nil.
func (l *lane) conn() *endpoint.Conn {
	if l.current == nil {
		return nil
	}
	return l.current.conn
}

func (l *lane) pump() {
	if g := l.current; g != nil {
		g.beginIfAccepted()
		l.writer.pump(g.conn)
		if l.wantsCandidate() {
			l.candidate, _ = l.open() // with no memory for it, the work waits for the resume
		}
		return
	}
	if l.writer.idle() {
		return
	}
	var err error
	if l.current, err = l.open(); err != nil {
		l.failUnsent(err)
	}
}

func (l *lane) wantsCandidate() bool {
	if !l.mayMoveOn() || l.candidate != nil || l.writer.idle() {
		return false
	}
	lives := l.current.conn.HasDirectLink() || l.current.conn.WasShed()
	return !lives && l.writer.endpoint.Now() >= l.candidateAt
}

// mayMoveOn keeps a message from overtaking one whose fate is in doubt.
func (l *lane) mayMoveOn() bool {
	g := l.current
	return g.conn.Phase() == channel.Resuming && (!l.writer.ordered || !g.inFlight())
}

func (l *lane) open() (*leg, error) {
	terms, g := l.terms, &leg{lane: l, departures: l.successor.Departures()}
	terms.FromHandler = terms.FromHandler || l.continues
	for it := l.writer.bulk.Front(); it != nil && !terms.FromHandler; it = it.Next() {
		terms.FromHandler = it.FromHandler
	}
	var err error
	if g.conn, err = l.writer.endpoint.Open(terms, l.quota, g); err != nil {
		return nil, err
	}
	g.conn.Persist(l.successor.Until())
	if l.choice.nodes != nil {
		g.conn.Choose(l.choice.nodes)
	}
	l.legs = append(l.legs, g)
	return g, nil
}

// judgeCandidate is called once the candidate has been accepted. The current channel
// may have flowed, and taken messages, earlier in the same batch of frames.
func (l *lane) judgeCandidate() {
	if l.candidate.conn.Instance() != l.current.conn.Instance() && (l.mayMoveOn() || l.candidate.review) {
		l.moveOn()
		return
	}
	// The instance lives and can be reached, or its channel must be waited for.
	l.current.conn.RetryNow()
	l.dropCandidate()
}

func (l *lane) dropCandidate() {
	if g := l.candidate; g != nil {
		l.candidate, l.candidateAt = nil, l.writer.endpoint.Now()+candidatePause
		g.conn.End(channel.Closed, "the channel is not needed")
	}
}

// moveOn writes nothing more on the current channel, which ends with its last answer.
func (l *lane) moveOn() {
	g := l.current
	l.writer.abort(g.conn, l.writer.begun())
	l.current, l.candidate, l.continues = l.candidate, nil, true
	g.conn.Recheck()
}

// left takes the mark of g's instance.
func (l *lane) left(g *leg, h header) {
	if h.status == statusExpected {
		l.successor.expect(g.conn.Instance(), l.writer.endpoint.Now()+g.conn.Terms().ResumeWindow)
	}
	if g == l.current {
		l.moveOn()
	}
}

func (l *lane) failUnsent(cause error) { l.user.unsent(l.writer.takeAll(), cause) }

// Close fails all that is outstanding with cause, and ends the channels.
func (l *lane) Close(cause error) {
	for _, g := range l.legs {
		g.conn.End(channel.Closed, "the caller has closed")
		g.settle(cause)
	}
	l.failUnsent(cause)
}

func (l *lane) ended(g *leg) {
	ending := g.conn.Ending()
	cause := CauseOf(ending)
	g.conn.Release()
	l.legs = slices.DeleteFunc(l.legs, func(other *leg) bool { return other == g })
	carry := g.settle(cause)
	if g == l.candidate {
		l.dropCandidate()
	}
	if g != l.current {
		return
	}
	if !carry || !g.conn.Accepted() || ending.Code == channel.Expired {
		l.dropCandidate()
		l.failUnsent(cause)
	}
	l.current, l.candidate = l.candidate, nil
	if it := l.writer.begun(); it != nil && ending.Code == channel.Closed {
		it.rewind()
	} else if it != nil {
		// It is not tried again: it may be the very cause.
		l.user.unsent([]*item{l.writer.bulk.PopFront()}, cause)
	}
}
