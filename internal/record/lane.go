package record

import (
	"errors"
	"time"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/ident"
)

// idleTime is how long an unused channel is kept for the next operation.
const idleTime = 2 * time.Minute

// lane is what a Caller and a Sender share: records for one target, over a
// channel that is opened when there is something to send.
type lane struct {
	target ident.Target
	quota  *channel.Quota
	user   laneUser

	conn   *endpoint.Conn // nil between channels
	writer writer
	parser parser
	used   bool // since the last tick
	usedAt time.Duration
}

type laneUser interface {
	consumer
	// inFlight reports whether something written awaits its answer.
	inFlight() bool
	// flowing is called whenever the channel has changed and has a path.
	flowing()
	// lost settles what was written on a channel that has ended, and reports
	// whether the records still waiting may go on another.
	lost(ending channel.Ending, cause error) bool
	// unsent fails records that were never written whole.
	unsent(items []*item, cause error)
}

// Idle reports whether there is neither work nor a channel.
func (l *lane) Idle() bool { return l.conn == nil && l.writer.idle() }

func (l *lane) failure(outcome, cause error) error {
	return &Failure{Target: l.target, Outcome: outcome, Cause: cause}
}

func (l *lane) submit(it *item) {
	l.used = true
	l.writer.push(it)
	l.pump()
}

func (l *lane) pump() {
	if l.conn != nil {
		l.writer.pump(l.conn)
		return
	}
	if l.writer.idle() {
		return
	}
	terms := channel.Terms{Target: l.target, Kind: channel.Records, RecordMin: minVersion, RecordMax: maxVersion}
	var err error
	if l.conn, err = l.writer.endpoint.Open(terms, l.quota, l); err != nil {
		l.failUnsent(err)
	}
}

func (l *lane) failUnsent(cause error) {
	var items []*item
	for !l.writer.idle() {
		items = append(items, l.writer.pop())
	}
	l.user.unsent(items, cause)
}

// Close fails all that is outstanding with cause, and ends the channel.
func (l *lane) Close(cause error) {
	if l.conn != nil {
		l.conn.End(channel.Closed, "the caller has closed")
		l.user.lost(l.conn.Ending(), cause)
	}
	l.failUnsent(cause)
}

// Take implements endpoint.Owner. Answers are always admitted, since each was asked for.
func (l *lane) Take(p []byte) int {
	if _, err := l.parser.feed(p, l.user); err != nil {
		l.conn.End(channel.Aborted, err.Error())
	}
	return len(p)
}

// Note implements endpoint.Owner.
func (*lane) Note([]byte) {}

// Changed implements endpoint.Owner.
func (l *lane) Changed() {
	switch _, noRoute := l.conn.Obstacle(); {
	case l.conn.Phase() == channel.Ended:
		l.ended()
	case l.conn.Phase() == channel.Flowing:
		l.user.flowing()
	case noRoute && !l.user.inFlight():
		// Nothing depends on this instance of the service, and a new channel gets
		// a prompt answer where this one would wait out the resume window.
		l.conn.End(channel.Closed, "the service has gone")
	}
	l.pump()
}

func (l *lane) ended() {
	conn, ending := l.conn, l.conn.Ending()
	conn.Release()
	l.conn, l.parser = nil, parser{}
	cause := errors.New(ending.Text)
	if !l.user.lost(ending, cause) || !conn.Accepted() || ending.Code == channel.Expired {
		l.failUnsent(cause)
	}
	// A long record that was begun is not tried again: it may be the very cause.
	if it := l.writer.bulk.Front(); it != nil && it.started {
		l.user.unsent([]*item{l.writer.bulk.PopFront()}, cause)
	}
}

// Tick implements endpoint.Owner.
func (l *lane) Tick(now time.Duration) bool {
	busy := !l.writer.idle() || l.user.inFlight()
	if busy || l.used {
		l.used, l.usedAt = false, now
	} else if now-l.usedAt >= idleTime {
		l.conn.End(channel.Closed, "the channel was idle")
	}
	return busy
}
