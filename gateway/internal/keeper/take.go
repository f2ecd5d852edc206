package keeper

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/fabric/shm"
	"github.com/seamgate/seamgate/gateway/internal/sockets"
	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/internal/rundir"
)

var errNoKeeper = errors.New("no keeper is running")

// ErrNoRoom says that this process cannot take all that the keeper holds.
var ErrNoRoom = errors.New("this gateway may not open as many files as the keeper holds: raise its limit (ulimit -n, LimitNOFILE), or stop the keeper to reset the connections")

// dial connects to the keeper in dir, if it may be given this gateway's sockets.
func dial(dir string) (*wire, error) {
	conn, err := shm.DialSocket(context.Background(), rundir.KeeperSocket(dir)) // a Unix socket answers at once
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ECONNREFUSED):
		return nil, errNoKeeper
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("%w: run the keeper as the gateway's user, or as root", err)
	case err != nil:
		return nil, err
	}
	w, err := newWire(conn)
	if err == nil && !sockets.IsOwnUserOrRoot(w.peer.Uid) {
		w.close()
		return nil, fmt.Errorf("the keeper runs as user %d, and this gateway as user %d: run it as that user, or as root", w.peer.Uid, os.Geteuid())
	}
	return w, err
}

// Take returns copies of all that the keeper in dir holds, by name. With no keeper, that is nothing.
func Take(dir string) (map[string]int, error) {
	w, err := dial(dir)
	if errors.Is(err, errNoKeeper) {
		return nil, nil
	}
	taken := make(map[string]int)
	if err == nil {
		err = take(w, taken)
		w.close()
	}
	if err != nil {
		for _, fd := range taken {
			_ = unix.Close(fd)
		}
		return nil, fmt.Errorf("cannot take from the keeper in %s: %w", dir, err)
	}
	return taken, nil
}

func take(w *wire, taken map[string]int) error {
	_ = w.send(&message{kind: kindTake}, 0) // if this fails, a refusal may still wait to be read
	for count := -1; count < 0 || len(taken) < count; {
		m, err := w.receive()
		if err != nil {
			return err
		}
		for i, fd := range m.fds {
			if old, repeated := taken[m.holds[i]]; repeated {
				_ = unix.Close(old)
			}
			taken[m.holds[i]] = fd
		}
		switch {
		case m.kind == kindProblem:
			return errors.New(m.text)
		case m.kind == kindChange && len(m.fds) < len(m.holds):
			return ErrNoRoom
		case m.kind == kindHolding:
			if count = m.count; count > 0 && handover.Reserve(count) != nil {
				return ErrNoRoom
			}
		}
	}
	return nil
}
