//go:build rc && cgo && linux

package rc

import (
	"fmt"
	"sync"
	"time"
)

// sender numbers a link's messages. A slot is in use from its Reserve until its
// send has completed, and the send queue and its completion queue have an
// entry for every slot.
type sender struct {
	writable func(uintptr) bool // pollWritable, bound once

	// sendMu guards these and the send half, since Recv, WaitWritable and the
	// teardown also collect completions.
	sendMu            sync.Mutex
	committed, posted uint64
}

func (l *link) Reserve(sizeBytes int) []byte {
	if l.over.Load() || sizeBytes > l.info.MaxMessageBytes {
		return nil
	}
	l.sendMu.Lock()
	defer l.sendMu.Unlock()
	if !l.hasRoom() {
		l.pollSends(false)
		if !l.hasRoom() {
			return nil
		}
	}
	return l.queue.send.slot(l.committed, sizeBytes)
}

func (l *link) Commit(sizeBytes int) {
	if sizeBytes == 0 {
		return
	}
	l.sendMu.Lock()
	defer l.sendMu.Unlock()
	*l.queue.send.length(l.committed) = uint32(sizeBytes)
	l.committed++
}

func (l *link) Flush() bool {
	l.sendMu.Lock()
	defer l.sendMu.Unlock()
	count := l.committed - l.posted
	if count == 0 {
		return true
	}
	if l.over.Load() {
		return false
	}
	l.queue.postSends(l.posted, int(count))
	l.posted = l.committed
	l.fabric.sent.Add(count)
	return l.checkSends()
}

func (l *link) WaitWritable() error {
	if err := l.queue.send.poller.wait(l.writable); err != nil {
		l.end(err)
	}
	return l.failure()
}

func (l *link) pollWritable(uintptr) bool {
	l.sendMu.Lock()
	defer l.sendMu.Unlock()
	if !l.hasRoom() {
		l.pollSends(true)
	}
	return l.hasRoom() || l.over.Load()
}

func (l *link) hasRoom() bool {
	return l.committed-l.queue.send.done() < uint64(len(l.queue.send.lengths))
}

func (l *link) pollSends(arm bool) {
	l.queue.send.poll(arm)
	l.checkSends()
}

// checkSends ends the link if a send has failed.
func (l *link) checkSends() bool {
	err := l.queue.send.err()
	if err != nil {
		l.end(fmt.Errorf("RC send to %s: %w", l.info.Remote, err))
	}
	return err == nil
}

// collectSends reports whether any send is still under way.
func (l *link) collectSends() bool {
	l.sendMu.Lock()
	defer l.sendMu.Unlock()
	if l.queue.send.done() == l.posted {
		return false
	}
	l.pollSends(false)
	return l.queue.send.done() != l.posted && l.queue.send.err() == nil
}

// linger puts off the disconnect, which would discard sends that are under way.
func (l *link) linger() {
	deadline := time.Now().Add(l.lingerTimeout)
	for pause := 100 * time.Microsecond; l.collectSends() && time.Now().Before(deadline); pause *= 2 {
		time.Sleep(min(pause, time.Until(deadline)))
	}
}
