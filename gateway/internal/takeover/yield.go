package takeover

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/gateway/internal/accept"
	"github.com/seamgate/seamgate/gateway/internal/sockets"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/internal/release"
	"github.com/seamgate/seamgate/internal/supervisor"
)

const (
	// prepareTime bounds a new process from its connection to its FREEZE, and
	// from GO to its SERVING. No connection is paused in the first span.
	prepareTime = 20 * time.Second
	// frozenStepTime bounds each message while connections are paused. The whole
	// pause also ends at half the resume window, so far ends never give up.
	frozenStepTime = 3 * time.Second
	// refusalTime bounds the sending of a refusal.
	refusalTime = 200 * time.Millisecond
	// Closing a socket's copy costs as much as resuming its channel. So the old process leaves
	// the cores to the new one and its peers first, for a time that grows with the sockets.
	restForEachSocket = 20 * time.Microsecond
	maxRest           = 200 * time.Millisecond
)

// Answer serves one connection to the takeover socket, and closes it.
func (s *Succession) Answer(h accept.Handshake, raw *net.UnixConn) {
	defer h.Done()
	defer raw.Close()
	conn := handover.Conn{UnixConn: raw}
	pid, err := mayReplace(raw)
	if err != nil {
		s.gateway.Warner.Warn("the takeover socket refused a caller", err.Error(), err.Error())
	} else if err = s.answerSuccessor(h.Ctx, conn, pid); errors.As(err, new(noHello)) {
		s.gateway.Warner.Warn("a connection to the takeover socket asked for nothing", err.Error(), err.Error())
	} else if err != nil {
		s.gateway.Log.Warn("a takeover did not happen; this gateway carries on", zap.Int("pid", pid), zap.Error(err))
	}
	if err != nil {
		_ = conn.SetDeadline(time.Now().Add(refusalTime))
		_ = conn.Send(&handover.Refusal{Reason: err.Error()}) // it may have gone
	}
}

// noHello is the failure of a connection that may never have been a successor.
type noHello struct{ error }

// answerSuccessor is bound by the handshake's context until a takeover begins.
func (s *Succession) answerSuccessor(handshake context.Context, conn handover.Conn, pid int) error {
	_ = conn.SetDeadline(time.Now().Add(prepareTime))
	stop := sockets.CloseAtEnd(handshake, conn)
	defer stop()
	hello, err := handover.Expect[*handover.Hello](conn)
	if err != nil {
		return noHello{successorFault(err, "HELLO")}
	}
	if err := supervisor.CheckSuccessor(os.Getpid(), pid); err != nil {
		return err
	}
	result := admin.Upgrade{Node: s.gateway.Node, FromRelease: release.Version(), ToRelease: hello.Release, FromPID: os.Getpid()}
	if hello.Check {
		result.Sockets, err = s.answerCheck(conn, hello)
		s.do(func(st *state) { st.checked(pid, outcome{result, err}) })
		return nil // the process that asked reports it
	}
	stop()
	var a *attempt
	if err := s.try(func(st *state) (err error) {
		a, err = st.admit(pid)
		return err
	}); err != nil {
		return err
	}
	s.awaitRelease()
	result.ToPID = pid
	err = s.yield(a.ctx, conn, hello, &result)
	s.do(func(st *state) { st.conclude(a, outcome{result, err}) })
	if result.TakenOver {
		go s.gateway.Close() // it waits for this goroutine
		return nil
	}
	return err
}

// mayReplace returns the process at the other end, if that may become the
// gateway. The socket's mode is not relied on for that.
func mayReplace(conn *net.UnixConn) (pid int, err error) {
	cred, err := sockets.PeerCredentials(conn)
	if err != nil {
		return 0, err
	}
	if !sockets.IsOwnUserOrRoot(cred.Uid) {
		return 0, fmt.Errorf("user %d may not replace a gateway of user %d: only that user or root may", cred.Uid, os.Geteuid())
	}
	return int(cred.Pid), nil
}

func (s *Succession) answerCheck(conn handover.Conn, hello *handover.Hello) (count int, err error) {
	format, err := hello.Format()
	if err != nil {
		_ = conn.Send(&handover.Refusal{Reason: err.Error()}) // it may have gone
		return 0, err
	}
	offer := s.gateway.Offer()
	offer.Format = format
	if err = conn.Send(offer); err == nil {
		_, err = handover.Expect[*handover.Ready](conn)
	}
	return offer.Sockets, successorFault(err, "the end of its preflight")
}

