package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/presence"
)

const (
	// offerTime is how long Handle and Listen wait to hear from the gateway.
	// The offer stands after that.
	offerTime = 5 * time.Second
	// standbyPause separates the tries for a name that is held.
	standbyPause = 20 * time.Millisecond
)

// errNewLink has the locks taken afresh, since a new gateway may have a new file.
var errNewLink = errors.New("the client has attached again")

// acquire returns nil once the name is the service's.
func (h *holder) acquire(ctx context.Context) error {
	s := h.service
	for followsLock, waiting := false, false; ; {
		on, cause := h.look()
		if cause != nil {
			return ErrClosed
		}
		err := h.lock(on)
		if errors.Is(err, presence.ErrHeld) {
			followsLock, err = true, takenByLock(s.name, s.client.Node())
		} else if err == nil {
			followsLock = h.claim != nil && (followsLock || h.claim.Supersedes())
			if err = h.confirm(ctx, on, followsLock); err != nil && !h.retract() {
				return nil
			}
		}
		if errors.Is(err, errNewLink) {
			h.release()
			continue
		}
		if !errors.Is(err, ErrNameTaken) || s.mode == presence.Plain {
			return err
		}
		// A claim that stayed would keep a holder with no lock from its own name
		// at the next gateway.
		h.release()
		if !waiting {
			waiting = true
			s.client.options.log.Info("waiting for the holder of a name to finish", zap.String("service", s.name))
		}
		if h.wait(ctx, standbyPause); ctx.Err() != nil {
			return fmt.Errorf("%w: %w", err, ctx.Err())
		}
	}
}

// lock makes one attempt at the name's locks. Where there are none, it leaves
// the gateway to decide.
func (h *holder) lock(on *session) error {
	s, c := h.service, h.service.client
	err := c.absentRival(s.name)
	if err != nil {
		return err
	}
	h.claim, err = c.names.instance.Take(s.name, s.mode)
	if err == nil || errors.Is(err, presence.ErrHeld) || errors.Is(err, presence.ErrEpochsSpent) {
		return err
	}
	if on != nil { // otherwise the next gateway may yet bring a file
		c.warnNoLocks(err)
	}
	return nil
}

// confirm asks the gateway, which alone knows of a holder that has no lock.
// followsLock says that the last holder had one, so that no gateway is needed.
func (h *holder) confirm(ctx context.Context, lockedOn *session, followsLock bool) error {
	s, c := h.service, h.service.client
	plain, start := s.mode == presence.Plain, time.Now()
	for {
		on, cause := h.look()
		if cause != nil {
			return ErrClosed
		} else if on != nil && on != lockedOn {
			return errNewLink
		} else if err := c.absentRival(s.name); err != nil {
			return err
		}
		supersedes := h.claim != nil && h.claim.Supersedes()
		answer, err := h.step(on, !plain && !supersedes)
		pause := quickLookPause
		switch {
		case err != nil:
			return h.outranked()
		case answer == nil:
			if on == nil && (plain || followsLock) {
				return nil
			}
		case answer.Refusal == "":
			return nil
		case answer.Code == control.Stale || answer.Code == control.Taken && supersedes:
			pause = handoverPause
		case answer.Code == control.Taken:
			return h.refusedForRival(on, answer.Refusal)
		default:
			return errors.New(answer.Refusal)
		}
		if plain && time.Since(start) >= offerTime {
			return nil
		} else if ctx.Err() != nil {
			return fmt.Errorf("waiting for the gateway to grant service %s: %w", s.name, ctx.Err())
		}
		h.wait(ctx, pause)
	}
}

// outranked is the outcome of a claim that another has overtaken before its grant.
func (h *holder) outranked() error {
	s := h.service
	if s.mode == presence.Replace { // trying again, the two would take turns for ever
		return fmt.Errorf("service %s: %w", s.name, ErrReplaced)
	}
	return takenByLock(s.name, s.client.Node())
}

func (h *holder) refusedForRival(on *session, refusal string) error {
	c, err := h.service.client, takenError(refusal)
	c.endpoint.Lock()
	defer c.endpoint.Unlock()
	note(c.names.rivals, h.service.name, rival{refusal: err, on: on})
	return err
}

// retract takes the offer back, unless a gateway has granted it meanwhile. Work
// may have begun then, so the name must be given up as any holder's is.
func (h *holder) retract() bool {
	s := h.service
	s.client.endpoint.Lock()
	defer s.client.endpoint.Unlock()
	if !s.granted && s.offer.on != nil {
		s.retract()
	}
	return !s.granted
}
