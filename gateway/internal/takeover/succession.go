package takeover

import (
	"fmt"
	"os"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/internal/loglimit"
	"github.com/seamgate/seamgate/internal/pidone"
)

// Forwarder is the part of forward.Forwarder that a running gateway hands over.
type Forwarder interface {
	Listeners() []handover.Listener
	Advance(send func(handover.Message) error) (rest handover.Snapshotter, err error)
	Freeze()
	Snapshot(send func(handover.Message) error) (sockets int, err error)
	LeaveKeeper() error
	Thaw()
	Abandon()
}

// Incumbent is the running gateway, as its Succession sees it. The functions are
// called on the goroutines that run Answer.
type Incumbent struct {
	Node         string
	ResumeWindow time.Duration
	Forwarder    Forwarder
	// Parent is Inheritance.Parent, or nil if this gateway took no other over.
	Parent *os.File

	// Offer describes the gateway. Format, Files, Listeners and Advances are filled in later.
	Offer func() *handover.Offer
	// Lend lists the gateway's own sockets.
	Lend func() ([]handover.File, error)
	// StepDown lets go of links, gossip and sockets, after GO. It must not leave
	// the cluster: the node is still there.
	StepDown func()
	// Close stops the gateway once it has been taken over. It gets a goroutine of its own.
	Close func()

	Log *zap.Logger
	// Warner logs what a stranger can cause.
	Warner *loglimit.Warner
}

// Succession decides who may replace a running gateway, and hands it over.
type Succession struct {
	gateway  Incumbent
	requests chan func(*state)
	// final is the last state. It may be read once stopped is closed.
	final   state
	stopped chan struct{}
	// held is locked by Hold. What begins after that waits for it in awaitRelease.
	held sync.Mutex
}

// Start starts the goroutine that owns the succession. It runs until End.
func Start(gateway Incumbent) *Succession {
	s := &Succession{gateway: gateway, requests: make(chan func(*state)), stopped: make(chan struct{})}
	go s.run()
	return s
}

func (s *Succession) run() {
	st := state{parent: s.gateway.Parent}
	for !st.finished() {
		(<-s.requests)(&st)
	}
	if st.parent != nil {
		// The pipe stays open until the exit, which is what PID 1 waits for.
		pidone.Stopped(st.parent)
	}
	s.final = st
	close(s.stopped)
}

// try runs request on the owning goroutine, and returns its error. If that
// goroutine has stopped, try says why no takeover is possible any more.
func (s *Succession) try(request func(*state) error) error {
	answer := make(chan error, 1)
	select {
	case s.requests <- func(st *state) { answer <- request(st) }:
		return <-answer
	case <-s.stopped:
		return s.final.obstacle()
	}
}

// do is try for a request that cannot fail, and reports whether it ran. It does
// while the caller holds an attempt, since the owning goroutine outlasts that.
func (s *Succession) do(request func(*state)) (ran bool) {
	return s.try(func(st *state) error {
		request(st)
		return nil
	}) == nil
}

// End breaks off a takeover that is not yet decided, waits for one that is,
// allows no other, and reports whether one has happened.
func (s *Succession) End() (takenOver bool) {
	s.do((*state).end)
	<-s.stopped
	s.awaitRelease()
	return s.final.successor != nil
}

// Hold keeps takeovers and End waiting until release, so that the caller can change
// what would be handed over. It fails if either has begun.
func (s *Succession) Hold() (release func(), err error) {
	s.held.Lock()
	if err := s.try(func(st *state) error {
		if st.attempt != nil && st.successor == nil && !st.ended {
			return fmt.Errorf("a takeover is in progress, by process %d: wait for its outcome", st.attempt.pid)
		}
		return st.obstacle()
	}); err != nil {
		s.held.Unlock()
		return nil, err
	}
	return s.held.Unlock, nil
}

// awaitRelease is for a caller whose state makes any further Hold fail.
func (s *Succession) awaitRelease() {
	s.held.Lock()
	defer s.held.Unlock()
}

// Successor returns who took the gateway over, or nil. Its Err is final after End.
func (s *Succession) Successor() (successor *Successor) {
	read := func(st *state) {
		if st.successor != nil {
			successor = new(*st.successor)
		}
	}
	if !s.do(read) {
		read(&s.final)
	}
	return successor
}
