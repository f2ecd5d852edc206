package peers

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/seamgate/seamgate/membership"
	"github.com/seamgate/seamgate/negotiate"
)

// Reconfigure holds every peer to a new policy and new keys. Paths are checked
// only as they are made, so a node that has lost a service loses its links: the
// channels that it may keep resume on the next.
func (t *Table) Reconfigure(now time.Duration, policy negotiate.Policy, keys []string, lostService func(node string) bool) {
	t.self.Policy, t.self.PeerReleases, t.self.KeyFingerprints = policy, policy.String(), keys
	t.changeSelf(now, func(p *peer) {
		for _, l := range p.links() {
			cause := t.barred(l)
			if cause == nil && lostService(p.node) {
				cause = errors.New("--allow has changed, so its channels are checked again")
			}
			if cause != nil {
				t.fail(l, cause)
			}
		}
		if b := p.current; b.gossiped {
			b.mismatch = t.self.Mismatch(&b.Member)
		}
		p.refusal = ""
	})
}

// SetRC takes the gateway's RC address, or the reason why it has none.
func (t *Table) SetRC(now time.Duration, address, problem string) {
	changed := address != t.self.RCAddress
	if t.self.RCAddress, t.self.RCProblem = address, problem; changed {
		t.changeSelf(now, func(*peer) {})
	}
}

// changeSelf applies the new t.self to each other node, and dials without delay.
func (t *Table) changeSelf(now time.Duration, apply func(*peer)) {
	t.now = now
	t.peers[t.self.Node].current.Member = t.self.Member
	for _, p := range t.sortedPeers() {
		if p.current != nil && p.node != t.self.Node {
			apply(p)
			p.retryNow()
			t.advance(p)
		}
	}
}

// barred says why the present keys and policy do not admit l, or returns nil.
// Its handshake may have begun under earlier ones.
func (t *Table) barred(l *link) error {
	switch keys := t.self.KeyFingerprints; {
	case len(keys) > 0 && !slices.Contains(keys, l.Key):
		return fmt.Errorf("its key %s has been removed", l.Key)
	case !t.self.Policy.Admits(l.Release):
		return errors.New("--peer-releases no longer admits release " + l.Release)
	}
	return nil
}

// KeyWarnings names the members that a rotation has got ahead of. That is no
// error: leaving a node behind is how one is shut out.
func (t *Table) KeyWarnings() (warnings []string) {
	ours := t.self.KeyFingerprints
	for _, p := range t.sortedPeers() {
		switch b := p.current; {
		case len(ours) == 0 || b == nil || b.state != membership.Alive || len(b.KeyFingerprints) == 0:
		case !slices.Contains(b.KeyFingerprints, ours[0]):
			warnings = append(warnings, fmt.Sprintf("node %s lacks key %s, which is in use here: add it to the key file of %[1]s, and reload there", p.node, ours[0]))
		case !slices.Contains(ours, b.KeyFingerprints[0]):
			warnings = append(warnings, fmt.Sprintf("node %s uses key %s, which is not held here: put key %s first in the key file of %[1]s, and reload there",
				p.node, b.KeyFingerprints[0], ours[0]))
		}
	}
	return warnings
}
