//go:build rc && cgo && linux

package rc

// #cgo LDFLAGS: -ldl
// #include "shim.h"
import "C"

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"
	"unsafe"
)

// cmKind is the kind of a connection manager event.
type cmKind int

const (
	cmAddressResolved cmKind = C.RDMA_CM_EVENT_ADDR_RESOLVED
	cmRouteResolved   cmKind = C.RDMA_CM_EVENT_ROUTE_RESOLVED
	cmConnectRequest  cmKind = C.RDMA_CM_EVENT_CONNECT_REQUEST
	cmEstablished     cmKind = C.RDMA_CM_EVENT_ESTABLISHED
	cmRejected        cmKind = C.RDMA_CM_EVENT_REJECTED
	cmDisconnected    cmKind = C.RDMA_CM_EVENT_DISCONNECTED
	cmDeviceRemoval   cmKind = C.RDMA_CM_EVENT_DEVICE_REMOVAL
	cmAddressChange   cmKind = C.RDMA_CM_EVENT_ADDR_CHANGE
	cmTimewaitExit    cmKind = C.RDMA_CM_EVENT_TIMEWAIT_EXIT
)

func (k cmKind) String() string { return C.GoString(C.sg_cm_event_name(C.int(k))) }

// asyncKind is the kind of a device's asynchronous event.
type asyncKind int

const (
	asyncCQError     asyncKind = C.IBV_EVENT_CQ_ERR
	asyncPortDown    asyncKind = C.IBV_EVENT_PORT_ERR
	asyncGIDChange   asyncKind = C.IBV_EVENT_GID_CHANGE
	asyncDeviceFatal asyncKind = C.IBV_EVENT_DEVICE_FATAL
)

func (k asyncKind) String() string { return C.GoString(C.sg_async_event_name(C.int(k))) }

type (
	eventChannel struct{ c *C.struct_rdma_event_channel }
	cmID         struct{ c *C.struct_rdma_cm_id }
	verbsContext struct{ c *C.struct_ibv_context }
)

type cmEvent struct {
	id     cmID
	kind   cmKind
	status int
	data   []byte
}

type asyncEvent struct {
	kind asyncKind
	port int
	// link is the serial number of the link that the event breaks, or 0.
	link uintptr
}

func errno(code C.int) error {
	if code == 0 {
		return nil
	}
	return syscall.Errno(code)
}

func cBool(b bool) C.int {
	if b {
		return 1
	}
	return 0
}

var libraries struct {
	sync.Mutex
	loaded bool
}

// loadLibraries tries afresh after a failure: they may have been installed.
func loadLibraries() error {
	libraries.Lock()
	defer libraries.Unlock()
	if libraries.loaded {
		return nil
	}
	// Without this, libibverbs keeps the memory and descriptors of whatever is
	// destroyed after its device was unplugged.
	if err := os.Setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "1"); err != nil {
		return err
	}
	var why [256]C.char
	if C.sg_load(&why[0], C.size_t(len(why))) != 0 {
		return fmt.Errorf("no RDMA libraries (%s): install libibverbs1, librdmacm1 and ibverbs-providers", C.GoString(&why[0]))
	}
	libraries.loaded = true
	return nil
}

func countDevices() int { return int(C.sg_count_devices()) }

func (v verbsContext) asyncFD() int   { return int(v.c.async_fd) }
func (v verbsContext) commandFD() int { return int(v.c.cmd_fd) }

func (v verbsContext) nextEvent() (asyncEvent, error) {
	var e C.struct_sg_async_event
	err := errno(C.sg_next_async_event(v.c, &e))
	return asyncEvent{kind: asyncKind(e.kind), port: int(e.port), link: uintptr(e.link)}, err
}

func newEventChannel() (eventChannel, error) {
	var c *C.struct_rdma_event_channel
	err := errno(C.sg_create_channel(&c))
	return eventChannel{c}, err
}

func (ch eventChannel) fd() int  { return int(ch.c.fd) }
func (ch eventChannel) destroy() { C.sg_destroy_channel(ch.c) }

func (ch eventChannel) nextEvent() (cmEvent, error) {
	var e C.struct_sg_cm_event
	if err := errno(C.sg_next_cm_event(ch.c, &e)); err != nil {
		return cmEvent{}, err
	}
	return cmEvent{id: cmID{e.id}, kind: cmKind(e.kind), status: int(e.status), data: C.GoBytes(unsafe.Pointer(&e.data[0]), e.data_bytes)}, nil
}

func (ch eventChannel) newID() (cmID, error) {
	var c *C.struct_rdma_cm_id
	err := errno(C.sg_create_id(ch.c, &c))
	return cmID{c}, err
}

