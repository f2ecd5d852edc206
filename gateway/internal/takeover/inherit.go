package takeover

import (
	"bytes"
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
	"github.com/seamgate/seamgate/gateway/internal/sockets"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/internal/release"
	"github.com/seamgate/seamgate/internal/rundir"
	"github.com/seamgate/seamgate/membership"
	"github.com/seamgate/seamgate/negotiate"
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

// ErrNoPredecessor says that there is nothing to take over.
var ErrNoPredecessor = errors.New("no gateway is running")

// Candidate is a gateway that has not started, and would replace the running one.
type Candidate struct {
	// Self is what it will gossip. Its addresses are not known yet.
	Self      membership.Member
	Cluster   string
	LocalWire negotiate.Range
	Sockets   sockets.Config
	Forwarder forward.Config
	Log       *zap.Logger

	// Mismatch says why it could have no link to a member, or is empty.
	Mismatch func(*membership.Member) string
	// CheckAddress says why it would have no address to advertise. Only Preflight asks.
	CheckAddress func() error
	// Prepare does all the rest that can fail or wait, once the candidate has its
	// sockets and before the pause. undo is called if the takeover fails after all.
	Prepare func(*sockets.Set, *handover.Offer) (undo func(), err error)
}

// Inheritance is what a candidate owns after GO.
type Inheritance struct {
	Sockets   *sockets.Set
	Forwarder *forward.Forwarder
	Members   []handover.Member
	Catalogue []byte
	// Clients is how many were attached.
	Clients int
	// Seniority is how long its predecessors had held the node's name.
	Seniority time.Duration
	// Parent is the pipe to a former gateway that stays as PID 1, or nil.
	Parent *os.File
}

// Inherit takes over the gateway that runs in c's directory. If it fails before
// that one's decision, that one carries on. ctx bounds only the takeover.
//
// After GO it calls adopt, while the predecessor may still be gossiping, and then
// serve, once it has let go. If serve fails, Inherit closes the inheritance.
func Inherit(ctx context.Context, c *Candidate, adopt func(*Inheritance), serve func(*Inheritance) error) error {
	conn, offer, err := askPredecessor(ctx, c.Sockets.Dir, false)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer handover.Discard(offer)

	// Only reading is interrupted, so that the old gateway is still told why.
	stop := context.AfterFunc(ctx, func() { _ = conn.CloseRead() })
	in, err := c.receive(ctx, conn, offer)
	stop()
	if err != nil {
		return refuseTakeover(conn, c.Sockets.Dir, err)
	}
	adopt(in)
	tidy := in.Forwarder.Commit()

	_ = conn.SetDeadline(time.Now().Add(releaseTime))
	_, _ = handover.Expect[*handover.Released](conn) // a process that has died has let go too
	if err := serve(in); err != nil {
		return fmt.Errorf("the takeover has happened, but this gateway cannot start: %w", errors.Join(err, in.Forwarder.Close(), in.Sockets.Remove()))
	}
	tidy()
	if err := in.Sockets.ApplyMode(); err != nil {
		c.Log.Warn("the link socket keeps its old --socket-mode", zap.Error(err))
	}
	_ = conn.SetDeadline(time.Now().Add(releaseTime))
	_ = conn.Send(&handover.Serving{Boot: c.Self.Boot.String()}) // the predecessor only reports it
	c.Log.Info("took over", zap.String("from_boot", offer.Boot.Short()), zap.String("from_release", offer.Release))
	return nil
}

// askPredecessor returns the offer of the gateway that runs in the directory.
func askPredecessor(ctx context.Context, dir string, check bool) (handover.Conn, *handover.Offer, error) {
	ctx, cancel := context.WithTimeout(ctx, offerTime)
	defer cancel()
	raw, err := shm.DialSocket(ctx, rundir.TakeoverSocket(dir))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		err = ErrNoPredecessor
		if status, statusErr := (admin.Remote{Dir: dir}).Status(ctx); statusErr == nil {
			err = fmt.Errorf("the gateway in %s (release %s) has lost its takeover socket: try again in a few seconds, and if it is not back, stop that gateway and start this one", dir, status.Release)
		} else if rundir.Locked(dir) {
			err = fmt.Errorf("another gateway is already running in %s, and has no sockets there: try again in a few seconds, and if they are not back, see its log", dir)
		}
	} else if errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w: only the gateway's own user or root may take it over", err)
	}
	if err != nil {
		return handover.Conn{}, nil, err
	}
	conn := handover.Conn{UnixConn: raw}
	stop := sockets.CloseAtEnd(ctx, conn)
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

// receive goes from the offer to GO. It reads, writes and accepts on nothing
// that it is given, and if it fails it leaves no trace.
func (c *Candidate) receive(ctx context.Context, conn handover.Conn, offer *handover.Offer) (*Inheritance, error) {
	in := &Inheritance{Members: offer.Members, Clients: len(offer.Clients), Catalogue: bytes.Clone(offer.Catalogue), Seniority: offer.Uptime}
	listeners, err := receiveListeners(conn, offer.Listeners)
	if err == nil {
		err = c.preflight(offer)
	}
	if err == nil {
		in.Sockets, err = sockets.Inherit(ctx, c.Sockets, offer)
	}
	var undo func()
	if err == nil {
		if undo, err = c.Prepare(in.Sockets, offer); err != nil {
			in.Sockets.Close()
		}
	}
	if err != nil {
		for i := range listeners {
			listeners[i].Socket.Close()
		}
		return nil, err
	}
	if in.Forwarder, err = forward.Prepare(c.Forwarder, offer.Instance, c.dropStrayed(ctx, listeners)); err != nil {
		undo()
		in.Sockets.Close()
		return nil, err
	}
	decision, err := restore(conn, in.Forwarder, offer)
	if err != nil {
		in.Forwarder.Abandon()
		undo()
		in.Sockets.Close()
		return nil, err
	}
	in.Parent = decision.Parent.File("the pipe to PID 1")
	return in, nil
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

// restore rebuilds the forwarded sockets: the quiet ones first, if it can, and the rest in the pause.
// A send fails only if the old gateway has hung up, and the next read says why.
func restore(conn handover.Conn, forwarder *forward.Forwarder, offer *handover.Offer) (*handover.Go, error) {
	warmHeap(offer.Sockets * takeoverSocketBytes)
	if offer.Advances {
		_ = conn.Send(&handover.Advance{})
		if err := forwarder.RestoreAdvance(conn); err != nil {
			return nil, err
		}
	}
	_ = conn.Send(&handover.Freeze{})
	if err := forwarder.Restore(conn); err != nil {
		return nil, err
	}
	_ = conn.Send(&handover.Ready{Journals: true})
	return handover.Expect[*handover.Go](conn)
}
