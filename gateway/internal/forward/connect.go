package forward

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/list"
)

// batchConnects bounds the connects between two holds of the lock, and so how
// long Freeze and Close wait for them.
const batchConnects = 32

// attempt is one try at one address of a backend. It is void once its socket no
// longer points to it.
type attempt struct {
	list.Node[*attempt]
	socket  *socket
	backend backend
	// The outcome is written without the lock, by the goroutine that connects.
	fd  int
	err error
}

// connect queues an attempt at the first of s.backends. Each route has its own
// queue and goroutine, so a backend sees connections in the order of their
// channels, and a path on a stalled file system delays no other service.
func (s *socket) connect() {
	f, r := s.forwarder, s.route
	s.closeSocket()
	s.noteDial(s.backends[0])
	s.attempt = &attempt{socket: s, backend: s.backends[0]}
	r.attempts.PushBack(s.attempt)
	if !r.connecting {
		r.connecting = true
		f.workers.Go(func() {
			for f.connectBatch(r) {
			}
		})
	}
}

func (s *socket) cancelAttempt() {
	if s.attempt != nil && s.attempt.Listed() {
		s.route.attempts.Remove(s.attempt)
	}
	s.attempt = nil
}

// connectBatch reports whether more attempts are queued.
func (f *Forwarder) connectBatch(r *route) bool {
	if !f.lockWhenRunning() {
		return false
	}
	var batch []*attempt
	for r.attempts.Len() > 0 && len(batch) < batchConnects {
		batch = append(batch, r.attempts.PopFront())
	}
	f.beginSetupLocked()
	f.endpoint.Unlock()

	for _, a := range batch {
		a.fd, a.err = f.calls.connect(a.backend)
	}

	f.endpoint.Lock()
	defer f.endpoint.Unlock()
	for _, a := range batch {
		a.finishLocked()
	}
	f.endSetupLocked()
	r.connecting = r.attempts.Len() > 0
	return r.connecting
}

func (a *attempt) finishLocked() {
	s, err := a.socket, a.err
	if s.attempt != a {
		if err == nil {
			s.forwarder.poller.discard(a.fd)
		}
		return
	}
	s.attempt = nil
	if err == nil {
		s.fd = a.fd
		err = s.forwarder.poller.add(s.fd, s, wantWrite)
	}
	switch {
	case a.backend.family == unix.AF_UNIX && wouldBlock(err):
		// The backlog is full. Unlike TCP, the kernel does not try again.
		s.retryLater()
	case err != nil:
		s.tryNext(err)
	}
}

// startConnect returns a socket that becomes writable when b has answered.
func startConnect(b backend) (int, error) { return connectAgain(b, connectOnce) }

// connectAgain allows for the kernel, which now and then picks a source port that is in use.
func connectAgain(b backend, connect func(backend) (int, error)) (fd int, err error) {
	for range 3 {
		if fd, err = connect(b); !errors.Is(err, unix.EADDRNOTAVAIL) {
			break
		}
	}
	return fd, err
}

func connectOnce(b backend) (int, error) {
	fd, err := unix.Socket(b.family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return noFD, err
	}
	if b.family != unix.AF_UNIX {
		err = prepareTCP(fd)
	}
	if err == nil {
		err = unix.Connect(fd, b.address)
	}
	if err != nil && !errors.Is(err, unix.EINPROGRESS) && !errors.Is(err, unix.EINTR) {
		_ = unix.Close(fd)
		return noFD, err
	}
	return fd, nil
}