func toC(address netip.AddrPort) C.struct_sg_address {
	ip := address.Addr().AsSlice()
	out := C.struct_sg_address{ip_bytes: C.uint8_t(len(ip)), port: C.uint16_t(address.Port())}
	for i, b := range ip {
		out.ip[i] = C.uint8_t(b)
	}
	return out
}

func fromC(address C.struct_sg_address) netip.AddrPort {
	ip, _ := netip.AddrFromSlice(C.GoBytes(unsafe.Pointer(&address.ip[0]), C.int(address.ip_bytes)))
	return netip.AddrPortFrom(ip, uint16(address.port))
}

func (id cmID) destroy()               { C.sg_destroy_id(id.c) }
func (id cmID) disconnect()            { C.sg_disconnect(id.c) }
func (id cmID) verbs() verbsContext    { return verbsContext{id.c.verbs} }
func (id cmID) port() int              { return int(id.c.port_num) }
func (id cmID) local() netip.AddrPort  { return fromC(C.sg_address_of(id.c, 0)) }
func (id cmID) remote() netip.AddrPort { return fromC(C.sg_address_of(id.c, 1)) }

// forgetQueuePair keeps nextEvent from touching the queue pair again.
func (id cmID) forgetQueuePair() { id.c.qp = nil }

func (id cmID) bind(at netip.AddrPort) error { return errno(C.sg_bind(id.c, toC(at))) }
func (id cmID) listen(backlog int) error     { return errno(C.sg_listen(id.c, C.int(backlog))) }

// setTOS must come before the id listens or resolves its route. Zero keeps the
// host's default, which need not be class 0.
func (id cmID) setTOS(tos int) error {
	if tos == 0 {
		return nil
	}
	if err := errno(C.sg_set_tos(id.c, C.uint8_t(tos))); err != nil {
		return fmt.Errorf("set the traffic class: %w", err)
	}
	return nil
}

func (id cmID) queryDevice() (name string, allowed limits, err error) {
	var d C.struct_sg_device
	if err := errno(C.sg_query_device(id.c, &d)); err != nil {
		return "", limits{}, fmt.Errorf("query the RDMA device: %w", err)
	}
	name = C.GoString(&d.name[0])
	if d.port_active == 0 {
		return "", limits{}, portDownError(name, id.port())
	}
	return name, limits{queuePairs: int(d.max_qp), workRequests: int(d.max_qp_wr), completionEntries: int(d.max_cqe)}, nil
}

func (id cmID) resolveAddress(from netip.Addr, to netip.AddrPort, timeout time.Duration) error {
	return errno(C.sg_resolve_address(id.c, toC(netip.AddrPortFrom(from, 0)), toC(to), C.int(timeout.Milliseconds())))
}

func (id cmID) resolveRoute(timeout time.Duration) error {
	return errno(C.sg_resolve_route(id.c, C.int(timeout.Milliseconds())))
}

// join connects, or accepts. events is the lock under which the id's events are fetched.
func (id cmID) join(accept bool, config Config, data []byte, events sync.Locker) error {
	if config.AckTimeout != 0 {
		err := errno(C.sg_set_ack_timeout(id.c, C.uint8_t(config.AckTimeout)))
		// Kernels before 5.1 lack the option, and keep the route's timeout.
		if err != nil && !errors.Is(err, syscall.ENOSYS) {
			return fmt.Errorf("set the ACK timeout: %w", err)
		}
	}
	qp := id.c.qp
	// On RoCE, librdmacm gives an accepting queue pair the dialling end's class. To
	// send in another, this end sets the queue pair up, and accepts without it.
	if accept && config.TOS != 0 && id.requestsOtherTOS(config.TOS) {
		if err := errno(C.sg_ready_qp(id.c, qp, C.uint8_t(config.TOS))); err != nil {
			return fmt.Errorf("set the traffic class: %w", err)
		}
		setQueuePair := func(to *C.struct_ibv_qp) {
			events.Lock()
			defer events.Unlock()
			id.c.qp = to
		}
		setQueuePair(nil)
		defer setQueuePair(qp)
	}
	return errno(C.sg_join(id.c, cBool(accept), qp.qp_num, C.uint8_t(config.RetryCount), C.uint8_t(config.RNRRetries), unsafe.Pointer(&data[0]), C.uint8_t(len(data))))
}

func (id cmID) requestsOtherTOS(tos int) bool {
	requested := int(C.sg_requested_tos(id.c))
	return requested >= 0 && requested != tos
}

func (id cmID) reject(data []byte) {
	C.sg_reject(id.c, unsafe.Pointer(&data[0]), C.uint8_t(len(data)))
}
