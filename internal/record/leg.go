package record

import (
	"time"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
)

// leg is one channel of a lane. It implements endpoint.Owner.
type leg struct {
	lane     *lane
	conn     *endpoint.Conn
	parser   parser
	features features
	ledger   ledger // nil until records may go on the channel, and once it has ended
	node     string // that has accepted it
	review   bool   // it was opened to look for a better node
	left     bool   // its instance has sent its mark
	// departures is the successor's count when the channel was opened.
	departures uint64
}

// ledger knows what was written on one channel and awaits its answer.
type ledger interface {
	consumer
	inFlight() bool
	// flowing is called whenever the channel has changed and has a path.
	flowing()
	// lost settles what was written on a channel that has ended, and reports
	// whether the records still waiting may go on another.
	lost(ending channel.Ending, cause error) bool
}

func (g *leg) inFlight() bool { return g.ledger != nil && g.ledger.inFlight() }

// beginIfAccepted cannot wait for Changed: an answer may follow the accept in one batch.
func (g *leg) beginIfAccepted() {
	l := g.lane
	if g.ledger != nil || !g.conn.Accepted() || g.conn.Phase() == channel.Ended {
		return
	}
	if g == l.candidate {
		l.judgeCandidate()
	}
	if g == l.current {
		terms := g.conn.Terms()
		g.features, g.node = featuresOf(terms.RecordMax), terms.Target.Node
		l.writer.features, l.continues = g.features, false
		l.successor.Arrived(g.conn.Instance(), g.departures)
		g.ledger = l.user.begin(g)
	}
}

// admitsMark reports whether h is a Left that may come now.
func (g *leg) admitsMark(h header) bool {
	return h.typ == typeLeft && g.features.handover && !g.left && h.length == 0
}

func (g *leg) takeMark(h header) {
	g.left = true
	g.lane.left(g, h)
}

func (g *leg) settle(cause error) (carry bool) {
	ledger := g.ledger
	g.ledger, g.parser = nil, parser{}
	return ledger == nil || ledger.lost(g.conn.Ending(), cause)
}

// Take always admits answers, since each was asked for.
func (g *leg) Take(p []byte) int {
	if g.beginIfAccepted(); g.ledger == nil {
		return len(p)
	}
	if _, err := g.parser.feed(p, g.ledger); err != nil {
		g.conn.End(channel.Aborted, err.Error())
	}
	return len(p)
}

func (*leg) Note([]byte) {}

func (g *leg) Changed() {
	l := g.lane
	g.beginIfAccepted()
	switch _, noRoute := g.conn.Obstacle(); {
	case g.conn.Phase() == channel.Ended:
		l.ended(g)
	case g.ledger == nil:
	case g != l.current && !g.inFlight():
		g.conn.End(channel.Closed, "the caller has moved to another instance")
	case g.conn.Phase() == channel.Flowing:
		if g.ledger.flowing(); g == l.current && (l.candidate == nil || !l.candidate.review) {
			l.dropCandidate()
			l.candidateAt = 0
		}
	case noRoute && !g.inFlight() && l.writer.begun() == nil:
		// Nothing depends on this instance of the service, and a new channel gets
		// a prompt answer where this one would wait out the resume window.
		g.conn.End(channel.Closed, "the service has gone")
	}
	l.pump()
}

func (g *leg) Tick(now time.Duration) bool {
	l := g.lane
	g.conn.Persist(l.successor.Until())
	if g != l.current {
		return true
	}
	if l.wantsCandidate() {
		g.conn.Recheck()
	}
	if l.used {
		l.reviewIfDue(now)
	}
	busy := !l.writer.idle() || g.inFlight()
	if busy || l.used {
		l.used, l.usedAt = false, now
	} else if now-l.usedAt >= idleTime {
		g.conn.End(channel.Closed, "the channel was idle")
	}
	return busy
}
