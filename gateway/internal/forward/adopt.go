package forward

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/gateway/internal/journal"
	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/internal/ident"
)

const (
	// keptAliveAge is many ticks.
	keptAliveAge = 2 * time.Second
	// sharedTime is several times as long as a predecessor waits to close its descriptors.
	sharedTime = time.Second
)

// Prepare returns a frozen forwarder to take over from the one with that
// instance. It keeps the old listeners that cfg still names, and binds the new
// ones. It owns listeners, also when it fails. Restore and Commit come next, or
// Abandon.
func Prepare(cfg Config, instance ident.ID, listeners []handover.Listener) (*Forwarder, error) {
	return prepare(cfg, instance, listeners, false)
}

func prepare(cfg Config, instance ident.ID, listeners []handover.Listener, shared bool) (*Forwarder, error) {
	f, err := newForwarder(cfg, instance, shared)
	if err != nil {
		for _, l := range listeners {
			l.Socket.Close()
		}
		return nil, err
	}
	f.endpoint.Lock()
	f.freezeLocked()
	f.endpoint.Unlock()
	f.dropped = listeners
	for _, x := range cfg.Forwards {
		i := slices.IndexFunc(f.dropped, func(l handover.Listener) bool {
			return l.Network == x.Network && l.Address == x.Address && l.Socket.Valid()
		})
		var l *listener
		if i >= 0 {
			l, err = f.newListener(x, f.dropped[i].Socket.FD())
			f.dropped = slices.Delete(f.dropped, i, i+1)
		} else if l, err = f.bind(x); err == nil {
			l.provisional = true
		}
		if err != nil {
			f.Abandon()
			return nil, err
		}
		f.startListenerLocked(l, f.forwardRoute(x, l.bound)) // no other goroutine has f yet
	}
	return f, nil
}

// Restore reads a snapshot. It does no I/O on the sockets, which still belong
// to the old process.
func (f *Forwarder) Restore(conn handover.Conn) error {
	head, err := handover.Expect[*handover.Endpoint](conn)
	if err != nil {
		return err
	}
	f.oldJournal = head.Journal.File("the last gateway's journal")
	if err := f.dropOutdated(head.Outdated); err != nil {
		return err
	}
	routes := f.restoreHead(head)
	// One batch is restored while the next is read.
	restored := make(chan error, 1)
	restored <- nil
	for count := 0; count < head.Sockets; {
		batch, readErr := handover.Expect[*handover.Sockets](conn)
		err := <-restored
		if readErr != nil {
			return cmp.Or(err, readErr)
		}
		if err != nil {
			handover.Discard(batch)
			return err
		}
		count += len(batch.Sockets)
		go func() {
			err := f.restoreBatch(batch, routes)
			if err != nil {
				handover.Discard(batch)
			}
			restored <- err
		}()
	}
	return <-restored
}

// restoreHead matches the old routes to those of this configuration. The
// connections of a route that is gone live on, under a route of their own.
func (f *Forwarder) restoreHead(head *handover.Endpoint) []*route {
	f.endpoint.Lock()
	defer f.endpoint.Unlock()
	for _, g := range head.Graves {
		f.endpoint.Bury(g.Channel, g.Code)
		f.journal.NoteEnding(journal.Ending{Channel: g.Channel, Code: uint64(g.Code)})
	}
	routes, unmatched := make([]*route, len(head.Routes)), f.routes()
	for i, old := range head.Routes {
		j := slices.IndexFunc(unmatched, func(r *route) bool {
			return r.exposed == old.Exposed && r.network == old.Network && r.address == old.Address && r.target == old.Target
		})
		if j >= 0 {
			routes[i] = unmatched[j]
			unmatched = slices.Delete(unmatched, j, j+1)
		} else {
			routes[i] = &route{
				exposed: old.Exposed, network: old.Network, address: old.Address, target: old.Target,
				shown: cmp.Or(old.Bound, display(old.Network, old.Address)), proxyProtocol: old.ProxyProtocol,
			}
			routes[i].quota = f.quota(routes[i])
			f.remove(routes[i])
		}
		routes[i].counts = Counts{
			Open:  routes[i].counts.Open,
			Total: old.Total, Failures: old.Failures, LastError: old.LastError, LastFailure: old.LastFailure,
			SentBytes: old.SentBytes, ReceivedBytes: old.ReceivedBytes,
		}
		if x := f.exposes[old.Target.Service]; x != nil && x.check.Text != "" && old.Exposed && !old.Removed {
			x.unfit = old.Unfit
		}
	}
	return routes
}

