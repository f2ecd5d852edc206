//go:build rc && cgo && linux

package rc

import (
	"errors"
	"fmt"
	"io"

	"golang.org/x/sys/unix"
)

func (f *Fabric) readEvents() {
	var failure error
	err := f.poller.wait(func(uintptr) bool {
		for failure == nil {
			failure = f.nextEvent()
		}
		if errors.Is(failure, unix.EAGAIN) {
			failure = nil
		}
		return failure != nil
	})
	f.end(fmt.Errorf("read RDMA connection events: %w", errors.Join(failure, err)))
}

func (f *Fabric) nextEvent() error {
	f.mu.Lock()
	event, err := f.channel.nextEvent()
	l := f.links[event.id]
	f.mu.Unlock()

	switch {
	case err != nil:
		return err
	case event.kind == cmConnectRequest:
		f.onConnectRequest(event)
	case event.kind == cmDeviceRemoval:
		f.device.removed.Store(true)
		f.end(fmt.Errorf("RDMA device %s was removed", f.deviceName))
	case event.kind == cmAddressChange:
		f.end(f.movedError())
	case l == nil, event.kind == cmTimewaitExit:
	case event.kind == cmDisconnected:
		l.end(io.EOF)
	case event.kind == cmAddressResolved, event.kind == cmRouteResolved, event.kind == cmEstablished:
		select {
		case l.steps <- event:
		default:
		}
	default:
		l.end(setupError(event))
	}
	return nil
}

// Reasons for a reject, from the InfiniBand connection manager.
const (
	rejectNoListener = 8
	rejectStale      = 10
	rejectByPeer     = 28
)

var errStale = errors.New("the peer still holds a connection to an earlier queue pair of this number")

func setupError(event cmEvent) error {
	if event.kind == cmRejected {
		switch event.status {
		case rejectNoListener, -int(unix.ECONNREFUSED):
			if _, err := parsePrivate(event.data); err != nil && !errors.Is(err, errStranger) {
				return err // iWARP has one status for both kinds of refusal
			}
			return fmt.Errorf("%w: nothing listens for RC there", unix.ECONNREFUSED)
		case rejectStale:
			return errStale
		case rejectByPeer:
			if _, err := parsePrivate(event.data); err != nil {
				return err
			}
		}
	}
	if event.status < 0 {
		return fmt.Errorf("%v: %w: check that the RDMA network joins the two hosts", event.kind, unix.Errno(-event.status))
	}
	return fmt.Errorf("%v, status %d", event.kind, event.status)
}

func (f *Fabric) onAsyncEvent(event asyncEvent) {
	switch {
	case event.kind == asyncDeviceFatal:
		f.end(fmt.Errorf("RDMA device %s failed or was removed: see the kernel log", f.deviceName))
	case event.kind == asyncPortDown && event.port == f.port:
		f.end(portDownError(f.deviceName, f.port))
	case event.kind == asyncGIDChange && event.port == f.port:
		select {
		case f.gidChanged <- struct{}{}:
		default:
		}
	case event.link != 0:
		f.mu.Lock()
		defer f.mu.Unlock()
		for _, l := range f.links {
			if l.serial != event.link {
				continue
			}
			if event.kind == asyncCQError {
				f.cqErrors.Add(1)
			}
			l.end(fmt.Errorf("RDMA device %s reports: %v", f.deviceName, event.kind))
		}
	}
}
