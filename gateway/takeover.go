package gateway

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/fabric/shm"
	"github.com/seamgate/seamgate/gateway/internal/forward"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/internal/release"
	"github.com/seamgate/seamgate/internal/rundir"
	"github.com/seamgate/seamgate/membership"
)

const (
	// offerTime bounds the wait for the running gateway's first answer. Once it
	// has been asked to freeze there is no bound, since it alone decides.
	offerTime = 10 * time.Second
	// releaseTime bounds the wait for it to let go of gossip, after GO.
	releaseTime = time.Second
	// takeoverSocketBytes is about what restoring and resuming a socket allocates.
	takeoverSocketBytes = 4 << 10
)

var errNoPredecessor = errors.New("no gateway is running")

// Takeover replaces the gateway that runs in cfg.Dir, and keeps its forwarded
// connections. With none running it is Start. If it fails before the old
// gateway's decision, that one carries on. ctx bounds only the takeover.
func Takeover(ctx context.Context, cfg Config, log *zap.Logger) (*Gateway, error) {
	g, err := prepare(cfg, log)
	if err != nil {
		return nil, err
	}
	conn, offer, err := g.askPredecessor(ctx, false)
	if errors.Is(err, errNoPredecessor) {
		return Start(cfg, log)
	}
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer handover.Discard(offer)

	// Only reading is interrupted, so that the old gateway is still told why.
	stop := context.AfterFunc(ctx, func() { _ = conn.CloseRead() })
	decision, err := g.inherit(conn, offer)
	stop()
	if err != nil {
		return nil, refuseTakeover(conn, g.cfg.Dir, err)
	}
	if err := g.succeed(conn, offer, decision); err != nil {
		return nil, fmt.Errorf("the takeover has happened, but this gateway cannot start: %w", err)
	}
	return g, nil
}

// askPredecessor returns the offer of the gateway that runs in the directory.
func (g *Gateway) askPredecessor(ctx context.Context, check bool) (handover.Conn, *handover.Offer, error) {
	ctx, cancel := context.WithTimeout(ctx, offerTime)
	defer cancel()
	dir := g.cfg.Dir
	raw, err := shm.DialSocket(ctx, rundir.TakeoverSocket(dir))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		err = errNoPredecessor
		if status, statusErr := (admin.Remote{Dir: dir}).Status(ctx); statusErr == nil {
			err = fmt.Errorf("the gateway in %s (release %s) offers no hot takeover: stop it, and then start this one", dir, status.Release)
		}
	} else if errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w: only the gateway's own user or root may take it over", err)
	}
	if err != nil {
		return handover.Conn{}, nil, err
	}
	conn := handover.Conn{UnixConn: raw}
	stop := closeAtEnd(ctx, conn)
	defer stop()
	// If this fails, a refusal may still wait to be read.
	_ = conn.Send(&handover.Hello{FormatMin: handover.FormatMin, FormatMax: handover.FormatMax, Release: release.Version(), Check: check})
	offer, err := handover.Expect[*handover.Offer](conn)
	if err != nil {
		if ctx.Err() != nil {
			err = fmt.Errorf("it does not answer: %w", ctx.Err())
		}
		defer conn.Close()
		return handover.Conn{}, nil, refuseTakeover(conn, dir, err)
	}
	return conn, offer, nil
}

// refuseTakeover tells the old gateway of cause, and words it for this one's user.
func refuseTakeover(conn handover.Conn, dir string, cause error) error {
	if hungUp(cause) {
		cause = errors.New("it has ended the takeover; see its log")
	}
	_ = conn.Send(&handover.Refusal{Reason: cause.Error()}) // it may have gone
	return fmt.Errorf("cannot take over the gateway in %s: %w", dir, cause)
}

// inherit goes from the offer to GO. It reads, writes and accepts on nothing
// that it is given, and if it fails it leaves no trace.
func (g *Gateway) inherit(conn handover.Conn, offer *handover.Offer) (*handover.Go, error) {
	listeners, err := receiveListeners(conn, offer.Listeners)
	if err == nil {
		err = g.preflight(offer)
	}
	if err == nil {
		g.sockets, err = inheritSockets(&g.cfg, offer)
	}
	if err != nil {
		for i := range listeners {
			listeners[i].Socket.Close()
		}
		return nil, err
	}
	if g.forwarder, err = forward.Prepare(g.forwarderConfig(), offer.Instance, listeners); err != nil {
		g.sockets.close()
		return nil, err
	}
	warmHeap(offer.Sockets * takeoverSocketBytes)
	decision, err := g.restore(conn)
	if err != nil {
		g.forwarder.Abandon()
		g.sockets.close()
	}
	return decision, err
}

// warmHeap has the kernel supply sizeBytes of heap, which would otherwise come
// page by page within the pause.
func warmHeap(sizeBytes int) {
	pages := make([]byte, sizeBytes)
	for i := 0; i < len(pages); i += os.Getpagesize() {
		pages[i] = 1
	}
	runtime.GC()
}

func receiveListeners(conn handover.Conn, count int) (listeners []handover.Listener, err error) {
	for range count {
		l, err := handover.Expect[*handover.Listener](conn)
		if err != nil {
			return listeners, err
		}
		listeners = append(listeners, *l)
	}
	return listeners, nil
}

func (g *Gateway) restore(conn handover.Conn) (*handover.Go, error) {
	// A send fails only if the old gateway has hung up, and the next read says why.
	_ = conn.Send(&handover.Freeze{})
	if err := g.forwarder.Restore(conn); err != nil {
		return nil, err
	}
	_ = conn.Send(&handover.Ready{})
	return handover.Expect[*handover.Go](conn)
}

// succeed starts the gateway after GO.
func (g *Gateway) succeed(conn handover.Conn, offer *handover.Offer, decision *handover.Go) error {
	g.succession.parent = decision.Parent.File("the pipe to PID 1")
	g.seniority = offer.Uptime
	g.forwarder.Commit()
	g.inheritMembers(offer.Members)

	_ = conn.SetDeadline(time.Now().Add(releaseTime))
	_, _ = handover.Expect[*handover.Released](conn) // a process that has died has let go too
	if err := g.serve(); err != nil {
		return errors.Join(err, g.forwarder.Close(), g.sockets.remove())
	}
	g.meetMembers(offer.Members)
	g.sockets.applyMode(g.cfg.SocketMode, g.log)
	_ = conn.SetDeadline(time.Now().Add(releaseTime))
	_ = conn.Send(&handover.Serving{Boot: g.boot.String()}) // only for its report
	g.log.Info("took over", zap.String("from_boot", offer.Boot.Short()), zap.String("from_release", offer.Release))
	return nil
}

// inheritMembers makes the predecessor's members known before gossip has said a
// word, so that channels can be routed at once and with no seed.
func (g *Gateway) inheritMembers(members []handover.Member) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for i := range members {
		m := &members[i]
		b := &boot{Member: gossipMember(m), state: membership.State(m.State), gossiped: len(m.Transports) > 0, inherited: true}
		p := g.peerOf(m.Node)
		if p.current = b; m.Linked {
			p.neededUntil = needTime
		}
	}
}

func (g *Gateway) meetMembers(members []handover.Member) {
	g.update(func() {
		for _, p := range g.peers {
			g.tend(p)
		}
	})
	for _, m := range members {
		if membership.State(m.State) != membership.Left {
			g.cluster.Introduce(m.Address)
		}
	}
}
