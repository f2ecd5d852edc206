package shm

// drainEvery is how many sleeps may leave their ring unread. Go's poller is
// edge-triggered, so each new byte wakes us regardless, and reading costs a
// system call here and a needless wake-up of the peer's poller.
const drainEvery = 16

// sleeper is the state of Recv's sleep. Its callback is bound once, so that a
// sleep allocates nothing.
type sleeper struct {
	step      func(fd uintptr) bool
	asleep    bool
	undrained int
}

// awaitData returns when there may be a message, or the link has ended.
func (l *link) awaitData() {
	due := func() bool { return l.in.ready() || l.hasEnded() }
	if l.dataSpin.spin(due) {
		return
	}
	l.sleeper.asleep = false
	if err := l.dataBell.raw.Read(l.sleeper.step); err != nil {
		l.end(err)
	}
	if l.in.readerAsleep.Load() != 0 {
		l.in.readerAsleep.Store(0)
	}
}

// sleepStep runs before the sleep and after each wake-up, and returns false to
// sleep. The flag is raised in here, after the poller has forgotten old edges
// and before the last look at the ring, so that no ring of the bell is missed.
func (l *link) sleepStep(fd uintptr) bool {
	s := &l.sleeper
	if s.asleep && l.in.ready() {
		return true
	}
	if s.asleep || s.undrained >= drainEvery {
		s.undrained = 0
		if _, err := l.dataBell.drain(fd); err != nil {
			l.end(err)
			return true
		}
	}
	s.asleep = true
	s.undrained++
	l.in.readerAsleep.Store(1)
	return l.in.ready() || l.hasEnded()
}

func (l *link) WaitWritable() error {
	fullAt := l.fullAt.Load()
	due := func() bool { return l.out.head.Load()+1 != fullAt || l.hasEnded() }
	switch {
	case fullAt == 0 || due():
	case !l.roomSpin.spin(due):
		for l.out.writerAsleep.Store(1); !due(); l.out.writerAsleep.Store(1) {
			select {
			case <-l.room:
			case <-l.ended:
			}
		}
		l.out.writerAsleep.Store(0)
	}
	return l.err()
}

// watch passes on rings for room until the link ends, and then closes both
// sockets, which wakes Recv. Having it here spares every sleep of Recv a
// system call to ask whether the peer still lives.
func (l *link) watch() {
	err := l.control.raw.Read(func(fd uintptr) bool {
		for !l.hasEnded() {
			rung, err := l.control.drain(fd)
			if err != nil {
				l.end(err)
				break
			}
			if !rung {
				return false
			}
			select {
			case l.room <- struct{}{}:
			default:
			}
		}
		return true
	})
	if err != nil {
		l.end(err)
	}
	_ = l.dataBell.socket.Close()
	_ = l.control.socket.Close()
}
