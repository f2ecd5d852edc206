package forward

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/gateway/internal/journal"
	"github.com/seamgate/seamgate/gateway/internal/keeper"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/internal/ident"
)

// errGivenUp says that a journal has been voided, so that the next try goes without it.
var errGivenUp = errors.New("the journal is given up")

// recovery is a takeover from a gateway that has ended, with what the keeper holds of it.
// What it does not restore is closed here, and then by the keeper, which resets it.
type recovery struct {
	cfg Config
	// kept holds, by name, the descriptors that nothing has taken yet.
	kept    map[string]int
	journal *os.File
}

// recoverOrPrepare returns a frozen forwarder, with all that a keeper has preserved.
func recoverOrPrepare(cfg Config) (*Forwarder, error) {
	r := recovery{cfg: cfg}
	var takeErr error
	if cfg.Dir != "" {
		r.kept, takeErr = keeper.Take(cfg.Dir)
	}
	if errors.Is(takeErr, keeper.ErrNoRoom) {
		return nil, takeErr
	} else if takeErr != nil {
		cfg.Log.Warn("this gateway starts without what a keeper may hold", zap.Error(takeErr))
	}
	f, err := r.run()
	if err != nil && takeErr != nil {
		err = fmt.Errorf("%w; a keeper may hold that listener (%w): continue or stop the keeper", err, takeErr)
	} else if errors.Is(err, unix.EADDRINUSE) {
		err = fmt.Errorf("%w: if a keeper holds it for another run directory, give this gateway that --dir; otherwise stop what listens there, or choose another address", err)
	}
	return f, err
}

func (r *recovery) run() (f *Forwarder, err error) {
	if fd := r.take(journalName); fd.Valid() {
		r.journal = fd.File("the last gateway's journal")
	}
	defer func() {
		if r.journal != nil {
			if cause := recover(); cause != nil {
				r.cfg.Log.Error("recovery has panicked, so the keeper's connections are reset", zap.String("panic", fmt.Sprint(cause)), zap.Stack("stack"))
				if f != nil {
					f.Abandon()
				}
				f, err = nil, errors.Join(errGivenUp, journal.Void(r.journal))
			}
			_ = r.journal.Close()
		}
		for _, fd := range r.kept {
			_ = unix.Close(fd)
		}
	}()
	contents, shared := r.readJournal(), len(r.kept) > 0
	if f, err = prepare(r.cfg, contents.Instance, r.takeListeners(), shared); err != nil {
		if contents.Recoveries > 0 {
			_ = journal.SetRecoveries(r.journal, contents.Recoveries-1) // the settings are at fault, and may be mended in time
		}
		return nil, err
	}
	// What has been restored may yet crash this process, once the keeper has the new journal.
	f.journal.SetRecoveries(contents.Recoveries)
	restored, err := r.restore(f, contents)
	if err != nil {
		f.Abandon()
		return nil, err
	}
	if restored+r.socketsLeft()+contents.Damaged > 0 {
		r.cfg.Log.Info("recovered connections from the keeper", zap.Int("connections", restored),
			zap.Int("closed", r.socketsLeft()), zap.Int("damaged", contents.Damaged))
	}
	f.oldJournal, r.journal = r.journal, nil
	return f, nil
}

func (r *recovery) take(name string) handover.Descriptor {
	fd, ok := r.kept[name]
	if !ok {
		return handover.Descriptor{}
	}
	delete(r.kept, name)
	return handover.Describe(fd)
}

func (r *recovery) socketsLeft() (count int) {
	for name := range r.kept {
		if strings.HasPrefix(name, socketPrefix) {
			count++
		}
	}
	return count
}

// readJournal returns an empty one, of a new instance, in place of one that is of no use.
func (r *recovery) readJournal() *journal.Contents {
	if r.journal != nil {
		contents, err := journal.Recover(r.journal)
		if err == nil && contents.Node != r.cfg.Node {
			err = fmt.Errorf("they belong to node %q, and this is node %s", contents.Node, r.cfg.Node)
		}
		if err == nil {
			return contents
		}
		r.cfg.Log.Warn("the keeper's connections cannot be recovered, and are reset", zap.Int("connections", r.socketsLeft()), zap.Error(err))
	}
	return &journal.Contents{Instance: ident.New()}
}

