package catalogue

import (
	"context"
	"sync"
	"time"

	"github.com/seamgate/seamgate/gateway/internal/catalogue/table"
)

const (
	// exchangeBytes is the catalogue's share of a full exchange. The members take the
	// rest of a stream's 2 MiB.
	exchangeBytes = 256 << 10
	// snapshotBytes bounds what a successor inherits. It asks the members for the rest.
	snapshotBytes = 16 << 20
	// maxStreams bounds the streams that are being sent.
	maxStreams = 8
)

// Gossip carries the catalogue's messages, and may lose any. See membership.Cluster.
type Gossip interface {
	Joined() <-chan struct{}
	Broadcast(subject string, message []byte)
	SendPacket(address string, message []byte)
	SendStream(ctx context.Context, address string, message []byte)
}

// Receive implements membership.Passenger.
func (c *Catalogue) Receive(message []byte) { c.take(message, c.table.Receive) }

// Merge implements membership.Passenger.
func (c *Catalogue) Merge(state []byte) {
	c.take(state, func(now time.Duration, m *table.Message) { c.table.Merge(now, m.Updates) })
}

func (c *Catalogue) take(list []byte, into func(time.Duration, *table.Message)) {
	m, err := table.Parse(list)
	if err != nil {
		c.warner.Warn("ignoring malformed news of services", "", err.Error())
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.began.IsZero() {
		into(time.Since(c.began), &m)
		c.rouse()
	}
}

// State implements membership.Passenger.
func (c *Catalogue) State() []byte {
	var updates []table.Update
	c.mu.Lock()
	if !c.began.IsZero() {
		updates = c.table.Exchange()
	}
	c.mu.Unlock()
	return table.EncodeWithin(updates, exchangeBytes)
}

// Snapshot returns the catalogue for a gateway that takes this one over.
func (c *Catalogue) Snapshot() []byte {
	c.mu.Lock()
	updates := c.table.Snapshot(time.Since(c.began))
	c.mu.Unlock()
	return table.EncodeWithin(updates, snapshotBytes)
}

// Inherit takes the predecessor's Snapshot, which is empty if it kept no catalogue,
// and returns the services that it offered.
func (c *Catalogue) Inherit(snapshot []byte) []table.Service {
	m, err := table.Parse(snapshot)
	if err != nil {
		c.warner.Warn("ignoring the catalogue of the last gateway", "", err.Error())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inherited = len(m.Updates) > 0
	return c.table.Restore(0, m.Updates)
}

// sender passes the table's messages to gossip. One that needs a stream waits its
// turn, and a later one for the same address replaces it.
type sender struct {
	life    context.Context
	gossip  Gossip
	slots   chan struct{}
	workers sync.WaitGroup

	mu sync.Mutex
	// waiting has an entry for each address that has a goroutine. It is nil once
	// that has taken the message.
	waiting map[string]*table.Message
}

func newSender(life context.Context, gossip Gossip) *sender {
	return &sender{life: life, gossip: gossip, slots: make(chan struct{}, maxStreams), waiting: make(map[string]*table.Message)}
}

func (s *sender) send(out table.Output) {
	for i := range out.Sends {
		address, m := out.Sends[i].Address, &out.Sends[i].Message
		if packet := m.Packet(); packet != nil {
			s.gossip.SendPacket(address, packet)
		} else if s.enqueue(address, m) {
			s.workers.Go(func() { s.stream(address) })
		}
	}
	for _, b := range out.Broadcasts {
		s.gossip.Broadcast(b.Node, b.Message)
	}
}

// enqueue reports whether the address needs a goroutine.
func (s *sender) enqueue(address string, m *table.Message) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, served := s.waiting[address]
	s.waiting[address] = m
	return !served
}

func (s *sender) stream(address string) {
	for more := true; more; {
		s.slots <- struct{}{}
		m := s.next(address)
		if more = m != nil && s.life.Err() == nil; more {
			s.gossip.SendStream(s.life, address, m.Encode())
		}
		<-s.slots
	}
}

func (s *sender) next(address string) *table.Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.waiting[address]
	if s.waiting[address] = nil; m == nil {
		delete(s.waiting, address)
	}
	return m
}

func (s *sender) wait() { s.workers.Wait() }
