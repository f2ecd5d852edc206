package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/record"
	"github.com/seamgate/seamgate/internal/sleep"
)

const (
	// lingerTime is how long Close waits for work that is under way.
	lingerTime = 2 * time.Second
	// lastMessageTime into Close, no further message is begun. The rest of the
	// linger is for telling senders where the service stopped.
	lastMessageTime = lingerTime * 3 / 4
	// farewellTime bounds the sending of the channels' last frames.
	farewellTime = lingerTime / 4
)

// Close withdraws the client's services and detaches it. It gives running
// handlers, unflushed messages and closed streams up to two seconds to finish,
// then fails what is left. It returns what Flush would, so that no message is
// lost in silence, and logs a warning if it leaves a handler running.
//
// Callers wait 3 s for a successor. To be replaced with no failed call, use Shutdown.
func (c *Client) Close() error {
	services, first := c.beginClose()
	if !first {
		defer time.AfterFunc(lingerTime, c.cutShort).Stop()
		<-c.gone
		return nil
	}
	linger, cancel := context.WithTimeout(context.Background(), lingerTime)
	defer cancel()
	defer time.AfterFunc(lastMessageTime, func() { c.stopMessages(services) }).Stop()
	err := c.Flush(linger)
	c.until(linger, func() bool { return !slices.ContainsFunc(services, (*service).busy) })
	// Handlers may have sent more. Earlier messages were handled, so not all may be sent again.
	if late := c.Flush(linger); err == nil && late != nil {
		err = fmt.Errorf("%w: the last messages of handlers were lost: %s", ErrOutcomeUnknown, late.Error())
	}
	c.until(linger, func() bool {
		return !slices.ContainsFunc(services, func(s *service) bool { return !s.told() }) && c.undeliveredStreams() == 0
	})
	c.detach(services)
	return err
}

// Shutdown gives up every name as Service.Shutdown does, then flushes and closes
// the client. Until the handlers have returned, the client can still be used for
// everything but new names.
//
// Each listener hands out the streams that wait for Accept, and then fails.
// Shutdown waits for the program to close the streams that it has accepted.
//
// It returns nil if nothing was left unfinished. Otherwise its error names the
// handlers that it abandoned when ctx ended, senders that did not acknowledge,
// messages that were lost, and streams that it cut, dialled ones too. The client
// is closed either way, and a later Close or Shutdown returns nil.
func (c *Client) Shutdown(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.shutdownLife, cancel)()
	services, losses, open := c.handOver(ctx)
	if !open {
		<-c.gone
		return nil
	}
	c.until(ctx, func() bool { return !slices.ContainsFunc(services, (*service).streaming) })
	if _, first := c.beginClose(); first {
		losses = append(losses, c.Flush(ctx))
		c.until(ctx, func() bool { return c.undeliveredStreams() == 0 })
		c.detach(services)
	}
	<-c.gone
	c.endpoint.Lock()
	defer c.endpoint.Unlock()
	if cut := c.names.cutStreams; cut > 0 {
		err := fmt.Errorf("cut %s, open or not yet delivered: close streams first, or allow more time", counted(cut, "stream"))
		if ctx.Err() != nil {
			err = fmt.Errorf("%w: %w", err, ctx.Err())
		}
		losses = append(losses, err)
	}
	return errors.Join(losses...)
}

// handOver gives up every name with a successor expected, and waits for the handlers.
func (c *Client) handOver(ctx context.Context) (services []*service, losses []error, open bool) {
	window := c.resumeWindow()
	c.endpoint.Lock()
	if c.closed {
		c.endpoint.Unlock()
		return nil, nil, false
	}
	c.names.shuttingDown = true
	services = slices.Collect(maps.Keys(c.names.active))
	for _, s := range services {
		s.leave(ErrShutdown)
	}
	if s := c.names.lossy; s != nil && !s.reported {
		losses = append(losses, s.reportLoss())
	}
	unlistened := maps.Clone(c.names.unlistened)
	c.endpoint.Unlock()

	// A server's own shutdown, such as net/http's, has closed its listener by now.
	for name, at := range unlistened {
		if c.endpoint.Now()-at < window {
			c.warnUnexpected(name, c.names.instance.ExpectSuccessor(name, window))
		}
	}
	for _, s := range services {
		losses = append(losses, s.awaitSenders(ctx))
	}
	return services, losses, true
}

// beginClose refuses new work, and returns the services that have not finished.
func (c *Client) beginClose() (services []*service, first bool) {
	c.endpoint.Lock()
	defer c.endpoint.Unlock()
	if c.closed {
		return nil, false
	}
	c.closed = true
	for s := range c.names.active {
		s.leave(ErrClosed)
		if s.listener != nil && !c.names.shuttingDown {
			s.listener.shut()
		}
		services = append(services, s)
	}
	c.workers.close()
	return services, true
}

func (c *Client) stopMessages(services []*service) {
	c.endpoint.Lock()
	defer c.endpoint.Unlock()
	for _, s := range services {
		if s.handlers != nil && errors.Is(s.cause, ErrClosed) && !s.abandoned {
			s.handlers.leave(record.Closed)
		}
	}
}

// until waits until holds does, or ctx ends. It calls holds under the endpoint's lock.
func (c *Client) until(ctx context.Context, holds func() bool) {
	for pause := minFinishPause; ; pause = min(2*pause, maxFinishPause) {
		c.endpoint.Lock()
		over := holds()
		c.endpoint.Unlock()
		if over || !sleep.For(ctx, pause) {
			return
		}
	}
}

// undeliveredStreams counts those whose writing has been closed and has not all arrived.
func (c *Client) undeliveredStreams() (count int) {
	for conn := range c.endpoint.Conns() {
		if _, isStream := conn.Owner().(*stream); isStream && conn.WriteClosed() && !conn.Delivered() {
			count++
		}
	}
	return count
}

// detach fails what is left and ends the links.
func (c *Client) detach(services []*service) {
	defer close(c.gone)
	running := make(map[*service]int)
	c.endpoint.Lock()
	c.ended = true
	for _, s := range services {
		if count := s.abandon(ErrClosed); s.busy() {
			running[s] = count
		}
	}
	c.routes.close()
	for conn := range c.endpoint.Conns() {
		if s, isStream := conn.Owner().(*stream); isStream && conn.Accepted() && (!s.closed || !conn.Delivered()) {
			c.names.cutStreams++
		}
		conn.End(channel.Closed, "the far end's client has closed")
	}
	for _, s := range services {
		if s.listener != nil {
			s.listener.shut()
		}
		s.changed.raise()
	}
	c.endpoint.Unlock()

	for _, s := range services {
		if count, busy := running[s]; !busy {
			<-s.released
		} else if <-s.withdrawn; count > 0 {
			c.options.log.Warn("the client has closed while handlers still run; use Shutdown to wait for them",
				zap.String("service", s.name), zap.Int("handlers", count))
		}
	}
	farewell, cancel := context.WithTimeout(context.Background(), farewellTime)
	defer cancel()
	for _, l := range c.poller.running() {
		l.Drain(farewell)
	}
	c.end()
	c.readers.Wait()
	// From here on the instance counts as gone, so nothing may speak for it any more.
	c.names.instance.Close()
}
