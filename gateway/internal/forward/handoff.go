package forward

import (
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/internal/ident"
)

// snapshotBatchBytes ends a batch of sockets, so that a snapshot never holds a
// second copy of all their bytes.
const snapshotBatchBytes = 1 << 20

// Listeners returns the listeners' own descriptors, not copies. They stay open
// until Close or Abandon.
func (f *Forwarder) Listeners() []handover.Listener {
	listeners := make([]handover.Listener, len(f.listeners))
	for i, l := range f.listeners {
		listeners[i] = handover.Listener{Network: l.network, Address: l.address, Socket: handover.Describe(l.fd)}
	}
	return listeners
}

// Freeze stops all work on sockets and channels, until Thaw or Abandon. New
// connections wait in the backlog.
func (f *Forwarder) Freeze() {
	f.keeper.Pause()
	f.endpoint.Lock()
	defer f.endpoint.Unlock()
	f.freezeLocked()
}

func (f *Forwarder) freezeLocked() {
	f.frozen = true
	f.awaitSetupsLocked()
	f.endpoint.Freeze()
}

// Thaw carries on from where Freeze stopped, or from what Restore has built.
func (f *Forwarder) Thaw() {
	f.endpoint.Lock()
	f.journal.SetValid(true)
	f.thawLocked()
	f.endpoint.Unlock()
	f.keeper.Resume()
}

func (f *Forwarder) thawLocked() {
	f.frozen = false
	f.endpoint.Thaw()
	f.thawed.Broadcast()
}

// lockWhenRunning takes the lock once the forwarder is not frozen. It returns
// false, without the lock, if the forwarder has been closed.
func (f *Forwarder) lockWhenRunning() bool {
	f.endpoint.Lock()
	for f.frozen && !f.closed {
		f.thawed.Wait()
	}
	if f.closed {
		f.endpoint.Unlock()
		return false
	}
	return true
}

// Snapshot sends the state of a frozen forwarder, and returns how many sockets
// that was. The lock is not held while it sends.
func (f *Forwarder) Snapshot(send func(handover.Message) error) (int, error) {
	f.endpoint.Lock()
	sockets := f.allSockets()
	f.endpoint.Unlock()
	return len(sockets), f.sendSockets(send, sockets, nil)
}

func (f *Forwarder) allSockets() []*socket {
	sockets := make([]*socket, 0, f.sockets.Len())
	for s := f.sockets.Front(); s != nil; s = s.Next() {
		sockets = append(sockets, s)
	}
	return sockets
}

func (f *Forwarder) sendSockets(send func(handover.Message) error, sockets []*socket, outdated []handover.Outdated) error {
	f.endpoint.Lock()
	head, routes := f.snapshotRoutes()
	head.Sockets, head.Journal, head.Outdated = len(sockets), handover.Describe(f.journal.FD()), outdated
	f.endpoint.Graves(func(id ident.ID, code channel.EndCode) {
		head.Graves = append(head.Graves, handover.Grave{Channel: id, Code: code})
	})
	f.endpoint.Unlock()
	err := send(head)
	records := make([]handover.Socket, min(len(sockets), handover.MaxDescriptors))
	for len(sockets) > 0 && err == nil {
		count := 0
		f.endpoint.Lock()
		for sizeBytes := 0; count < min(len(sockets), len(records)) && sizeBytes < snapshotBatchBytes; count++ {
			s := sockets[count]
			records[count] = s.snapshot(routes[s.route])
			sizeBytes += s.conn.KeptBytes() + s.conn.UnreadBytes()
		}
		f.endpoint.Unlock()
		err = send(&handover.Sockets{Sockets: records[:count]})
		clear(records)
		sockets = sockets[count:]
	}
	return err
}

func (f *Forwarder) snapshotRoutes() (*handover.Endpoint, map[*route]int) {
	head, indexes := new(handover.Endpoint), make(map[*route]int)
	for i, r := range f.routes() {
		record := handover.Route{
			Exposed: r.exposed, Network: r.network, Address: r.address, Target: r.target, Bound: r.shown,
			Total: r.counts.Total, Failures: r.counts.Failures, LastError: r.counts.LastError, LastFailure: r.counts.LastFailure,
			SentBytes: r.counts.SentBytes, ReceivedBytes: r.counts.ReceivedBytes, Removed: r.removed, ProxyProtocol: r.proxyProtocol,
		}
		if r.exposed && !r.removed {
			record.Unfit = f.exposes[r.target.Service].unfit
		}
		head.Routes, indexes[r] = append(head.Routes, record), i
	}
	return head, indexes
}

func (s *socket) snapshot(route int) handover.Socket {
	now := s.forwarder.endpoint.Now()
	record := handover.Socket{
		Route: route, Socket: handover.Describe(s.fd), Dialling: s.state == resolving || s.state == dialling,
		ReadEnded: s.readEnded, WriteEnded: s.writeEnded, ID: s.id, Age: now - s.since, Aborted: s.aborted,
	}
	if s.failure != nil {
		record.Socket, record.Failed = handover.Descriptor{}, record.Socket
	}
	if s.deadline != 0 {
		record.TimeLeft = max(s.deadline-now, sweepInterval)
	}
	record.Channel = s.conn.Snapshot(now)
	return record
}

// Abandon closes this process's descriptors of a frozen forwarder, whose
// sockets belong to another process. No application sees a change, nor does the journal.
func (f *Forwarder) Abandon() {
	defer f.failures.close()
	f.endpoint.Lock()
	f.closed = true
	f.thawed.Broadcast()
	f.endpoint.Unlock()
	_ = f.stop() // closing an epoll set does not fail
	for _, l := range f.listeners {
		if l.provisional {
			l.removeFile()
		}
	}

	f.endpoint.Lock()
	defer f.endpoint.Unlock()
	// The set is gone, so nothing has to be taken out of it.
	f.poller.watches = nil
	for _, l := range f.listeners {
		f.poller.discard(l.fd)
	}
	for _, l := range f.dropped {
		l.Socket.Close()
	}
	for s := f.sockets.Front(); s != nil; s = f.sockets.Front() {
		if s.state = released; s.fd != noFD {
			f.poller.discard(s.fd)
		}
		f.sockets.Remove(s)
		s.route.counts.Open--
	}
	f.closeOldJournal()
	f.journal.Close()
}