func (f *Forwarder) restoreBatch(batch *handover.Sockets, routes []*route) error {
	f.endpoint.Lock()
	defer f.endpoint.Unlock()
	for i := range batch.Sockets {
		record := &batch.Sockets[i]
		if record.Route >= len(routes) {
			return errors.New("the snapshot has a socket of no route")
		}
		if err := f.restoreSocket(record, routes[record.Route]); err != nil {
			return fmt.Errorf("restore a connection of %s: %w", routes[record.Route].target, err)
		}
	}
	return nil
}

func (f *Forwarder) restoreSocket(record *handover.Socket, r *route) error {
	s := &socket{forwarder: f, route: r, id: record.ID, readEnded: record.ReadEnded, writeEnded: record.WriteEnded}
	if record.Failed.Valid() && !record.Socket.Valid() {
		record.Socket = handover.Describe(record.Failed.Take())
		s.readerGone, s.failure = true, errConnectionLost
	}
	// A release that gives ids has set the keep-alive at its first tick. Three calls for each socket would fall into the pause.
	s.keptAlive = record.ID != 0 && record.Age > keptAliveAge
	interest := wantNothing
	switch ended := record.Channel.Ended; {
	case ended && (record.Dialling || !record.Socket.Valid()):
		return errors.New("it has neither a channel nor a socket")
	case ended:
		s.state, s.aborted = finishing, record.Aborted || !record.Channel.ReadClosed
	case record.Dialling:
		s.state, interest = dialling, wantWrite
	case !record.Socket.Valid():
		s.state = socketLost
	default:
		s.state = carrying
		if !s.readEnded {
			interest = wantRead
		}
	}
	if record.TimeLeft > 0 {
		s.deadline = f.endpoint.Now() + record.TimeLeft
	}
	if record.Channel.Opener {
		record.Channel.Terms.Opener = f.endpoint.Instance() // release 0.1.0 drops it
	}
	conn, err := f.endpoint.Restore(&record.Channel, r.quota, s)
	if err != nil {
		return err
	}
	s.register(conn)
	r.counts.Total--
	s.since -= record.Age
	s.choose()
	s.note()
	if s.fd = record.Socket.Take(); s.fd == noFD {
		return nil
	}
	if s.state != dialling {
		s.keep()
	}
	return f.poller.add(s.fd, s, interest)
}

// Commit starts a forwarder that has been restored: its sockets are now its own.
// The result sees to their files, which can wait and so belongs after the pause.
func (f *Forwarder) Commit() (tidy func()) {
	inherited := f.oldJournal != nil
	f.startKeeping()
	tidy = f.commitListeners()
	f.endpoint.Lock()
	defer f.endpoint.Unlock()
	if inherited {
		f.sharedUntil = f.endpoint.Now() + sharedTime
	}
	f.thawLocked()
	f.forgetIdleRoutes()
	for s := f.sockets.Front(); s != nil; {
		next := s.Next()
		if s.state == finishing {
			s.finish()
		} else if s.state == dialling && s.fd == noFD {
			s.dial()
		}
		s = next
	}
	f.workers.Go(f.run)
	return tidy
}

// commitListeners closes the listeners that are no longer configured. tidy removes
// their files, and applies --socket-mode to the rest.
func (f *Forwarder) commitListeners() (tidy func()) {
	dropped, kept := f.dropped, slices.Clone(f.listeners)
	f.dropped = nil
	for i := range dropped {
		dropped[i].Socket.Close()
	}
	for _, l := range kept {
		l.provisional = false
	}
	return func() {
		for _, l := range dropped {
			if l.Network == Unix && !slices.ContainsFunc(kept, func(k *listener) bool { return k.hasFile(l.Address) }) {
				_ = f.calls.remove(l.Address) // a stale one does no harm
			}
		}
		for _, l := range kept {
			if l.file == nil {
				continue
			}
			if err := f.calls.chmod(l.address, socketMode(f.cfg.SocketMode)); err != nil {
				f.cfg.Log.Warn("a listener keeps its old --socket-mode", zap.Error(err))
			}
		}
	}
}
