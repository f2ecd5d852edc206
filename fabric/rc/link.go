//go:build rc && cgo && linux

package rc

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/fabric"
)

// lingerTimeout bounds how long a closed link goes on delivering what was
// flushed before.
const lingerTimeout = time.Second

var lastSerial atomic.Uintptr

type link struct {
	fabric *Fabric
	id     cmID
	serial uintptr
	info   fabric.Info
	queue  queue
	// steps holds the one event that the set-up is waiting for.
	steps chan cmEvent

	lingerTimeout time.Duration

	sender
	receiver

	closed atomic.Bool
	over   atomic.Bool // set before ended is closed, and cheaper to test
	ended  chan struct{}
	freed  chan struct{}
	gone   chan struct{}

	mu     sync.Mutex
	err    error
	joined bool // the queue is open and no longer being written
}

// newLink takes a share of the budget, and only then an id.
func (f *Fabric) newLink(newID func() (cmID, error)) (*link, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err != nil {
		return nil, f.err
	}
	if err := f.budget.take(); err != nil {
		f.budgetRefusals.Add(1)
		return nil, err
	}
	id, err := newID()
	if err != nil {
		f.budget.give()
		return nil, fmt.Errorf("create an RDMA id: %w", err)
	}
	l := &link{
		fabric: f, id: id, serial: lastSerial.Add(1), steps: make(chan cmEvent, 1), lingerTimeout: lingerTimeout,
		ended: make(chan struct{}), freed: make(chan struct{}), gone: make(chan struct{}),
	}
	l.arrived, l.writable = l.pollArrived, l.pollWritable
	f.links[id] = l
	f.users.Add(1)
	go l.tearDown()
	return l, nil
}

// join builds the queue pair, with every receive posted, and then connects or
// accepts.
func (l *link) join(accept bool) error {
	f := l.fabric
	err := l.queue.open(l.id, f.budget.shape, l.serial)
	if limit := memlockLimit(); limit != noMemlockLimit && (errors.Is(err, unix.ENOMEM) || errors.Is(err, unix.EPERM)) {
		// The budget cannot see what else has pinned memory, nor that a
		// capability is confined to a user namespace.
		err = fmt.Errorf("%w; probably %w", err, memlockError(f.Counters().UsedBytes, limit))
	}
	if err != nil {
		err = fmt.Errorf("set up a queue pair on %s: %w", f.deviceName, err)
	}
	f.mu.Lock()
	f.setupErr = err
	f.mu.Unlock()
	if err != nil {
		return err
	}

	l.mu.Lock()
	l.joined, err = l.err == nil, l.err
	l.mu.Unlock()
	if err != nil {
		return err
	}
	return l.id.join(accept, f.config, privateData(verdictHello, f.budget.shape.slotBytes), &f.mu)
}

func (l *link) describe(peerSlotBytes int) {
	s := l.fabric.budget.shape
	l.info = fabric.Info{
		Transport: fabric.RC, Remote: l.id.remote().String(),
		MaxMessageBytes: min(s.slotBytes, peerSlotBytes), Receives: s.receives,
	}
}

func (l *link) Info() fabric.Info { return l.info }

// end wakes whoever waits on the link. The first cause is the one reported.
func (l *link) end(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return
	}
	switch {
	case errors.Is(cause, statusRNRExceeded):
		l.fabric.rnrErrors.Add(1)
	case errors.Is(cause, statusRetryExceeded):
		l.fabric.retryExceeded.Add(1)
	}
	l.err = cause
	l.over.Store(true)
	close(l.ended)
	if l.joined {
		l.queue.receive.poller.interrupt()
		l.queue.send.poller.interrupt()
	}
}

func (l *link) failure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

func (l *link) Close() error {
	l.closed.Store(true)
	l.end(net.ErrClosed)
	return nil
}

func (l *link) Free() { close(l.freed) }

func (l *link) discard() {
	l.end(net.ErrClosed)
	l.Free()
}

// tearDown runs on the link's own goroutine, because its steps can block.
func (l *link) tearDown() {
	<-l.ended
	l.mu.Lock()
	joined, cause := l.joined, l.err
	l.mu.Unlock()
	if joined {
		if errors.Is(cause, net.ErrClosed) {
			l.linger()
		}
		l.id.disconnect()
	}

	<-l.freed
	f := l.fabric
	f.mu.Lock()
	delete(f.links, l.id)
	l.id.forgetQueuePair()
	f.mu.Unlock()
	// The id goes first: while it lives, the connection manager takes a new
	// connection from a rebooted peer for a duplicate of this one. The listener
	// keeps the device and its protection domain.
	l.id.destroy()
	l.queue.close()
	f.budget.give()
	close(l.gone)
	f.users.Done()
}
