package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/fabric/shm"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/link"
	"github.com/seamgate/seamgate/internal/presence"
	"github.com/seamgate/seamgate/internal/release"
	"github.com/seamgate/seamgate/internal/rundir"
	"github.com/seamgate/seamgate/internal/sleep"
	"github.com/seamgate/seamgate/negotiate"
)

const (
	firstAttachTime = 2 * time.Second
	handshakeTime   = 10 * time.Second

	minAttachPause     = time.Millisecond
	maxAttachPause     = 50 * time.Millisecond
	refusedAttachPause = time.Second

	// defaultResumeWindow serves if a gateway names none.
	defaultResumeWindow = time.Minute
)

// session is one link to the gateway. It implements link.Handler.
type session struct {
	*endpoint.Attachment
	client *Client
	link   *link.Link
	since  time.Duration // in the endpoint's time
	// ranksNames says that the gateway knows epochs, and tells a holder that it displaces.
	ranksNames bool
	// unanswered counts the offers of each name. The endpoint's lock guards it.
	unanswered map[string]int
}

// attachFirst settles the run directory, unless that was named.
func (c *Client) attachFirst(ctx context.Context, named bool) (*session, error) {
	start := time.Now()
	for pause := minAttachPause; ; pause = min(2*pause, maxAttachPause) {
		s, err := c.attach(ctx)
		switch {
		case err == nil:
			return s, nil
		case refused(err) || errors.Is(err, fs.ErrPermission) || !c.options.patient && time.Since(start) >= firstAttachTime:
			return nil, err
		case !sleep.For(ctx, pause):
			return nil, fmt.Errorf("%w: %w", err, ctx.Err())
		}
		if named {
			continue
		}
		// At a boot, the gateway's directory may appear after the service has started.
		if dir := rundir.Find(); dir != c.dir {
			c.names.instance.Close()
			c.dir, c.names.instance = dir, presence.NewInstance(dir, c.endpoint.Instance())
		}
	}
}

func refused(err error) bool {
	var refusal *negotiate.Refusal
	return errors.As(err, &refusal)
}

// stayAttached reads the link, and makes another whenever it ends.
func (c *Client) stayAttached(s *session) {
	for s != nil {
		s.ended(c.run(s.link, s))
		s = c.attachAgain()
	}
}

// run reads l until it or the client ends, and returns the cause.
func (c *Client) run(l *link.Link, h link.Handler) error {
	defer context.AfterFunc(c.life, func() { l.Close(ErrClosed) })()
	c.poller.change(func(links []*link.Link) []*link.Link { return append(links, l) })
	defer c.poller.change(func(links []*link.Link) []*link.Link {
		return slices.DeleteFunc(links, func(other *link.Link) bool { return other == l })
	})
	if c.poller.enabled {
		return l.Run(h)
	}
	return l.RunShifts(func() link.Shift { return &shift{Handler: h, client: c} })
}

func (c *Client) attachAgain() *session {
	logged := ""
	for pause := minAttachPause; c.life.Err() == nil; pause = min(2*pause, maxAttachPause) {
		s, err := c.attach(c.life)
		if err == nil {
			c.options.log.Info("attached to the gateway again", zap.String("dir", c.dir))
			return s
		}
		c.endpoint.Lock()
		c.detached = err
		c.endpoint.Unlock()
		if err.Error() != logged && c.life.Err() == nil {
			logged = err.Error()
			c.options.log.Warn("cannot attach to the gateway; still trying", zap.Error(err))
		}
		if refused(err) {
			pause = refusedAttachPause
		}
		sleep.For(c.life, pause)
	}
	return nil
}

func (c *Client) attach(ctx context.Context) (*session, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTime)
	defer cancel()
	conn, err := shm.Dial(ctx, rundir.LinkSocket(c.dir), shm.Wide())
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("this user may not attach to the gateway in %s (%w): %s", c.dir, err, rundir.WhyDenied(rundir.LinkSocket(c.dir)))
	} else if err != nil {
		return nil, fmt.Errorf("no gateway answers in %s: start one there with `seamgate run --dir`, or name its directory: %w", c.dir, err)
	}
	// A gateway that answers has made its lock file, if it is of a release that does.
	proof, lockErr := c.names.instance.Lock()
	result, err := negotiate.Dial(ctx, conn, negotiate.Config{Self: c.identity(negotiate.RoleClient)})
	if err != nil {
		conn.Free() // the handshake has closed it
		return nil, fmt.Errorf("attaching to the gateway in %s: %w", c.dir, err)
	}

	if lockErr != nil {
		c.warnNoLocks(lockErr)
	}

	s := &session{
		client: c, link: link.New(conn, result.Codec, true, nil), since: c.endpoint.Now(),
		ranksNames: result.Capabilities.Has(negotiate.NameEpochs), unanswered: make(map[string]int),
	}
	c.endpoint.Lock()
	defer c.endpoint.Unlock()
	c.endpoint.SetProof(proof)
	s.Attachment = c.endpoint.Attach(s.link)
	c.session, c.detached, c.node = s, nil, result.Peer.Node
	c.callersProved = result.Capabilities.Has(negotiate.CallerNode)
	clear(c.neighbours.asked) // the last boot may have died with the answers
	c.window = cmp.Or(c.options.resumeWindow, result.Peer.ResumeWindow, defaultResumeWindow)
	c.endpoint.Configure(c.node, c.window)
	c.followAgain(result.Capabilities.Has(negotiate.Listings), result.Peer.Release)
	for _, service := range c.services {
		service.changed.raise() // its holder makes the offer
	}
	return s, nil
}

func (c *Client) identity(role negotiate.Role) negotiate.Identity {
	return negotiate.Identity{Role: role, Boot: c.endpoint.Instance(), Release: release.Version(), Wire: c.wire}
}

func (s *session) ended(cause error) {
	c := s.client
	c.endpoint.Lock()
	defer c.endpoint.Unlock()
	c.session, c.detached = nil, fmt.Errorf("the link to the gateway in %s ended: %w", c.dir, cause)
	s.Detach("the link to the local gateway ended")
	for _, service := range c.services {
		service.changed.raise()
	}
}

// Frame implements link.Handler.
func (s *session) Frame(f *compat.Frame) {
	if f.Path != 0 {
		s.Attachment.Frame(f)
		return
	}
	c := s.client
	c.endpoint.Lock()
	defer c.endpoint.Unlock()
	switch f.Kind {
	case compat.Offered:
		if answer, err := control.ParseService(f.Payload); err == nil {
			s.offered(answer)
		}
	case compat.Query:
		report := control.Describe(c.endpoint, int(min(f.Limit, control.MaxRows)))
		report.DirectLinks = c.neighbours.describe()
		for _, frame := range report.Frames(f.Offset) {
			s.Send(frame)
		}
	case compat.Listing:
		s.takeListing(f.Payload)
	case compat.Introduce:
		if i, err := control.ParseIntroduction(f.Payload); err == nil {
			c.introduced(i)
		}
	default:
	}
}
