package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/fabric/shm"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/link"
	"github.com/seamgate/seamgate/internal/release"
	"github.com/seamgate/seamgate/internal/rundir"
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
}

func (c *Client) attachFirst(ctx context.Context) (*session, error) {
	start := time.Now()
	for pause := minAttachPause; ; pause = min(2*pause, maxAttachPause) {
		s, err := c.attach(ctx)
		switch {
		case err == nil:
			return s, nil
		case refused(err) || errors.Is(err, fs.ErrPermission) || !c.options.patient && time.Since(start) >= firstAttachTime:
			return nil, err
		case !sleep(ctx, pause):
			return nil, fmt.Errorf("%w: %w", err, ctx.Err())
		}
	}
}

func refused(err error) bool {
	var refusal *negotiate.Refusal
	return errors.As(err, &refusal)
}

// stayAttached reads the link, and makes another whenever it ends.
func (c *Client) stayAttached(s *session) {
	defer close(c.stopped)
	for s != nil {
		current := s.link
		stop := context.AfterFunc(c.life, func() { current.Close(ErrClosed) })
		err := current.Run(s)
		stop()
		s.ended(err)
		s = c.attachAgain()
	}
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
		sleep(c.life, pause)
	}
	return nil
}

func (c *Client) attach(ctx context.Context) (*session, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTime)
	defer cancel()
	conn, err := shm.Dial(ctx, rundir.LinkSocket(c.dir), shm.Options{})
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("this user may not attach to the gateway in %s: run as its user, or widen its --socket-mode: %w", c.dir, err)
	} else if err != nil {
		return nil, fmt.Errorf("no gateway answers in %s: start one there with `seamgate run --dir`, or name its directory: %w", c.dir, err)
	}
	self := negotiate.Identity{Role: negotiate.RoleClient, Boot: c.endpoint.Instance(), Release: release.Version(), Wire: c.wire}
	result, err := negotiate.Dial(ctx, conn, negotiate.Config{Self: self})
	if err != nil {
		_ = conn.Close() // the handshake's error is the one that matters
		conn.Free()
		return nil, fmt.Errorf("attaching to the gateway in %s: %w", c.dir, err)
	}

	s := &session{client: c, link: link.New(conn, result.Codec, true, nil)}
	c.endpoint.Lock()
	defer c.unlock()
	c.link, c.detached, c.node = s.link, nil, result.Peer.Node
	c.endpoint.Configure(c.node, cmp.Or(c.options.resumeWindow, result.Peer.ResumeWindow, defaultResumeWindow))
	for _, service := range c.services {
		service.offer()
	}
	s.Attachment = c.endpoint.Attach(s.link)
	return s, nil
}

func (s *session) ended(cause error) {
	c := s.client
	c.endpoint.Lock()
	defer c.endpoint.Unlock()
	c.link, c.detached = nil, fmt.Errorf("the link to the gateway in %s ended: %w", c.dir, cause)
	s.Detach("the link to the local gateway ended")
	for _, service := range c.services {
		service.answer(nil) // the offer is made again on the next link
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
		if name, refusal, err := control.ParseService(f.Payload); err == nil && c.services[name] != nil {
			c.services[name].offered(refusal)
		}
	case compat.Query:
		report := control.Describe(c.endpoint, int(min(f.Limit, control.MaxRows)))
		for _, frame := range report.Frames(f.Offset) {
			s.link.Send(frame)
		}
	default:
	}
}
