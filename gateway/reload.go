package gateway

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/keyring"
	"github.com/seamgate/seamgate/membership"
)

// ReloadRequest is a `seamgate reload` that waits. Call it once, with the outcome.
type ReloadRequest func(admin.Reload, error)

// ReloadRequests is for whoever started the gateway, and so knows where its
// settings come from. That answers each request by way of Reconfigure.
func (g *Gateway) ReloadRequests() <-chan ReloadRequest { return g.reloads }

// Reload passes a request to ReloadRequests, and waits for the outcome.
func (g *Gateway) Reload(ctx context.Context) (admin.Reload, error) {
	var report admin.Reload
	done := make(chan error, 1)
	select {
	case g.reloads <- func(r admin.Reload, err error) { report = r; done <- err }:
	case <-g.life.Done():
		return admin.Reload{}, errStopping
	case <-ctx.Done():
		return admin.Reload{}, ctx.Err()
	}
	select {
	case err := <-done:
		return report, err
	case <-ctx.Done():
		return admin.Reload{}, ctx.Err()
	}
}

// Reconfigure applies Join, PeerReleases, Allow and the keys in KeyFile, and
// ignores the rest of cfg. A gateway neither gains its first key this way nor
// loses its last. Of the report, it fills in what concerns keys. On an error
// nothing has changed.
func (g *Gateway) Reconfigure(cfg Config) (report admin.Reload, err error) {
	if err := cfg.Validate(); err != nil {
		return report, err
	}
	next, err := newRules(&cfg)
	if err != nil {
		return report, err
	}
	keys := g.keys.Load()
	if keys != nil && cfg.KeyFile != "" {
		if keys, err = keyring.Load(cfg.KeyFile); err != nil {
			return report, err
		}
	}
	g.update(func() {
		report.KeysChanged = !slices.Equal(keys.Fingerprints(), g.keys.Load().Fingerprints())
		if err = g.apply(next, keys); err == nil {
			g.cluster.SetSeeds(cfg.Join)
			report.Keys, report.Warnings = keys.Fingerprints(), append(g.keyWarnings(), keyFileWarnings(cfg.KeyFile)...)
		}
	})
	return report, err
}

func (g *Gateway) apply(next *rules, keys *keyring.Ring) error {
	if g.life.Err() != nil {
		return errStopping
	}
	if err := g.cluster.SetKeys(keys.GossipKeys()); err != nil {
		return err
	}
	g.keys.Store(keys)
	old := g.rules.Swap(next)
	self := g.member()
	g.peers[self.Node].current.Member = self
	if err := g.cluster.Update(self); err != nil {
		g.log.Warn("cannot gossip the new settings", zap.Error(err))
	}
	for _, p := range g.peers {
		if p.current != nil && p.node != self.Node {
			g.judgeAgain(p, next.narrows(old, p.node))
		}
	}
	return nil
}

// judgeAgain holds a peer to new keys and rules. Paths are checked only as they
// are made, so a node that has lost a service loses its links: the channels that
// it may keep resume on the next.
func (g *Gateway) judgeAgain(p *peer, narrowed bool) {
	b := p.current
	for _, l := range p.links {
		cause := g.barred(l, b.Release)
		if cause == nil && narrowed {
			cause = errors.New("--allow has changed, so its channels are checked again")
		}
		if cause != nil {
			l.Close(cause)
		}
	}
	if b.gossiped {
		b.mismatch = g.mismatch(&b.Member)
	}
	p.refusal = ""
	p.retryNow()
	g.tend(p)
}

// reloaded reports whether a boot's news may have done away with a refusal.
func reloaded(before, after *membership.Member) bool {
	return before.PeerReleases != after.PeerReleases || !slices.Equal(before.KeyFingerprints, after.KeyFingerprints)
}

// keyWarnings names the members that a rotation has got ahead of. It is no error:
// leaving a node behind is how one is shut out.
func (g *Gateway) keyWarnings() (warnings []string) {
	ours := g.keys.Load().Fingerprints()
	for _, node := range slices.Sorted(maps.Keys(g.peers)) {
		b := g.peers[node].current
		switch {
		case len(ours) == 0 || b == nil || b.state != membership.Alive || len(b.KeyFingerprints) == 0:
		case !slices.Contains(b.KeyFingerprints, ours[0]):
			warnings = append(warnings, fmt.Sprintf("node %s lacks key %s, which is in use here: add it to the key file of %[1]s, and reload there", node, ours[0]))
		case !slices.Contains(ours, b.KeyFingerprints[0]):
			warnings = append(warnings, fmt.Sprintf("node %s uses key %s, which is not held here: put key %s first in the key file of %[1]s, and reload there",
				node, b.KeyFingerprints[0], ours[0]))
		}
	}
	return warnings
}

func keyFileWarnings(path string) []string {
	if info, err := os.Stat(path); err == nil && info.Mode()&0o006 != 0 {
		return []string{fmt.Sprintf("the key file %s has mode %04o, which is open to every user: chmod o-rw it", path, info.Mode().Perm())}
	}
	return nil
}
