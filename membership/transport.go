package membership

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
	"go.uber.org/zap"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/sleep"
)

const (
	// maxPacketBytes is well above the 1400 that memberlist sends. A longer
	// packet is cut, and so fails authentication.
	maxPacketBytes = 9000
	// readErrorPause keeps a failing socket from spinning the reader.
	readErrorPause = 50 * time.Millisecond
)

// transport runs memberlist on sockets that belong to the caller, and lets
// through only what has the shape of this cluster's gossip.
type transport struct {
	running   context.Context
	cluster   string
	label     []byte
	advertise netip.AddrPort
	keys      *keyring
	tuning    tuning
	log       *limitedLog
	// hungUp is told of a member's address at which a probe was turned away.
	hungUp func(netip.AddrPort)

	// Neither channel has a buffer: the queues are the kernel's, and the
	// callers of ServeStream.
	packets chan *memberlist.Packet
	streams chan net.Conn
	inbound streamBudget
	joins   joinTable

	// using is held for reading by whoever uses the socket.
	using  sync.RWMutex
	socket *net.UDPConn
}

var _ memberlist.NodeAwareTransport = (*transport)(nil)

func newTransport(running context.Context, config Config, advertise netip.AddrPort, keys *keyring, tune tuning, log *limitedLog) *transport {
	return &transport{
		running: running, cluster: config.Cluster, label: labelFor(config.Cluster), advertise: advertise,
		keys: keys, tuning: tune, log: log, socket: config.Packets,
		packets: make(chan *memberlist.Packet), streams: make(chan net.Conn),
	}
}

func (t *transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return t.advertise.Addr().AsSlice(), int(t.advertise.Port()), nil
}

func (t *transport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *transport) StreamCh() <-chan net.Conn           { return t.streams }

func (t *transport) WriteToAddress(packet []byte, to memberlist.Address) (time.Time, error) {
	return t.WriteTo(packet, to.Addr)
}

func (t *transport) WriteTo(packet []byte, to string) (time.Time, error) {
	address, err := parseAddress(to)
	if err != nil {
		return time.Time{}, err
	}
	t.using.RLock()
	defer t.using.RUnlock()
	if t.running.Err() != nil {
		return time.Time{}, ErrStopped
	}
	if !t.isCut(address) {
		_, err = t.socket.WriteToUDPAddrPort(packet, address)
	}
	return time.Now(), err
}

func (t *transport) isCut(address netip.AddrPort) bool {
	return t.tuning.cut != nil && t.tuning.cut(address)
}

// startReading must wait for memberlist.Create: a packet that came sooner would
// find memberlist without a record of itself.
func (t *transport) startReading(heard func(from netip.AddrPort, sealed []byte)) {
	_ = t.socket.SetDeadline(time.Time{}) // a closed socket shows in the first read
	t.using.RLock()
	go func() {
		defer t.using.RUnlock()
		buffer := make([]byte, maxPacketBytes)
		for t.running.Err() == nil {
			n, from, err := t.socket.ReadFromUDPAddrPort(buffer)
			if err != nil {
				t.log.write(zap.WarnLevel, "cannot read the gossip socket", zap.Error(err))
				if errors.Is(err, net.ErrClosed) {
					return
				}
				sleep.For(t.running, readErrorPause)
				continue
			}
			from = netip.AddrPortFrom(from.Addr().Unmap(), from.Port())
			sealed, ours := bytes.CutPrefix(buffer[:n], t.label)
			if !ours || !isSealed(sealed) {
				label, _ := readLabel(bytes.NewReader(buffer[:n]))
				t.refuse(from, label, errNotGossip)
				continue
			}
			heard(from, sealed)
			t.deliver(bytes.Clone(buffer[:n]), from)
		}
	}()
}

func (t *transport) deliver(packet []byte, from netip.AddrPort) {
	select {
	case t.packets <- &memberlist.Packet{Buf: packet, From: net.UDPAddrFromAddrPort(from), Timestamp: time.Now()}:
	case <-t.running.Done():
	}
}

// inject hands memberlist a message as if it had arrived.
func (t *transport) inject(message []byte) error {
	sealed, err := t.keys.sealPacket(message)
	if err == nil {
		t.deliver(append(labelFor(t.cluster), sealed...), t.advertise)
	}
	return err
}

// refuse logs what was dropped. Only another cluster is worth a warning.
func (t *transport) refuse(from fmt.Stringer, label string, reason error) {
	if label != t.cluster && ident.CheckName("cluster", label) == nil {
		t.log.write(zap.WarnLevel, "ignoring gossip from another cluster: check --cluster and --join on the sender",
			zap.Stringer("from", from), zap.String("theirs", label), zap.String("ours", t.cluster))
		return
	}
	t.log.write(zap.DebugLevel, "ignoring bytes on the gossip port", zap.Stringer("from", from), zap.Error(reason))
}

// Shutdown gives the socket back. t.running has ended, so whoever the deadline
// wakes does not try again.
func (t *transport) Shutdown() error {
	_ = t.socket.SetDeadline(time.Unix(1, 0)) // a closed socket has woken them already
	t.using.Lock()
	defer t.using.Unlock()
	_ = t.socket.SetDeadline(time.Time{})
	return nil
}
