package memory

import (
	"fmt"
	"sync"

	"github.com/seamgate/seamgate/fabric/shm"
	"github.com/seamgate/seamgate/fabric/tcp"
	"github.com/seamgate/seamgate/gateway/internal/descriptors"
	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/negotiate"
)

// These are the least that each transport allows, so that many links fit. A TCP link
// starts so, and an shm link gets it once the share for large rings is used up.
var (
	smallShm = shm.Options{RingBytes: 64 << 10}
	smallTCP = tcp.Options{BufferBytes: tcp.MinBufferBytes}
)

// These divide the links' memory.
const (
	// largeShare is what the links of one transport may hold beyond small buffers.
	largeShare = 4
	// reservedShare is kept from clients for peers, and from peers for clients.
	reservedShare = 8
)

// These are the descriptors of one link. An RC link has those of its two channels.
const shmDescriptors, tcpDescriptors, rcDescriptors = 2, 1, 2

// Links is the part of --memory that links hold, and their descriptors.
type Links struct {
	// Descriptors is shared with the forwarder.
	Descriptors descriptors.Account

	pool pool

	node       string
	limitBytes int64

	mu                     sync.Mutex
	clientBytes, peerBytes int64
	largeShmBytes          int64
	mappedBytes            int64 // outside Go's heap
	journalBytes           int64 // the forwarder's part of mappedBytes
	onMapped               func(mappedBytes int64)
}

// NewLinks returns the account of a node whose links may hold limitBytes.
func NewLinks(node string, limitBytes int64) *Links {
	m := &Links{node: node, limitBytes: limitBytes}
	m.sizePoolLocked()
	return m
}

// sizePoolLocked leaves half of what links have not taken to those that come next.
func (m *Links) sizePoolLocked() {
	m.pool.limitBytes.Store(min(m.limitBytes/largeShare, (m.limitBytes-m.clientBytes-m.peerBytes)/2))
}

// Lease is one link's claim on Links. The size of its rings is settled when the link is
// made, so that links made at once do not all take the full one. It is charged
// only at Admit, so a connection that has proved nothing keeps nobody out.
type Lease struct {
	memory      *Links
	bufferBytes int64
	mapped      bool
	descriptors int
	party       descriptors.Party
	// largeIn and chargedTo are the counts that include this lease, or nil.
	largeIn, chargedTo *int64
}

// LeaseShm returns the size of the next shm link, and its lease: wide rings while half of
// the share for large ones is free, then the default, and then small ones.
func (m *Links) LeaseShm() (shm.Options, *Lease) {
	l := &Lease{memory: m, mapped: true, descriptors: shmDescriptors}
	shareBytes := m.limitBytes / largeShare
	if l.bufferBytes = int64(shm.MemoryBytes(shm.Wide())); l.reserveLarge(&m.largeShmBytes, shareBytes/2) {
		return shm.Wide(), l
	}
	if l.bufferBytes = int64(shm.MemoryBytes(shm.Options{})); l.reserveLarge(&m.largeShmBytes, shareBytes) {
		return shm.Options{}, l
	}
	l.bufferBytes = int64(shm.MemoryBytes(smallShm))
	return smallShm, l
}

// LeaseTCP returns the options of a TCP link, and its lease. All are alike, since each
// borrows what its traffic needs.
func (m *Links) LeaseTCP() (tcp.Options, *Lease) {
	options := smallTCP
	options.Pool = &m.pool
	return options, &Lease{memory: m, bufferBytes: int64(tcp.MemoryBytes(options)), descriptors: tcpDescriptors}
}

// LeaseRC returns the lease of an RC link, whose fabric has chosen its size.
func (m *Links) LeaseRC(bufferBytes int64) *Lease {
	return &Lease{memory: m, bufferBytes: bufferBytes, mapped: true, descriptors: rcDescriptors}
}

