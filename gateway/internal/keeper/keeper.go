package keeper

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/gateway/internal/descriptors"
	"github.com/seamgate/seamgate/internal/loglimit"
)

// gatherTime is how long the keeper lets changes gather, so that a storm of
// connections does not wake it for each.
const gatherTime = 4 * time.Millisecond

// held is the keeper's copy of a descriptor.
type held struct {
	fd int
	// round is the one in which it was last given.
	round uint64
}

// keeper is owned by the goroutine that called Run.
type keeper struct {
	log    *zap.Logger
	warner *loglimit.Warner
	socket *socket

	held  map[string]held
	round uint64
	// window is the last gateway's resume window. expiry is zero while nothing is held for want of one.
	window time.Duration
	expiry time.Time
}

// Run is the keeper of the gateway in dir, until ctx ends. Then it closes its copies.
func Run(ctx context.Context, dir string, log *zap.Logger) error {
	k := &keeper{log: log, warner: loglimit.NewWarner(log), held: make(map[string]held)}
	ctx, fail := context.WithCancelCause(ctx)
	var err error
	if k.socket, err = openSocket(ctx, dir, log, fail); err != nil {
		fail(nil)
		return err
	}
	defer k.releaseAll()
	defer k.socket.close()
	defer fail(nil)
	for ctx.Err() == nil {
		w, err := k.socket.accept(ctx, k.expiry)
		switch {
		case err == nil:
			k.serve(ctx, w)
		case errors.Is(err, os.ErrDeadlineExceeded):
			k.expire()
		}
	}
	if displaced := new(displacedError); errors.As(context.Cause(ctx), &displaced) {
		return displaced
	}
	return nil
}

func (k *keeper) expire() {
	k.log.Warn("no gateway has come within the resume window, so its connections are reset",
		zap.Duration("resume_window", k.window), zap.Int("descriptors", len(k.held)))
	k.releaseAll()
}

// releaseAll resets whatever no gateway has: a forwarded socket is set to that.
func (k *keeper) releaseAll() {
	for name := range k.held {
		k.release(name)
	}
	k.expiry = time.Time{}
}

func (k *keeper) release(name string) {
	if h, ok := k.held[name]; ok {
		_ = unix.Close(h.fd)
		delete(k.held, name)
	}
}

// serve reads a connection to its end, and closes it.
func (k *keeper) serve(ctx context.Context, w *wire) {
	defer w.close()
	if err := k.socket.admit(w.peer); err != nil {
		k.warner.Warn("the keeper refused a caller", err.Error(), err.Error())
		_ = w.send(&message{kind: kindProblem, text: err.Error()}, unix.MSG_DONTWAIT) // it may have gone
		return
	}
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		w.interrupt()
		close(interrupted)
	})
	before := k.round
	err := k.converse(w)
	if !stop() {
		<-interrupted
		return
	}
	if !errors.Is(err, io.EOF) && !errors.Is(err, unix.ECONNRESET) {
		k.warner.Warn("the keeper dropped a connection", err.Error(), err.Error())
	}
	// One that only took, and then failed to start, gains no time.
	if k.round != before {
		k.expiry = time.Time{}
		if len(k.held) > 0 {
			k.expiry = time.Now().Add(k.window)
		}
		k.log.Info("the gateway has gone", zap.Int("descriptors", len(k.held)), zap.Duration("kept_for", k.window))
	}
}

// converse goes on when an answer cannot be sent: what a dead gateway has left in
// the socket must still be read.
func (k *keeper) converse(w *wire) error {
	for begun := false; ; {
		m, err := w.receive()
		if err != nil {
			return err
		}
		switch m.kind {
		case kindTake:
			k.giveAll(w)
		case kindBegin:
			k.round, k.window = k.round+1, m.window
			if !begun {
				begun = true
				k.log.Info("a gateway has attached", zap.Int32("pid", w.peer.Pid))
				_ = w.limit(unix.SO_RCVTIMEO, 0) // at worst it has to attach again
			}
		case kindChange:
			if err := k.change(m); err != nil {
				k.warner.Warn("the keeper cannot hold every connection", err.Error(), err.Error())
				_ = w.send(&message{kind: kindProblem, text: err.Error()}, unix.MSG_DONTWAIT)
			}
			if !m.full() && !w.has(unix.POLLIN) {
				time.Sleep(gatherTime)
			}
		case kindPrune:
			for name, h := range k.held {
				if h.round != k.round {
					k.release(name)
				}
			}
			_ = w.send(&message{kind: kindHolding, round: m.round, count: len(k.held)}, 0)
		default:
		}
	}
}

func (k *keeper) change(m *message) error {
	for _, name := range m.releases {
		k.release(name)
	}
	limit, refused := descriptors.Limit(), len(m.fds) < len(m.holds)
	for i, fd := range m.fds {
		if k.release(m.holds[i]); len(k.held) < capacity(limit) {
			k.held[m.holds[i]] = held{fd, k.round}
		} else {
			refused = true
			_ = unix.Close(fd)
		}
	}
	if refused {
		return fmt.Errorf("the keeper may not open more than %d files: raise its limit (ulimit -n, LimitNOFILE)", limit)
	}
	return nil
}

// capacity leaves room to accept the next gateway, and for a message whose descriptors
// replace those that are held.
func capacity(limit int) int {
	const own = 16
	return max(limit-maxDescriptors-own, limit/2)
}

func (k *keeper) giveAll(w *wire) {
	err := w.send(&message{kind: kindHolding, count: len(k.held)}, 0)
	m, left := &message{kind: kindChange}, len(k.held)
	for name, h := range k.held {
		if err != nil {
			return
		}
		m.hold(name, h.fd)
		if left--; m.full() || left == 0 {
			err, m = w.sendWhenTaken(m), &message{kind: kindChange}
		}
	}
}

// sendWhenTaken waits while the kernel has too many of this user's descriptors in flight.
func (w *wire) sendWhenTaken(m *message) error {
	for deadline := time.Now().Add(answerTime); ; time.Sleep(time.Millisecond) {
		if err := w.send(m, 0); !errors.Is(err, unix.ETOOMANYREFS) || time.Now().After(deadline) {
			return err
		}
	}
}
