package gateway

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/internal/pidone"
)

// answerTime bounds the wait for the admin socket's last answers.
const answerTime = 2 * time.Second

// Successor is the process that has taken a gateway over.
type Successor struct {
	// PID is zero if it runs in another PID namespace.
	PID int
	// Err says why it is not known to have started.
	Err error
	// Pipe is for pidone.Stay, and is set only if this process is PID 1.
	Pipe *os.File
}

// succession lets one takeover go on at a time, and none once the gateway stops.
type succession struct {
	mu        sync.Mutex
	turn      *turn
	ended     bool
	successor *Successor
	// parent is the pipe to a former gateway that stays as PID 1. If that is to
	// be this process, pipe is its other end.
	parent, pipe *os.File
}

// turn is the right to take the gateway over.
type turn struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	over   chan struct{}
	// pid is the one process that may use the turn; connected says that it does.
	pid       int
	connected bool
	// outcomes is set if an upgrade holds the turn for a process of its own.
	outcomes chan outcome
}

type outcome struct {
	result admin.Upgrade
	err    error
}

// take needs the lock.
func (s *succession) take(ctx context.Context) (*turn, error) {
	switch {
	case s.successor != nil:
		return nil, fmt.Errorf("another takeover has won: process %d is the gateway now", s.successor.PID)
	case s.ended:
		return nil, errStopping
	case s.turn != nil:
		return nil, fmt.Errorf("another takeover is in progress, by process %d: wait for its outcome", s.turn.pid)
	}
	s.turn = &turn{over: make(chan struct{})}
	s.turn.ctx, s.turn.cancel = context.WithCancelCause(ctx)
	return s.turn, nil
}

// giveBack needs the lock.
func (s *succession) giveBack() {
	s.turn.cancel(nil)
	close(s.turn.over)
	s.turn = nil
}

// admit returns the turn for a process that has connected.
func (s *succession) admit(pid int) (t *turn, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t = s.turn; t == nil || t.connected || t.pid != pid || pid == 0 {
		if t, err = s.take(context.Background()); err != nil {
			return nil, err
		}
	}
	t.pid, t.connected = pid, true
	return t, nil
}

func (s *succession) conclude(t *turn, o outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.successor != nil {
		s.successor.Err = o.err
	}
	if t.outcomes == nil {
		s.giveBack()
	} else {
		t.report(o)
	}
}

// checked passes the result of a preflight to the upgrade that asked for it.
func (s *succession) checked(pid int, o outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.turn; t != nil && t.outcomes != nil && t.pid == pid && !t.connected {
		t.report(o)
	}
}

func (t *turn) report(o outcome) {
	select {
	case t.outcomes <- o:
	default: // the first one counts
	}
}

// decision prepares GO, since nothing may fail after it.
func (s *succession) decision(pid int) (decision *handover.Go, err error) {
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

func (s *succession) decided(pid int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.successor = &Successor{PID: pid, Pipe: s.pipe}
	if s.parent != nil {
		pidone.Announce(s.parent, pid)
		_ = s.parent.Close() // the successor has its copy
		s.parent = nil
	}
}

// end breaks off a takeover that is not yet decided, allows no other, and
// reports whether one has happened.
func (s *succession) end() bool {
	s.mu.Lock()
	t := s.turn
	s.ended = true
	s.mu.Unlock()
	if t != nil {
		t.cancel(errStopping)
		<-t.over
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.parent != nil {
		// The pipe stays open until the exit, which is what PID 1 waits for.
		pidone.Stopped(s.parent)
	}
	return s.successor != nil
}

// Successor returns who took the gateway over, or nil. Ask once Done is closed.
func (g *Gateway) Successor() *Successor { return g.succession.successor }

// retire is what Close has left to do after a takeover.
func (g *Gateway) retire() {
	ctx, cancel := context.WithTimeout(context.Background(), answerTime)
	defer cancel()
	if err := g.admin.Shutdown(ctx); errors.Is(err, context.DeadlineExceeded) {
		_ = g.admin.Close() // its listener is closed already
	}
	g.work.Wait()
	g.log.Info("gateway has been taken over", zap.Int("by_pid", g.Successor().PID), zap.Error(g.Successor().Err))
	close(g.done)
}
