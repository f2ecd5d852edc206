package gateway

import (
	"fmt"
	"sync"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/fabric/shm"
	"github.com/seamgate/seamgate/fabric/tcp"
	"github.com/seamgate/seamgate/negotiate"
)

// Links that come after the roomy ones get the least that their transport
// allows, and so several times as many fit.
var (
	smallShm = shm.Options{RingBytes: 64 << 10}
	smallTCP = tcp.Options{BufferBytes: tcp.MinBufferBytes}
)

// These divide the links' memory.
const (
	// roomyShare is what the full-sized links of one transport may hold.
	roomyShare = 4
	// reservedShare is kept from clients for peers, and from peers for clients.
	reservedShare = 8
)

// rawLink is a transport's link before the handshake. Whoever holds it ends its lease.
type rawLink struct {
	fabric.Link
	lease *lease
}

func (r rawLink) discard() {
	_ = r.Close() // nothing is left to do about a failure
	r.Free()
	r.lease.end()
}

// linkMemory is the part of --memory that links hold.
type linkMemory struct {
	node       string
	limitBytes int64

	mu                     sync.Mutex
	clientBytes, peerBytes int64
	roomyShmBytes          int64
	roomyTCPBytes          int64
	mappedBytes            int64 // outside Go's heap
	onMapped               func(mappedBytes int64)
}

// lease is one link's claim on linkMemory. Its size is settled when the link is
// made, so that links made at once do not all take the full one. It is charged
// only at admit, so a connection that has proved nothing keeps nobody out.
type lease struct {
	memory      *linkMemory
	bufferBytes int64
	mapped      bool
	// roomyIn and chargedTo are the counts that include this lease, or nil.
	roomyIn, chargedTo *int64
}

func (m *linkMemory) leaseShm() (shm.Options, *lease) {
	l := &lease{memory: m, mapped: true}
	return fit(l, &m.roomyShmBytes, shm.MemoryBytes, shm.Wide(), smallShm), l
}

func (m *linkMemory) leaseTCP() (tcp.Options, *lease) {
	l := &lease{memory: m}
	return fit(l, &m.roomyTCPBytes, tcp.MemoryBytes, tcp.Wide(), smallTCP), l
}

// fit sizes a lease, and returns its transport's options: wide ones while half
// of the roomy share is free, then the transport's defaults, and then small ones.
func fit[O shm.Options | tcp.Options](l *lease, roomyBytes *int64, memoryBytes func(O) int, wide, small O) O {
	var plain O
	shareBytes := l.memory.limitBytes / roomyShare
	if l.bufferBytes = int64(memoryBytes(wide)); l.beRoomy(roomyBytes, shareBytes/2) {
		return wide
	}
	if l.bufferBytes = int64(memoryBytes(plain)); l.beRoomy(roomyBytes, shareBytes) {
		return plain
	}
	l.bufferBytes = int64(memoryBytes(small))
	return small
}

func (m *linkMemory) leaseRC(bufferBytes int64) *lease {
	return &lease{memory: m, bufferBytes: bufferBytes, mapped: true}
}

func (m *linkMemory) watchMapped(onMapped func(mappedBytes int64)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.onMapped = onMapped
	onMapped(m.mappedBytes)
}

func (l *lease) costBytes() int64 { return l.bufferBytes + queueFloorBytes }

func (l *lease) beRoomy(roomyBytes *int64, limitBytes int64) bool {
	m := l.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	if *roomyBytes+l.costBytes() > limitBytes || m.clientBytes+m.peerBytes+l.costBytes() > m.limitBytes-m.limitBytes/roomyShare {
		return false
	}
	l.roomyIn = roomyBytes
	*roomyBytes += l.costBytes()
	return true
}

// admit charges the lease, unless it is charged already, or refuses its link.
func (l *lease) admit(role negotiate.Role) error {
	m := l.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	if l.chargedTo != nil {
		return nil
	}
	count, reservedBytes := &m.peerBytes, m.limitBytes/reservedShare
	if role == negotiate.RoleClient {
		// Room for a link and its replacement, however small --memory is.
		count, reservedBytes = &m.clientBytes, max(reservedBytes, 2*int64(tcp.MemoryBytes(smallTCP)+queueFloorBytes))
	}
	if *count+l.costBytes() > m.limitBytes-reservedBytes || m.clientBytes+m.peerBytes+l.costBytes() > m.limitBytes {
		return &negotiate.Refusal{Cause: negotiate.CauseLimit, Text: fmt.Sprintf(
			"node %s is at its limit of links: of the %d bytes set aside for them, clients hold %d and peers %d: detach some clients, or raise its --memory",
			m.node, m.limitBytes, m.clientBytes, m.peerBytes)}
	}
	l.chargedTo = count
	l.charge(1)
	return nil
}

// end gives the lease back. It may be repeated, and a nil one is ignored.
func (l *lease) end() {
	if l == nil {
		return
	}
	l.memory.mu.Lock()
	defer l.memory.mu.Unlock()
	if l.roomyIn != nil {
		*l.roomyIn -= l.costBytes()
	}
	if l.chargedTo != nil {
		l.charge(-1)
	}
	l.roomyIn, l.chargedTo = nil, nil
}

func (l *lease) charge(sign int64) {
	*l.chargedTo += sign * l.costBytes()
	if m := l.memory; l.mapped {
		m.mappedBytes += sign * l.bufferBytes
		if m.onMapped != nil {
			m.onMapped(m.mappedBytes)
		}
	}
}

func (m *linkMemory) usedBytes() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.clientBytes + m.peerBytes
}
