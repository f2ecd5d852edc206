//go:build rc && cgo && linux

package rc

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// device reads the asynchronous events of one verbs context. librdmacm shares
// a context across the process, so its fabrics share the device.
type device struct {
	verbs   verbsContext
	poller  *poller
	removed atomic.Bool
	fabrics map[*Fabric]struct{} // guarded by devices
}

var devices = struct {
	sync.Mutex
	byContext map[verbsContext]*device
}{byContext: map[verbsContext]*device{}}

func portDownError(name string, port int) error {
	return fmt.Errorf("port %d of RDMA device %s is down: check the cable and rdma link show", port, name)
}

func attachDevice(verbs verbsContext, f *Fabric) (*device, error) {
	devices.Lock()
	defer devices.Unlock()
	d := devices.byContext[verbs]
	if d == nil {
		p, err := newPoller(verbs.asyncFD())
		if err != nil {
			return nil, err
		}
		// The context outlives its fabrics, and may hold news of an outage that
		// is over.
		for err == nil {
			_, err = verbs.nextEvent()
		}
		d = &device{verbs: verbs, poller: p, fabrics: map[*Fabric]struct{}{}}
		devices.byContext[verbs] = d
		go d.readEvents()
	}
	d.fabrics[f] = struct{}{}
	return d, nil
}

// detach takes the fabric's last id with it, since librdmacm may free the
// context once no id uses it.
func (d *device) detach(f *Fabric, last cmID) {
	devices.Lock()
	delete(d.fabrics, f)
	unused := len(d.fabrics) == 0
	if unused {
		delete(devices.byContext, d.verbs)
	}
	devices.Unlock()
	if unused {
		d.poller.close()
		if d.removed.Load() {
			d.letGo()
		}
	}
	last.destroy()
}

// letGo drops the kernel's side of the context. A driver that cannot revoke
// contexts, such as rdma_rxe, holds up its device's removal until then, and
// librdmacm closes a context only when it next finds another device. The
// descriptors stay valid for that close.
func (d *device) letGo() {
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	// On failure the removal waits for this process to end, as it would anyway.
	_ = unix.Dup3(null, d.verbs.asyncFD(), unix.O_CLOEXEC)
	_ = unix.Dup3(null, d.verbs.commandFD(), unix.O_CLOEXEC)
	_ = unix.Close(null)
}

func (d *device) readEvents() {
	// The wait ends when the poller is closed, which needs no report.
	_ = d.poller.wait(func(uintptr) bool {
		for {
			event, err := d.verbs.nextEvent()
			if errors.Is(err, unix.EAGAIN) {
				return false
			}
			if err != nil {
				event = asyncEvent{kind: asyncDeviceFatal}
			}
			devices.Lock()
			for f := range d.fabrics {
				f.onAsyncEvent(event)
			}
			devices.Unlock()
			if err != nil {
				return true
			}
		}
	})
}
