package forward

import (
	"time"

	"golang.org/x/sys/unix"
)

const (
	// batchEvents and maxBatchBytes bound the work done under the lock, and so
	// how long the link's reader and the first frame of a batch wait.
	batchEvents   = 32
	maxBatchBytes = 256 << 10
	// maxReadBytes is large because each read wakes the application, and then the far gateway.
	maxReadBytes = 1 << 20
	// discardBytes is how much one read drops of what nobody wants.
	discardBytes = 32 << 10

	sweepInterval = 20 * time.Millisecond
)

func (f *Forwarder) run() { f.poller.wait(f.handle) }

func (f *Forwarder) handle(events []unix.EpollEvent) bool {
	for len(events) > 0 {
		if !f.lockWhenRunning() {
			return false
		}
		for f.batchBytes = 0; len(events) > 0 && f.batchBytes < maxBatchBytes; events = events[1:] {
			f.poller.dispatch(events[0])
		}
		f.endpoint.Unlock()
		for _, l := range f.acceptable {
			l.acceptBatch()
		}
		f.acceptable = f.acceptable[:0]
	}
	return true
}

func (f *Forwarder) sweepSoon() {
	if f.sweeping {
		return
	}
	f.sweeping = true
	if f.sweeper == nil {
		f.sweeper = time.AfterFunc(sweepInterval, f.sweep)
	} else {
		f.sweeper.Reset(sweepInterval)
	}
}

// sweep retries what epoll has no event for: a free descriptor, room in a Unix
// backlog, and the acknowledgement of a socket's last bytes.
func (f *Forwarder) sweep() {
	if !f.lockWhenRunning() {
		return
	}
	defer f.endpoint.Unlock()
	f.sweeping = false
	for _, l := range f.listeners {
		f.poller.want(l.fd, wantRead)
	}
	for s := range f.polled {
		if s.state == dialling {
			s.connect()
		} else {
			s.finish()
		}
	}
}

// retryLater has the next sweep come back to s.
func (s *socket) retryLater() {
	s.forwarder.polled[s] = struct{}{}
	s.forwarder.sweepSoon()
}