// yield hands the gateway over, or changes nothing. result.TakenOver says which.
func (s *Succession) yield(ctx context.Context, conn handover.Conn, hello *handover.Hello, result *admin.Upgrade) error {
	format, err := hello.Format()
	if err != nil {
		return err
	}
	stop := sockets.CloseAtEnd(ctx, conn)
	defer stop()
	snapshot, err := s.sendOffer(conn, format)
	if err != nil {
		return interrupted(ctx, successorFault(err, "FREEZE"))
	}
	var decision *handover.Go
	if err := s.try(func(st *state) (err error) {
		decision, err = st.prepareGo(result.ToPID)
		return err
	}); err != nil {
		return err
	}

	frozenAt := time.Now()
	s.gateway.Forwarder.Freeze()
	var journals bool
	if result.Sockets, journals, err = s.sendState(conn, snapshot, frozenAt.Add(s.gateway.ResumeWindow/2)); err == nil {
		// Once stop has succeeded, nothing can close conn in the middle of GO.
		if stop() {
			err = successorFault(conn.Send(decision), "GO")
		} else {
			err = context.Cause(ctx)
		}
	}
	if err != nil {
		s.gateway.Forwarder.Thaw()
		return interrupted(ctx, err)
	}
	result.TakenOver = true
	s.do(func(st *state) { st.decided(result.ToPID) })
	err = s.stepDown(conn, result)
	result.PauseMillis = float64(time.Since(frozenAt).Microseconds()) / 1000
	if err == nil && journals {
		time.Sleep(min(time.Duration(result.Sockets)*restForEachSocket, maxRest))
	}
	s.gateway.Forwarder.Abandon()
	return err
}

// sendOffer goes as far as FREEZE, and returns what sends the state that is then due.
func (s *Succession) sendOffer(conn handover.Conn, format int) (snapshot handover.Snapshotter, err error) {
	offer, listeners := s.gateway.Offer(), s.gateway.Forwarder.Listeners()
	offer.Format, offer.Listeners, offer.Advances = format, len(listeners), true
	if offer.Files, err = s.gateway.Lend(); err == nil {
		err = conn.Send(offer)
	}
	for i := 0; i < len(listeners) && err == nil; i++ {
		err = conn.Send(&listeners[i])
	}
	if err != nil {
		return nil, err
	}
	snapshot = s.gateway.Forwarder.Snapshot
	m, err := conn.Receive()
	if _, asked := m.(*handover.Advance); asked {
		if snapshot, err = s.gateway.Forwarder.Advance(conn.Send); err == nil || hungUp(err) { // it may have said why before it went
			m, err = conn.Receive()
		}
	}
	_, err = handover.As[*handover.Freeze](m, err)
	return snapshot, err
}

// sendState sends the snapshot, and waits for READY. A successor that journals can end a socket of which others have copies.
func (s *Succession) sendState(conn handover.Conn, snapshot handover.Snapshotter, limit time.Time) (count int, journals bool, err error) {
	allowStep := func() { _ = conn.SetDeadline(time.Now().Add(min(frozenStepTime, time.Until(limit)))) }
	count, err = snapshot(func(m handover.Message) error {
		allowStep()
		return conn.Send(m)
	})
	if err == nil || hungUp(err) { // it may have said why before it went
		allowStep()
		switch ready, readErr := handover.Expect[*handover.Ready](conn); {
		case readErr != nil:
			err = readErr
		case err == nil && !ready.Journals:
			return count, false, s.gateway.Forwarder.LeaveKeeper()
		}
	}
	return count, true, successorFault(err, "READY")
}

// stepDown lets go of all that the successor shares, and waits until that serves.
func (s *Succession) stepDown(conn handover.Conn, result *admin.Upgrade) error {
	s.gateway.StepDown()
	_ = conn.SetDeadline(time.Now().Add(prepareTime))
	_ = conn.Send(&handover.Released{}) // if it has gone, the next read says so
	serving, err := handover.Expect[*handover.Serving](conn)
	if err != nil {
		return fmt.Errorf("%w, after the takeover was decided: start the gateway again; only a keeper can have saved its connections", successorFault(err, "SERVING"))
	}
	result.Boot = serving.Boot
	return nil
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET)
}

// successorFault words what the new process did in place of reaching step.
func successorFault(err error, step string) error {
	var refusal *handover.Refusal
	switch {
	case err == nil:
		return nil
	case errors.As(err, &refusal):
		return fmt.Errorf("the new process gave up: %w", err)
	case hungUp(err):
		return fmt.Errorf("the new process ended before %s", step)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("the new process did not reach %s in time", step)
	}
	return fmt.Errorf("the takeover failed before %s: %w", step, err)
}

// interrupted prefers the reason why ctx ended to err, which is then only its effect.
func interrupted(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
