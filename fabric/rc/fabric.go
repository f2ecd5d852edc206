//go:build rc && cgo && linux

package rc

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
)

// acceptBacklog bounds the links that wait for Accept. Further ones are refused.
const acceptBacklog = 128

// Built reports whether this binary can use RC at all.
func Built() bool { return true }

// Fabric listens and dials on one address of one RDMA device. It is safe for
// concurrent use.
type Fabric struct {
	config     Config
	address    netip.AddrPort
	deviceName string
	port       int
	budget     *budget
	device     *device
	channel    eventChannel
	poller     *poller
	listener   cmID
	// gidChanged says that the port has gained or lost an address.
	gidChanged chan struct{}

	backlog  chan struct{} // holds a token for each link on its way to Accept
	accepted chan *link
	done     chan struct{}
	// users counts whatever needs the event channel: links, watchAddress and the open fabric.
	users sync.WaitGroup

	sent, received                                     atomic.Uint64
	budgetRefusals, rnrErrors, retryExceeded, cqErrors atomic.Uint64

	// mu is also held while an event is fetched, since librdmacm then works on
	// the event's id and queue pair.
	mu       sync.Mutex
	links    map[cmID]*link
	err      error
	setupErr error // of the latest attempt to build a queue pair
}

// Open listens on config.Address. Its error says what this host lacks and how
// to mend it, and it is cheap enough to try again every few seconds.
func Open(config Config) (*Fabric, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	if err := loadLibraries(); err != nil {
		return nil, err
	}
	if countDevices() == 0 {
		return nil, cmp.Or(hiddenDevicesError(os.DirFS("/"), 0), errors.New("no RDMA device: load the NIC's driver and check rdma link show"))
	}
	address, err := parseAddress(config.Address)
	if err != nil {
		return nil, err
	}
	if err := checkRoutable(address.Addr()); err != nil {
		return nil, err
	}
	f := &Fabric{
		config:     config,
		backlog:    make(chan struct{}, acceptBacklog),
		accepted:   make(chan *link),
		done:       make(chan struct{}),
		links:      map[cmID]*link{},
		gidChanged: make(chan struct{}, 1),
	}
	if f.channel, err = newEventChannel(); err != nil {
		return nil, fmt.Errorf("no RDMA connection manager (%w): modprobe rdma_ucm, and allow access to /dev/infiniband", err)
	}
	if f.listener, err = f.channel.newID(); err != nil {
		f.channel.destroy()
		return nil, fmt.Errorf("create an RDMA listener: %w", err)
	}
	netdev, _ := interfaceOf(address.Addr()) // zero if unknown, which is not watched
	f.users.Add(1)
	if err := f.listen(address); err != nil {
		f.poller.close()
		f.listener.destroy()
		f.channel.destroy()
		return nil, err
	}
	f.users.Go(func() { f.watchAddress(netdev) })
	go f.readEvents()
	go f.tearDown()
	return f, nil
}

func (f *Fabric) listen(address netip.AddrPort) error {
	if err := f.listener.setTOS(f.config.TOS); err != nil {
		return err
	}
	err := f.listener.bind(address)
	if err == nil {
		err = f.listener.listen(acceptBacklog)
	}
	switch {
	case onNoDevice(err):
		if hidden := hiddenDevicesError(os.DirFS("/"), countDevices()); hidden != nil {
			return fmt.Errorf("no RDMA device has the address %s: set --rc-address to that of an RDMA interface. If it is right, %w", address.Addr(), hidden)
		}
		return fmt.Errorf("no RDMA device has the address %s: set --rc-address to that of an RDMA interface", address.Addr())
	case err != nil:
		return fmt.Errorf("listen for RC on %s: %w: check --rc-address", address, err)
	}
	f.address, f.port = f.listener.local(), f.listener.port()
	name, allowed, err := f.listener.queryDevice()
	if err != nil {
		return err
	}
	f.deviceName, allowed.memlockBytes = name, pinnableBytes()
	if f.budget, err = newBudget(f.config, allowed); err != nil {
		return err
	}
	if f.poller, err = newPoller(f.channel.fd()); err != nil {
		return err
	}
	f.device, err = attachDevice(f.listener.verbs(), f)
	return err
}

// Address returns the IP:port that peers dial.
func (f *Fabric) Address() string { return f.address.String() }

// Done is closed when the fabric has ended, and all its links with it: by
// Close, because the device or its port went away, or because the address left
// them. Open another to go on.
func (f *Fabric) Done() <-chan struct{} { return f.done }

// Err says why Done is closed, or is nil.
func (f *Fabric) Err() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.err
}

// Refusal says why this end would probably refuse another link now, or is nil.
// The accepting end has no other way to learn it.
func (f *Fabric) Refusal() error {
	if f.budget.taken() == f.budget.maxLinks {
		return f.budget.spentError()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.setupErr
}

// Counters returns the fabric's figures. It works after Close too.
func (f *Fabric) Counters() Counters {
	links := f.budget.taken()
	return Counters{
		Device: f.deviceName, Window: f.budget.shape.receives, Links: links, LinkBytes: f.budget.shape.pinnedBytes(),
		UsedBytes: int64(links) * f.budget.shape.pinnedBytes(), BudgetBytes: f.budget.totalBytes,
		MessagesSent: f.sent.Load(), MessagesReceived: f.received.Load(),
		BudgetRefusals: f.budgetRefusals.Load(), RNRErrors: f.rnrErrors.Load(),
		RetryExceeded: f.retryExceeded.Load(), CQErrors: f.cqErrors.Load(),
	}
}

// Close ends the fabric and its links, and does not wait. Each link still needs
// its own Close and Free; the port and the device are let go after the last.
func (f *Fabric) Close() error {
	f.end(fmt.Errorf("RC on %s: %w", f.address, net.ErrClosed))
	return nil
}

func (f *Fabric) end(cause error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err != nil {
		return
	}
	f.err = cause
	close(f.done)
	for _, l := range f.links {
		l.end(cause)
	}
	f.users.Done()
}

func (f *Fabric) tearDown() {
	f.users.Wait()
	f.poller.close()
	f.device.detach(f, f.listener)
	f.channel.destroy()
}
