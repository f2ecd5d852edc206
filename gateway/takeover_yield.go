package gateway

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

	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/internal/release"
)

const (
	// prepareTime bounds a new process from its connection to its FREEZE, and
	// from GO to its SERVING. Nothing waits on it in the first span.
	prepareTime = 20 * time.Second
	// frozenStepTime bounds each message while connections are paused. The whole
	// pause also ends at half the resume window, so far ends never give up.
	frozenStepTime = 3 * time.Second
)

func (g *Gateway) acceptTakeovers() {
	acceptLoop(g, g.sockets.takeover, g.sockets.takeover.AcceptUnix, func(a arrival, raw *net.UnixConn) {
		defer a.leave()
		defer raw.Close()
		conn := handover.Conn{UnixConn: raw}
		pid, err := mayReplace(raw)
		if err != nil {
			g.complain("the takeover socket refused a caller", err.Error(), err.Error())
		} else if err = g.answerSuccessor(a.ctx, conn, pid); errors.As(err, new(noHello)) {
			g.complain("a connection to the takeover socket asked for nothing", err.Error(), err.Error())
		} else if err != nil {
			g.log.Warn("a takeover did not happen; this gateway carries on", zap.Int("pid", pid), zap.Error(err))
		}
		if err != nil {
			_ = conn.SetDeadline(time.Now().Add(farewellTime))
			_ = conn.Send(&handover.Refusal{Reason: err.Error()}) // it may have gone
		}
	})
}

// noHello is the failure of a connection that may never have been a successor.
type noHello struct{ error }

func (g *Gateway) answerSuccessor(greeting context.Context, conn handover.Conn, pid int) error {
	_ = conn.SetDeadline(time.Now().Add(prepareTime))
	stop := closeAtEnd(greeting, conn)
	defer stop()
	hello, err := handover.Expect[*handover.Hello](conn)
	if err != nil {
		return noHello{successorFault(err, "HELLO")}
	}
	result := admin.Upgrade{Node: g.cfg.Name, FromRelease: release.Version(), ToRelease: hello.Release, FromPID: os.Getpid()}
	if hello.Check {
		result.Sockets, err = g.answerCheck(conn, hello)
		g.succession.checked(pid, outcome{result, err})
		return nil // the process that asked reports it
	}
	stop()
	t, err := g.succession.admit(pid)
	if err != nil {
		return err
	}
	result.ToPID = pid
	err = g.yield(t.ctx, conn, hello, &result)
	g.succession.conclude(t, outcome{result, err})
	if result.TakenOver {
		go g.Close() // it has no error now, and waits for this goroutine.
		return nil
	}
	return err
}

// mayReplace returns the process at the other end, if that may become the
// gateway. The socket's mode is not relied on for that.
func mayReplace(conn *net.UnixConn) (pid int, err error) {
	cred, err := peerCredentials(conn)
	if err != nil {
		return 0, err
	}
	if !isOwnUserOrRoot(cred.Uid) {
		return 0, fmt.Errorf("user %d may not replace a gateway of user %d: only that user or root may", cred.Uid, os.Geteuid())
	}
	return int(cred.Pid), nil
}

func (g *Gateway) answerCheck(conn handover.Conn, hello *handover.Hello) (sockets int, err error) {
	format, err := hello.Format()
	if err != nil {
		_ = conn.Send(&handover.Refusal{Reason: err.Error()}) // it may have gone
		return 0, err
	}
	offer := g.offer(format)
	if err = conn.Send(offer); err == nil {
		_, err = handover.Expect[*handover.Ready](conn)
	}
	return offer.Sockets, successorFault(err, "the end of its preflight")
}

// yield hands the gateway over, or changes nothing. result.TakenOver says which.
func (g *Gateway) yield(ctx context.Context, conn handover.Conn, hello *handover.Hello, result *admin.Upgrade) error {
	format, err := hello.Format()
	if err != nil {
		return err
	}
	stop := closeAtEnd(ctx, conn)
	defer stop()
	if err := g.sendOffer(conn, format); err != nil {
		return interrupted(ctx, successorFault(err, "FREEZE"))
	}
	decision, err := g.succession.decision(result.ToPID)
	if err != nil {
		return err
	}

	frozenAt := time.Now()
	g.forwarder.Freeze()
	if result.Sockets, err = g.sendState(conn, frozenAt.Add(g.cfg.ResumeWindow/2)); err == nil {
		if stop() {
			err = successorFault(conn.Send(decision), "GO")
		} else {
			err = context.Cause(ctx)
		}
	}
	if err != nil {
		g.forwarder.Thaw()
		return interrupted(ctx, err)
	}
	result.TakenOver = true
	g.succession.decided(result.ToPID)
	err = g.stepDown(conn, result)
	result.PauseMillis = float64(time.Since(frozenAt).Microseconds()) / 1000
	g.forwarder.Abandon()
	return err
}

func (g *Gateway) sendOffer(conn handover.Conn, format int) (err error) {
	offer, listeners := g.offer(format), g.forwarder.Listeners()
	offer.Listeners = len(listeners)
	if offer.Files, err = g.sockets.lend(&g.cfg); err == nil {
		err = conn.Send(offer)
	}
	for i := 0; i < len(listeners) && err == nil; i++ {
		err = conn.Send(&listeners[i])
	}
	if err == nil {
		_, err = handover.Expect[*handover.Freeze](conn)
	}
	return err
}

// sendState sends the snapshot, and waits for READY.
func (g *Gateway) sendState(conn handover.Conn, limit time.Time) (sockets int, err error) {
	allowStep := func() { _ = conn.SetDeadline(time.Now().Add(min(frozenStepTime, time.Until(limit)))) }
	sockets, err = g.forwarder.Snapshot(func(m handover.Message) error {
		allowStep()
		return conn.Send(m)
	})
	if err == nil || hungUp(err) { // it may have said why before it went
		allowStep()
		_, readErr := handover.Expect[*handover.Ready](conn)
		if readErr != nil {
			err = readErr
		}
	}
	return sockets, successorFault(err, "READY")
}

// stepDown lets go of all that the successor shares. It does not leave the
// cluster: the node is still there.
func (g *Gateway) stepDown(conn handover.Conn, result *admin.Upgrade) error {
	g.stopLinks()
	g.cluster.Stop()
	g.sockets.close()
	_ = conn.SetDeadline(time.Now().Add(prepareTime))
	_ = conn.Send(&handover.Released{}) // if it has gone, the next read says so
	serving, err := handover.Expect[*handover.Serving](conn)
	if err != nil {
		return fmt.Errorf("%w, after the takeover was decided: its connections are lost, so start the gateway again", successorFault(err, "SERVING"))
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

func interrupted(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
