package mesh

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/gateway/internal/accept"
	"github.com/seamgate/seamgate/gateway/internal/carrier"
	"github.com/seamgate/seamgate/gateway/internal/peers"
	"github.com/seamgate/seamgate/gateway/internal/sockets"
	"github.com/seamgate/seamgate/negotiate"
)

// HandshakeConfig returns this gateway's side of a handshake, with no Admit.
func (m *Mesh) HandshakeConfig(role negotiate.Role) negotiate.Config {
	self := m.Self()
	return negotiate.Config{Self: self.Identity(m.cfg.Now(), role), LocalWire: m.cfg.LocalWire, Policy: self.Policy, Keys: m.cfg.Carriers.Keys.Load()}
}

// Admit says why a gateway that has dialled this one may not have its node's
// name, or returns nil. It may have to ask the name's present holder.
func (m *Mesh) Admit(ctx context.Context, peer negotiate.Identity, transport fabric.Transport) error {
	return m.claim(ctx, peer, transport, 0)
}

// AcceptFailed takes the error of an incoming connection that never became a link.
func (m *Mesh) AcceptFailed(err error) {
	if wrongKey, ok := errors.AsType[*carrier.WrongKeyError](err); ok {
		m.reporter.wrongKey(wrongKey.Subject, wrongKey.Problem)
	}
	m.cfg.Log.Debug("a connection failed before its handshake", zap.Error(err))
}

// HandshakeFailed takes the error of an incoming link's handshake.
func (m *Mesh) HandshakeFailed(remote string, err error) {
	if refusal, ok := errors.AsType[*negotiate.Refusal](err); ok && refusal.Cause != negotiate.CauseOther {
		m.refused(refusal)
	} else if !m.reporter.corruption(sockets.HostOf(remote), err) {
		m.cfg.Log.Debug("a handshake failed", zap.String("remote", remote), zap.Error(err))
	}
}

func (m *Mesh) refused(refusal *negotiate.Refusal) {
	m.apply(func(now time.Duration) { m.table.Refused(now, refusal) })
}

func (m *Mesh) claim(ctx context.Context, peer negotiate.Identity, transport fabric.Transport, dial peers.DialID) error {
	var id peers.ClaimID
	verdict := make(chan error, 1)
	m.apply(func(now time.Duration) {
		id = m.table.Claim(now, peer, transport, dial)
		m.verdicts[id] = verdict
	})
	select {
	case err := <-verdict:
		if errors.Is(err, peers.ErrStopping) {
			// That is no judgement on the peer, so the handshake just ends with the gateway.
			<-ctx.Done()
		}
		return err
	case <-ctx.Done():
		m.apply(func(time.Duration) {
			m.table.Withdraw(id)
			delete(m.verdicts, id)
		})
		return ctx.Err()
	}
}

func (m *Mesh) startDialLocked(d peers.Dial) {
	ctx, cancel := context.WithTimeout(m.life, accept.HandshakeTime)
	m.dials[d.ID] = cancel
	m.cfg.Go(func() {
		l, err := m.dial(ctx, d)
		cancel()
		m.reporter.corruption("node "+d.Member.Node, err)
		m.apply(func(now time.Duration) {
			delete(m.dials, d.ID)
			m.table.DialEnded(now, d.ID, err)
		})
		if err == nil {
			m.serve(l)
		}
	})
}

func (m *Mesh) dial(ctx context.Context, d peers.Dial) (*peerLink, error) {
	raw, err := m.cfg.Carriers.Dial(ctx, d.Transport, &d.Member)
	if err != nil {
		return nil, err
	}
	config := m.HandshakeConfig(negotiate.RoleGateway)
	config.Admit = func(ctx context.Context, answer negotiate.Identity) error {
		if err := raw.Lease.Admit(negotiate.RoleGateway); err != nil {
			return err
		}
		return m.claim(ctx, answer, d.Transport, d.ID)
	}
	result, err := negotiate.Dial(ctx, raw, config)
	if err != nil {
		raw.Discard()
		return nil, err
	}
	return m.add(raw, result, true), nil
}

func (m *Mesh) runProbe(p peers.Probe) {
	ctx, cancel := context.WithTimeout(m.life, p.Timeout)
	defer cancel()
	answer, err := m.probe(ctx, p.Address)
	m.apply(func(now time.Duration) { m.table.ProbeEnded(now, p.ID, answer, err) })
}

func (m *Mesh) probe(ctx context.Context, address string) (negotiate.Identity, error) {
	answer, err := m.cfg.Carriers.Probe(ctx, address, m.HandshakeConfig(negotiate.RoleProbe))
	m.reporter.corruption(address, err)
	return answer, err
}
