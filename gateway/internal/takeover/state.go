package takeover

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/internal/pidone"
)

var errStopping = errors.New("the gateway is stopping")

// Successor is the process that has taken a gateway over. gateway.Successor has
// the same fields, and describes them.
type Successor struct {
	PID  int
	Err  error
	Pipe *os.File
}

// state lets one attempt go on at a time, and none once the gateway stops or has
// a successor. Only the goroutine of a Succession touches it, and it never waits.
type state struct {
	attempt   *attempt
	ended     bool
	successor *Successor
	// parent is the pipe to a former gateway that stays as PID 1. If that is to
	// be this process, pipe is its other end.
	parent, pipe *os.File
}

// attempt is the sole right to take the gateway over. A process gets one by
// connecting, or an upgrade reserves one for the processes that it starts.
type attempt struct {
	// These never change, so the holder may use them on its own goroutine.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// outcomes is set if an upgrade has reserved the attempt.
	outcomes chan outcome

	// pid is the one process that may use the attempt. claimed says that it has
	// connected, or may no longer.
	pid     int
	claimed bool
}

type outcome struct {
	result admin.Upgrade
	err    error
}

// obstacle says why no attempt can begin, or returns nil.
func (s *state) obstacle() error {
	switch {
	case s.successor != nil:
		return fmt.Errorf("another takeover has won: process %d is the gateway now", s.successor.PID)
	case s.ended:
		return errStopping
	case s.attempt != nil:
		return fmt.Errorf("another takeover is in progress, by process %d: wait for its outcome", s.attempt.pid)
	}
	return nil
}

func (s *state) begin(ctx context.Context, outcomes chan outcome) (*attempt, error) {
	if err := s.obstacle(); err != nil {
		return nil, err
	}
	s.attempt = &attempt{outcomes: outcomes}
	s.attempt.ctx, s.attempt.cancel = context.WithCancelCause(ctx)
	return s.attempt, nil
}

// reserve begins an attempt for an upgrade, which must release it.
func (s *state) reserve(ctx context.Context) (*attempt, error) {
	return s.begin(ctx, make(chan outcome, 1))
}

func (s *state) release() {
	s.attempt.cancel(nil)
	s.attempt = nil
}

// admit returns the attempt for a process that has connected: the one reserved
// for it, or a new one. PID zero names no process, so it matches no reservation.
func (s *state) admit(pid int) (a *attempt, err error) {
	if a = s.attempt; a == nil || a.claimed || a.pid != pid || pid == 0 {
		if a, err = s.begin(context.Background(), nil); err != nil {
			return nil, err
		}
	}
	a.pid, a.claimed = pid, true
	return a, nil
}

// conclude takes the outcome of an attempt that admit returned.
func (s *state) conclude(a *attempt, o outcome) {
	if s.successor != nil {
		s.successor.Err = o.err
	}
	if a.outcomes == nil {
		s.release()
	} else {
		a.report(o)
	}
}

// checked passes the result of a preflight to the upgrade that asked for it, if any did.
func (s *state) checked(pid int, o outcome) {
	if a := s.attempt; a != nil && a.outcomes != nil && a.pid == pid && !a.claimed {
		a.report(o)
	}
}

// revoke shuts the attempt's process out. If that has connected already, it is
// too late: revoke returns false, and an outcome will be reported.
func (a *attempt) revoke() bool {
	inTime := !a.claimed
	a.claimed = true
	return inTime
}

func (a *attempt) report(o outcome) {
	select {
	case a.outcomes <- o:
	default: // the first one counts
	}
}

// prepareGo does beforehand all that GO needs, since nothing may fail after it.
func (s *state) prepareGo(pid int) (decision *handover.Go, err error) {
	if s.pipe != nil && pid == 0 {
		// Left by a takeover that failed. This successor is no child to wait for.
		_, _ = s.pipe.Close(), s.parent.Close()
		s.pipe, s.parent = nil, nil
	}
	if s.parent == nil && os.Getpid() == 1 && pid != 0 {
		if s.pipe, s.parent, err = os.Pipe(); err != nil {
			return nil, fmt.Errorf("cannot stay as PID 1: %w", err)
		}
	}
	decision = new(handover.Go)
	if s.parent != nil {
		decision.Parent, err = handover.Borrow(s.parent)
	}
	return decision, err
}

// decided records that GO has been sent.
func (s *state) decided(pid int) {
	s.successor = &Successor{PID: pid, Pipe: s.pipe}
	if s.parent != nil {
		pidone.Announce(s.parent, pid)
		_ = s.parent.Close() // the successor has its copy
		s.parent = nil
	}
}

// end interrupts the attempt under way, and allows no other.
func (s *state) end() {
	s.ended = true
	if s.attempt != nil {
		s.attempt.cancel(errStopping)
	}
}

// finished reports whether the state can change no more.
func (s *state) finished() bool { return s.ended && s.attempt == nil }
