package mesh

import (
	"context"
	"errors"
	"net"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/gateway/internal/peers"
	"github.com/seamgate/seamgate/internal/keyring"
	"github.com/seamgate/seamgate/membership"
	"github.com/seamgate/seamgate/negotiate"
)

// Join starts gossip on packets. The caller ends it with the result's Leave or Stop.
func (m *Mesh) Join(seeds []string, packets *net.UDPConn) (*membership.Cluster, error) {
	defer close(m.joined)
	self := m.Self()
	var err error
	m.cluster, err = membership.Start(membership.Config{
		Self: self.Member, Cluster: self.Cluster, Seeds: seeds, Packets: packets, Keys: m.cfg.Carriers.Keys.Load().GossipKeys(),
		Screen: m.screen, Passenger: m.cfg.Passenger, Log: m.cfg.Log.Named("gossip"),
		OnEvent: func(e membership.Event) {
			<-m.joined // its actions may need m.cluster
			m.apply(func(now time.Duration) { m.table.Gossip(now, e) })
		},
	})
	return m.cluster, err
}

// screen gives the reason for a seed of another cluster or key, where gossip
// would only see a closed connection.
func (m *Mesh) screen(ctx context.Context, address string) error {
	_, err := m.probe(ctx, address)
	if refusal, ok := errors.AsType[*negotiate.Refusal](err); ok {
		m.refused(refusal)
	}
	return err
}

// Inherit makes a member of the previous gateway known. Call it before Join.
func (m *Mesh) Inherit(member membership.Member, state membership.State, linked bool) {
	m.apply(func(time.Duration) { m.table.Inherit(member, state, linked) })
}

// Settings is what a reload can change of a mesh.
type Settings struct {
	Seeds  []string
	Policy negotiate.Policy
	Keys   *keyring.Ring
	// Commit is called once nothing can fail any more, before any link is judged. It
	// returns the test for a node that has lost a service.
	Commit func() (lostService func(node string) bool)
}

// Reconfigure holds every peer to new settings, and names the members that a
// rotation of keys has got ahead of. On an error nothing has changed.
func (m *Mesh) Reconfigure(s Settings) (keyWarnings []string, err error) {
	m.publishing.Lock()
	defer m.publishing.Unlock()
	if m.life.Err() != nil {
		return nil, peers.ErrStopping
	}
	if err := m.cluster.SetKeys(s.Keys.GossipKeys()); err != nil {
		return nil, err
	}
	lostService := s.Commit()
	m.apply(func(now time.Duration) {
		m.cfg.Carriers.Keys.Store(s.Keys)
		m.table.Reconfigure(now, s.Policy, s.Keys.Fingerprints(), lostService)
		keyWarnings = m.table.KeyWarnings()
	})
	m.publish("cannot gossip the new settings")
	m.cluster.SetSeeds(s.Seeds)
	return keyWarnings, nil
}

// RCChanged tells the cluster of a new RC address, or that there is none.
func (m *Mesh) RCChanged() {
	m.publishing.Lock()
	defer m.publishing.Unlock()
	if m.life.Err() != nil {
		return
	}
	address, problem := m.cfg.Carriers.RC.State()
	m.apply(func(now time.Duration) { m.table.SetRC(now, address, problem) })
	m.publish("cannot gossip the RC address")
}

func (m *Mesh) publish(warning string) {
	if err := m.cluster.Update(m.Self().Member); err != nil {
		m.cfg.Log.Warn(warning, zap.Error(err))
	}
}
