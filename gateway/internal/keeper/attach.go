package keeper

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/sleep"
)

const (
	// retryTime is how long a keeper that has a problem is left alone, before it is offered everything again.
	retryTime = 5 * time.Second
	// letGoTime bounds LetGo, which falls into a takeover's pause.
	letGoTime = time.Second
)

// Config is what a Client is made from.
type Config struct {
	// Dir is the run directory. If it is empty, there is never a keeper.
	Dir string
	// ResumeWindow is how long the keeper waits for the next gateway.
	ResumeWindow time.Duration
	Log          *zap.Logger
}

// attachment is a Client's way to a keeper.
type attachment struct {
	// dialling is held from the look at paused until the connection is the Client's. It comes before mu.
	dialling sync.Mutex
	paused   bool

	// These are guarded by mu. answered is signalled when the keeper has spoken or gone.
	attachedAt time.Time
	answered   *sync.Cond
	retrier    *time.Timer

	stop    context.CancelFunc
	running sync.WaitGroup
}

// NewClient returns one that does nothing until Start. shared says that a keeper may
// already have copies of what it will be given.
func NewClient(cfg Config, shared bool) *Client {
	c := &Client{cfg: cfg, met: shared}
	c.answered, c.stop = sync.NewCond(&c.mu), func() {}
	c.flusher = time.AfterFunc(time.Hour, c.flushLate)
	c.flusher.Stop()
	return c
}

// Start looks for a keeper, now and from then on. If there is one, the first item has
// been sent to it when Start returns.
func (c *Client) Start() {
	if c.cfg.Dir == "" {
		return
	}
	var ctx context.Context
	ctx, c.stop = context.WithCancel(context.Background())
	w, err := c.attach()
	c.running.Go(func() {
		for last := errNoKeeper; ; w, err = c.attach() {
			if w != nil {
				c.listen(ctx, w)
			} else if err != nil && !errors.Is(err, errNoKeeper) && err.Error() != last.Error() {
				c.cfg.Log.Warn("cannot attach to the keeper", zap.Error(err))
				last = err
			}
			if !sleep.For(ctx, watchInterval) {
				return
			}
		}
	})
}

// attach returns neither a wire nor an error while the Client is paused.
func (c *Client) attach() (*wire, error) {
	c.dialling.Lock()
	defer c.dialling.Unlock()
	if c.paused {
		return nil, nil
	}
	w, err := dial(c.cfg.Dir)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		if c.problem = err; errors.Is(err, errNoKeeper) {
			c.problem = nil
		}
		return nil, err
	}
	_ = w.limit(unix.SO_RCVTIMEO, 0) // at worst it attaches again
	c.wire, c.met, c.attachedAt = w, true, time.Now()
	c.beginRoundLocked()
	return w, nil
}

// listen takes the keeper's answers until the connection ends.
func (c *Client) listen(ctx context.Context, w *wire) {
	attached := false
	for {
		m, err := w.receive()
		if err != nil {
			break
		}
		closeAll(m.fds)
		switch news, problem := c.hear(m); {
		case news && problem != nil:
			c.cfg.Log.Warn("the keeper does not protect every connection", zap.Error(problem))
		case m.kind == kindHolding && problem == nil && !attached:
			attached = true
			c.cfg.Log.Info("a keeper protects the forwarded connections", zap.Int32("pid", w.peer.Pid))
		}
	}
	c.mu.Lock()
	c.wire, c.releases = nil, nil
	c.answered.Broadcast()
	c.mu.Unlock()
	w.close()
	if attached && ctx.Err() == nil {
		c.cfg.Log.Warn("the keeper has gone: until another starts, forwarded connections end with this gateway")
	}
}

// hear returns the present problem, and whether that is news.
func (c *Client) hear(m *message) (news bool, problem error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.answered.Broadcast()
	switch {
	case m.kind == kindHolding && m.round == c.round:
		if c.confirmed = m.round; c.retrier == nil {
			c.problem = nil
		}
	case m.kind == kindProblem:
		news, c.problem = c.problem == nil, errors.New(m.text)
		if c.retrier == nil {
			c.retrier = time.AfterFunc(retryTime, c.retry)
		}
	}
	return news, c.problem
}

func (c *Client) retry() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.retrier = nil; c.wire != nil {
		c.beginRoundLocked()
	}
}

// Pause makes no further connection until Resume. A successor's is then the later
// one, and so has the last word.
func (c *Client) Pause() {
	c.dialling.Lock()
	defer c.dialling.Unlock()
	c.paused = true
}

// Resume undoes Pause and LetGo.
func (c *Client) Resume() {
	c.dialling.Lock()
	defer c.dialling.Unlock()
	c.paused = false
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.withheld {
		c.withheld, c.attachedAt = false, time.Now()
		c.beginRoundLocked()
	}
}

// LetGo returns nil once the keeper of a paused Client holds nothing.
func (c *Client) LetGo() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.withheld = true
	c.beginRoundLocked()
	late := false
	defer time.AfterFunc(letGoTime, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		late = true
		c.answered.Broadcast()
	}).Stop()
	for c.wire != nil && c.confirmed != c.round {
		if late {
			return fmt.Errorf("the new process cannot use a keeper, and the keeper has not let go within %v: stop the keeper, and try again", letGoTime)
		}
		c.answered.Wait()
	}
	return nil
}

// Connected reports whether a keeper lives that has been sent something, or is about to be.
func (c *Client) Connected() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.wire != nil && !c.withheld && !c.wire.has(unix.POLLRDHUP)
}

// Close leaves the keeper with all that it has been given and not told to release.
// Later calls tell it nothing.
func (c *Client) Close() {
	c.stop()
	c.Pause()
	c.mu.Lock()
	if c.flushLocked(); c.wire != nil {
		c.wire.interrupt()
	}
	c.flusher.Stop()
	if c.retrier != nil {
		c.retrier.Stop()
	}
	c.mu.Unlock()
	c.running.Wait()
}
