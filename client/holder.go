package client

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/presence"
)

const (
	// reofferPause separates the tries for a name that a client with no lock took
	// while this one was detached.
	reofferPause = time.Second
	// A holder looks at the locks often where no gateway would tell it of a
	// successor, and otherwise seldom, for a file that was wiped.
	quickLookPause = 50 * time.Millisecond
	slowLookPause  = time.Second
	// lookPausePerName spaces the looks of a client with many names, since the
	// kernel walks all of a file's locks for each.
	lookPausePerName = 2 * time.Millisecond
	// handoverPause separates the offers while the gateway has yet to hear that
	// the last holder has gone.
	handoverPause = 5 * time.Millisecond
)

// holder keeps a service's locks and its offer in step. The goroutine that asks
// for the name has it first, and then one of its own. So the lock file is never
// touched under the endpoint's lock.
type holder struct {
	service *service
	claim   *presence.Claim // nil where locks cannot be had
	// wiped says that the locks are in another file than at the last grant.
	wiped bool
}

// start takes the name, and leaves a goroutine to keep it and give it up.
func (h *holder) start(ctx context.Context) error {
	s, c := h.service, h.service.client
	err := h.acquire(ctx)
	if err == nil && h.claim != nil {
		h.claim.ClearExpected()
	}

	c.endpoint.Lock()
	if s.held = err == nil; s.held {
		delete(c.names.rivals, s.name)
		delete(c.names.unlistened, s.name)
		s.secondKindUntil = c.endpoint.Now() + secondKindTime
	} else {
		s.leave(err)
		if s.listener != nil {
			s.listener.shut()
		}
	}
	c.endpoint.Unlock()
	if err != nil {
		h.withdraw()
	}
	close(s.decided)
	go func() {
		if err == nil {
			h.keep()
			h.withdraw()
		}
		h.finish()
	}()
	return err
}

// keep offers the name on each new link, until the service leaves.
func (h *holder) keep() {
	s, c := h.service, h.service.client
	for {
		on, cause := h.look()
		if cause != nil {
			return
		}
		answer, err := h.step(on, false)
		pause := h.lookPause(on)
		switch {
		case err != nil || answer == nil:
		case answer.Refusal == "":
			h.wiped = false
		case answer.Code == control.Stale || h.claim != nil && h.claim.Supersedes():
			pause = handoverPause
		case answer.Code == control.Taken && h.wiped:
			err = ErrReplaced
		default:
			c.options.log.Warn("the gateway refuses a service; still trying", zap.String("service", s.name), zap.String("reason", answer.Refusal))
			pause = reofferPause
		}
		if err != nil {
			c.endpoint.Lock()
			s.leave(err)
			c.endpoint.Unlock()
			return
		}
		h.wait(context.Background(), pause)
	}
}

func (h *holder) lookPause(on *session) time.Duration {
	c, pause := h.service.client, slowLookPause
	if h.claim != nil && (on == nil || !on.ranksNames) {
		pause = quickLookPause
	}
	c.endpoint.Lock()
	defer c.endpoint.Unlock()
	return max(pause, time.Duration(len(c.services))*lookPausePerName)
}

// look returns the link to the gateway, if any, and why the service leaves, if it does.
func (h *holder) look() (*session, error) {
	c := h.service.client
	c.endpoint.Lock()
	defer c.endpoint.Unlock()
	return c.session, h.service.cause
}

// step makes sure of the locks, and then of the offer on a link that was up before
// that. It returns the gateway's answer if there is one, or ErrReplaced.
func (h *holder) step(on *session, exclusive bool) (*control.Service, error) {
	s := h.service
	renewed, err := h.renew()
	superseded := h.claim != nil && h.claim.Superseded()
	h.wiped = h.wiped || renewed
	request := control.Service{Name: s.name, Exclusive: exclusive}
	if h.claim != nil {
		request.Epoch, request.File = h.claim.Epoch(), h.claim.File()
	}
	s.client.endpoint.Lock()
	defer s.client.endpoint.Unlock()
	switch {
	// Under a gateway that has granted the name, another's lock in a new file is
	// only a try, which that gateway refuses.
	case superseded || errors.Is(err, presence.ErrHeld) && (s.offer.on != on || !s.offer.granted()):
		return nil, ErrReplaced
	case renewed:
		s.offer = offer{}
	}
	return s.ask(on, request), nil
}

// renew follows the lock file through a wipe, and takes the locks that could not be had before.
func (h *holder) renew() (renewed bool, err error) {
	if h.claim != nil {
		return h.claim.Renew()
	}
	if s := h.service; s.held {
		h.claim, err = s.client.names.instance.Take(s.name, presence.Plain)
	}
	return h.claim != nil, err
}

// wait returns when something has changed for the service, or after pause.
func (h *holder) wait(ctx context.Context, pause time.Duration) {
	timer := time.NewTimer(pause)
	defer timer.Stop()
	select {
	case <-h.service.changed:
	case <-timer.C:
	case <-ctx.Done():
	}
}

func (h *holder) release() {
	if h.claim != nil {
		h.claim.Release()
		h.claim = nil
	}
}