// Expect keeps descriptors for the links that a predecessor had.
func (m *Links) Expect(clients int, peers []handover.Member) {
	count := 0
	for _, peer := range peers {
		if peer.Linked {
			count += shmDescriptors // at most
		}
	}
	m.Descriptors.Expect(descriptors.Peers, count)
	m.Descriptors.Expect(descriptors.Clients, clients*shmDescriptors)
}

// WatchMapped calls onMapped, now and at each change, with the bytes that links
// hold outside Go's heap.
func (m *Links) WatchMapped(onMapped func(mappedBytes int64)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.onMapped = onMapped
	onMapped(m.mappedBytes)
}

// SetJournalBytes has WatchMapped count the forwarder's journal as well.
func (m *Links) SetJournalBytes(residentBytes int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.mappedBytes += int64(residentBytes) - m.journalBytes
	if m.journalBytes = int64(residentBytes); m.onMapped != nil {
		m.onMapped(m.mappedBytes)
	}
}

func (l *Lease) costBytes() int64 { return l.bufferBytes + QueueFloorBytes }

func (l *Lease) reserveLarge(largeBytes *int64, limitBytes int64) bool {
	m := l.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	if *largeBytes+l.costBytes() > limitBytes || m.clientBytes+m.peerBytes+l.costBytes() > m.limitBytes-m.limitBytes/largeShare {
		return false
	}
	l.largeIn = largeBytes
	*largeBytes += l.costBytes()
	return true
}

// Admit charges the lease, unless it is charged already, or refuses its link.
func (l *Lease) Admit(role negotiate.Role) error {
	m := l.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	if l.chargedTo != nil {
		return nil
	}
	count, reservedBytes := &m.peerBytes, m.limitBytes/reservedShare
	l.party = descriptors.Peers
	if role == negotiate.RoleClient {
		l.party = descriptors.Clients
		// Room for a link and its replacement, however small --memory is.
		count, reservedBytes = &m.clientBytes, max(reservedBytes, 2*int64(tcp.MemoryBytes(smallTCP)+QueueFloorBytes))
	}
	if *count+l.costBytes() > m.limitBytes-reservedBytes || m.usedBytesLocked()+l.costBytes() > m.limitBytes {
		return &negotiate.Refusal{Cause: negotiate.CauseLimit, Text: fmt.Sprintf(
			"node %s is at its limit of links: of the %d bytes set aside for them, clients hold %d and peers %d: detach some clients, or raise its --memory",
			m.node, m.limitBytes, m.clientBytes, m.peerBytes)}
	}
	if d := &m.Descriptors; d.Room(l.party) < l.descriptors {
		return &negotiate.Refusal{Cause: negotiate.CauseLimit, Text: fmt.Sprintf(
			"node %s has no descriptor to spare for a link: of its limit of %d, clients hold %d, peers %d and forwarded sockets %d: %s",
			m.node, d.Limit(), d.Held(descriptors.Clients), d.Held(descriptors.Peers), d.Held(descriptors.Sockets), descriptors.Remedy)}
	}
	l.chargedTo = count
	l.charge(1)
	return nil
}

// End gives the lease back. It may be repeated, and a nil one is ignored.
func (l *Lease) End() {
	if l == nil {
		return
	}
	l.memory.mu.Lock()
	defer l.memory.mu.Unlock()
	if l.largeIn != nil {
		*l.largeIn -= l.costBytes()
	}
	if l.chargedTo != nil {
		l.charge(-1)
	}
	l.largeIn, l.chargedTo = nil, nil
}

func (l *Lease) charge(sign int64) {
	*l.chargedTo += sign * l.costBytes()
	l.memory.sizePoolLocked()
	l.memory.Descriptors.Add(l.party, int(sign)*l.descriptors)
	if m := l.memory; l.mapped {
		m.mappedBytes += sign * l.bufferBytes
		if m.onMapped != nil {
			m.onMapped(m.mappedBytes)
		}
	}
}

// UsedBytes returns what admitted links hold.
func (m *Links) UsedBytes() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.usedBytesLocked()
}

func (m *Links) usedBytesLocked() int64 { return m.clientBytes + m.peerBytes + m.pool.lentBytes.Load() }
