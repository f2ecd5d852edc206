package forward

import (
	"fmt"
	"strconv"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/gateway/internal/journal"
	"github.com/seamgate/seamgate/gateway/internal/keeper"
	"github.com/seamgate/seamgate/internal/nowait"
	"github.com/seamgate/seamgate/internal/sleep"
)

// The names under which the keeper holds descriptors.
const (
	journalName    = "journal"
	socketPrefix   = "socket "
	listenerPrefix = "listener "
)

// trimInterval is how long the journal's free memory stays resident.
const trimInterval = time.Second

func socketName(id uint64) string { return socketPrefix + strconv.FormatUint(id, 16) }

// keep offers the keeper a socket whose channel has an entry, or soon will.
func (s *socket) keep() { s.forwarder.keeper.Hold(&s.item, socketName(s.id), s.fd, true) }

// endCopies does to the connection what a close would, were there no copy of its descriptor.
func (s *socket) endCopies() {
	f := s.forwarder
	if kept := f.keeper.Release(&s.item); !kept && !s.advanced && f.endpoint.Now() >= f.sharedUntil {
		return
	}
	if s.state != dialling { // the entry goes on to serve the next address
		s.entry.SetFate(journal.Closed)
	}
	switch {
	case s.route.network == TCP && !s.closesCleanly:
		_ = nowait.Disconnect(s.fd) // otherwise the last close resets it
	case !s.readEnded || !s.writeEnded:
		_ = unix.Shutdown(s.fd, unix.SHUT_RDWR) // fails only if the connection has ended
	}
}

// keepListenersLocked offers the keeper the listeners. Their places tell apart those with port 0 of one address.
func (f *Forwarder) keepListenersLocked() {
	for place, l := range f.listeners {
		// A name is never shared with a listener that is about to be released.
		if name := fmt.Sprintf("%s%06d.%d %s %s", listenerPrefix, place, l.fd, l.network, l.address); name != l.keptAs {
			l.keptAs = name
			f.keeper.Release(&l.item)
			f.keeper.Hold(&l.item, name, l.fd, false)
		}
	}
	f.keeper.Flush()
}

// endCopies has a listener refuse connections, though the keeper has yet to close its copy.
func (l *listener) endCopies() {
	l.keptAs = ""
	if client := l.forwarder.keeper; client.Release(&l.item) {
		client.Flush()
		_ = unix.Shutdown(l.fd, unix.SHUT_RDWR) // otherwise it does so once the keeper has
	}
}

// startKeeping comes before this process first uses a socket. The keeper has one
// journal at every instant, and that is true: the old one until it has been sent this.
func (f *Forwarder) startKeeping() {
	f.endpoint.Lock()
	f.keepListenersLocked()
	f.endpoint.Unlock()
	f.keeper.Start()
	if f.oldJournal != nil {
		if err := journal.Void(f.oldJournal); err != nil {
			f.cfg.Log.Error("cannot void the last gateway's journal", zap.Error(err))
		}
		f.closeOldJournal()
	}
	f.workers.Go(func() {
		for lastBytes := 0; sleep.For(f.lookups, trimInterval) && f.lockWhenRunning(); {
			f.journal.Trim()
			residentBytes := f.journal.ResidentBytes()
			f.endpoint.Unlock()
			if residentBytes != lastBytes && f.cfg.JournalResized != nil {
				f.cfg.JournalResized(residentBytes)
			}
			lastBytes = residentBytes
		}
	})
}

func (f *Forwarder) closeOldJournal() {
	if f.oldJournal != nil {
		_ = f.oldJournal.Close()
		f.oldJournal = nil
	}
}

// LeaveKeeper is for a frozen forwarder whose successor knows no keeper. Copies would
// keep that one from closing a socket, and the journal would go stale. Thaw undoes it.
func (f *Forwarder) LeaveKeeper() error {
	f.endpoint.Lock()
	f.journal.SetValid(false)
	f.endpoint.Unlock()
	return f.keeper.LetGo()
}

func (f *Forwarder) keeperStatusLocked() keeper.Status {
	status := f.keeper.Status()
	if status.Attached {
		status.Problem = f.journal.Problem()
		status.Attached = status.Problem == nil
	}
	return status
}