// takeListeners returns those that clients can still reach, in their old order. One that
// is no longer configured stops listening now, since its port may be needed.
func (r *recovery) takeListeners() (listeners []handover.Listener) {
	seen := make(map[uint64]bool) // the keeper may have one under its old place and its new
	for _, name := range slices.Sorted(maps.Keys(r.kept)) {
		fields := strings.SplitN(name, " ", 4)
		var info unix.Stat_t
		if !strings.HasPrefix(name, listenerPrefix) || len(fields) != 4 || unix.Fstat(r.kept[name], &info) != nil || seen[info.Ino] {
			continue
		}
		seen[info.Ino] = true
		l := handover.Listener{Network: fields[2], Address: fields[3], Socket: r.take(name)}
		if listening, _ := unix.GetsockoptInt(l.Socket.FD(), unix.SOL_SOCKET, unix.SO_ACCEPTCONN); listening == 0 || polled(l.Socket.FD())&unix.POLLHUP != 0 {
			l.Socket.Close()
			continue
		}
		if !slices.ContainsFunc(r.cfg.Forwards, func(x Forward) bool { return x.Network == l.Network && x.Address == l.Address }) {
			_ = unix.Shutdown(l.Socket.FD(), unix.SHUT_RDWR) // otherwise a bind says that the port is in use
		}
		listeners = append(listeners, l)
	}
	return listeners
}

// restore returns how many connections go on.
func (r *recovery) restore(f *Forwarder, contents *journal.Contents) (count int, err error) {
	var head handover.Endpoint
	for _, e := range contents.Endings {
		head.Graves = append(head.Graves, handover.Grave{Channel: e.Channel, Code: channel.EndCode(e.Code)})
	}
	var records []handover.Socket
	var fates []journal.Fate
	indexes := make(map[handover.Route]int)
	for i := range contents.Connections {
		route, record, err := parseEntry(&contents.Connections[i])
		if err != nil {
			contents.Damaged++
			continue
		}
		key := handover.Route{Exposed: route.Exposed, Network: route.Network, Address: route.Address, Target: route.Target, Bound: route.Bound}
		if _, known := indexes[key]; !known {
			indexes[key], route.Unfit = len(head.Routes), notChecked
			head.Routes = append(head.Routes, route)
		}
		record.Route = indexes[key]
		records, fates = append(records, record), append(fates, contents.Connections[i].Fate)
	}
	routes := f.restoreHead(&head)
	f.endpoint.Lock()
	defer f.endpoint.Unlock()
	for i := range records {
		record := &records[i]
		if r.findSocket(record, fates[i]); record.Channel.Ended && !record.Socket.Valid() && !record.Failed.Valid() {
			continue
		}
		carried := record.Socket.Valid() || record.Failed.Valid()
		switch err := f.restoreSocket(record, routes[record.Route]); {
		case errors.Is(err, errCannotWatch):
			return count, fmt.Errorf("recover the keeper's connections: %w", err)
		case err != nil:
			contents.Damaged++
			record.Socket.Close()
			record.Failed.Close()
		case carried:
			count++
		}
	}
	return count, nil
}

// findSocket gives a record its descriptor, if that can be used. Without one, the
// channel goes on only to tell the far end.
func (r *recovery) findSocket(record *handover.Socket, fate journal.Fate) {
	if fate != journal.Open && fate != journal.Failed && fate != journal.InDoubt {
		return
	}
	record.Socket = r.take(socketName(record.ID))
	if fate == journal.InDoubt && record.Socket.Valid() && !record.ReadEnded &&
		polled(record.Socket.FD())&(unix.POLLHUP|unix.POLLERR) == unix.POLLHUP {
		fate = journal.Failed // it is closed and has no error to report, so that may have been consumed
	}
	if fate == journal.Failed {
		record.Socket, record.Failed = handover.Descriptor{}, record.Socket
	}
}

// polled returns a socket's POLLHUP and POLLERR.
func polled(fd int) int16 {
	events := []unix.PollFd{{Fd: int32(fd)}}
	for _, err := unix.Poll(events, 0); errors.Is(err, unix.EINTR); {
		_, err = unix.Poll(events, 0)
	}
	return events[0].Revents
}
