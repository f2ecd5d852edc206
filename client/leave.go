package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/record"
)

// Work that is finishing is looked at ever more rarely, between these pauses.
const minFinishPause, maxFinishPause = time.Millisecond, 20 * time.Millisecond

// remindPause is well within the 3 s for which a gateway holds a name's callers after a Withdraw.
const remindPause = time.Second

// leave has the service begin nothing new, and its holder give the name up. The
// first cause counts. It needs the endpoint's lock.
func (s *service) leave(cause error) {
	if s.cause != nil {
		return
	}
	s.cause = cause
	if s.handlers != nil && errors.Is(cause, ErrClosed) {
		s.handlers.leave(record.Closing)
	} else if s.handlers != nil {
		s.handlers.leave(record.HandingOver)
	}
	if s.listener != nil {
		s.listener.stop(cause)
	}
	s.changed.raise()
}

// busy reports whether a handler runs, or will yet. It needs the endpoint's lock.
func (s *service) busy() bool { return s.handlers != nil && s.handlers.busy() }

// told reports whether nothing more can be done for the senders. It needs the endpoint's lock.
func (s *service) told() bool { return s.handlers == nil || s.abandoned || s.handlers.settled() }

// streaming reports whether a stream that came to the service is open, or waits
// for Accept. It needs the endpoint's lock.
func (s *service) streaming() bool { return s.openStreams > 0 }

// abandon gives up on the handlers and senders of a service that is leaving, and
// notes what that loses. It returns how many handlers still run, and needs the endpoint's lock.
func (s *service) abandon(why error) (running int) {
	if s.handlers == nil || s.abandoned {
		return 0
	}
	unfinished := !s.told()
	if !unfinished {
		s.loss = s.handlers.doubt()
	}
	running, s.abandoned = s.handlers.abandon(), true
	if running > 0 {
		s.loss = fmt.Errorf("abandoned %s; allow more time: %w", counted(running, "running handler"), why)
	} else if unfinished {
		s.loss = fmt.Errorf("a sender has not acknowledged its replies, or where the service stopped; stop the gateway only after the service: %w", why)
	}
	s.changed.raise()
	return running
}

// awaitSenders waits for a service that is leaving, and returns what it left unfinished.
func (s *service) awaitSenders(ctx context.Context) error {
	e := s.client.endpoint
	select {
	case <-s.settled:
	case <-ctx.Done():
		e.Lock()
		s.abandon(ctx.Err())
		e.Unlock()
		<-s.settled
	}
	e.Lock()
	defer e.Unlock()
	return s.reportLoss()
}

func (s *service) reportLoss() error {
	if s.loss == nil {
		return nil
	}
	s.reported = true
	return fmt.Errorf("service %s: %w", s.name, s.loss)
}

// withdraw gives up the name, and stays busy. The gateway must find the note of a
// successor by the time it hears, and must have been told before another can claim the name.
func (h *holder) withdraw() {
	s, c := h.service, h.service.client
	_, cause := h.look()
	if errors.Is(cause, ErrShutdown) && s.held && h.claim != nil {
		_, _ = h.claim.Renew() // failing that, a gateway may still read the old file
		c.warnUnexpected(s.name, h.claim.ExpectSuccessor(c.resumeWindow()))
	} else if errors.Is(cause, ErrReplaced) {
		c.options.log.Warn("another instance has taken a name over", zap.String("service", s.name))
	}
	c.endpoint.Lock()
	if s.held {
		s.retract()
	}
	idle := !s.busy() && !s.streaming()
	c.endpoint.Unlock()
	if idle {
		h.release()
	} else if h.claim != nil {
		h.claim.Drop()
	}
	c.endpoint.Lock()
	delete(c.services, s.name)
	c.endpoint.Unlock()
	close(s.withdrawn)
}

func (c *Client) warnUnexpected(name string, err error) {
	if err != nil {
		c.options.log.Warn("new callers will wait only 3 s for the successor", zap.String("service", name), zap.Error(err))
	}
}

// finish follows the work that had begun to its end. It outlasts the client if a
// handler does, so that no standby starts beside that handler.
func (h *holder) finish() {
	s, c := h.service, h.service.client
	reminded, window := time.Now(), c.resumeWindow()
	for pause, end := minFinishPause, reminded.Add(window); ; pause = min(2*pause, maxFinishPause) {
		c.endpoint.Lock()
		busy, streaming, told := s.busy(), s.streaming(), s.told()
		if told && s.handlers != nil && !s.abandoned {
			s.loss = s.handlers.doubt()
		}
		over := told && !busy && !streaming
		if over {
			c.names.retire(s)
		}
		wait := s.finishPause(pause)
		c.endpoint.Unlock()

		if !busy && !streaming {
			h.release()
			closeOnce(s.released)
		} else if h.claim != nil {
			_, _ = h.claim.Renew() // tried again at the next look
		}
		if !busy {
			closeOnce(s.done)
		}
		if told {
			closeOnce(s.settled)
		}
		if over {
			return
		}
		if now := time.Now(); now.Sub(reminded) >= remindPause && now.Before(end) {
			reminded = now
			h.remindOldGateway()
		}
		h.wait(context.Background(), wait)
	}
}

// finishPause spaces the looks of services that have only streams left, which may
// stay open for good. The last to close wakes its holder. It needs the endpoint's lock.
func (s *service) finishPause(pause time.Duration) time.Duration {
	if s.busy() || !s.told() {
		return pause
	}
	return max(pause, time.Duration(len(s.client.names.active))*lookPausePerName)
}

// remindOldGateway has a gateway of release 0.1.0 go on holding new callers, while
// a standby must wait for this instance. That gateway reads no note of a successor,
// but starts its 3 s again at each Withdraw.
func (h *holder) remindOldGateway() {
	s, c := h.service, h.service.client
	if h.claim == nil || h.claim.Followed() {
		return
	}
	c.endpoint.Lock()
	defer c.endpoint.Unlock()
	if on := c.session; on != nil && !on.ranksNames && errors.Is(s.cause, ErrShutdown) && c.services[s.name] == nil {
		on.sendOffer(control.Service{Name: s.name})
		s.retract()
	}
}

// retire forgets a service that has finished, but for a loss that Shutdown is to report.
func (n *names) retire(s *service) {
	delete(n.active, s)
	if s.loss != nil && !s.reported {
		n.lossy = s
	}
}

// closeOnce is for a channel that only the calling goroutine closes.
func closeOnce(event chan struct{}) {
	select {
	case <-event:
	default:
		close(event)
	}
}
