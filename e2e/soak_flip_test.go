package e2e

import (
	"fmt"
	"strings"

	"github.com/seamgate/seamgate/e2e/harness"
)

// soakFlipBytes has a busy link fail every second or so.
const soakFlipBytes = 1 << 20

const corruptionWarning = "bytes changed on the way, so a link was dropped"

// endFlips waits until bits have been flipped in every part of the links' streams, and
// a running gateway has caught one.
func (s *soak) endFlips() {
	var flips harness.Flips
	harness.Eventually(s.t, "flips of every kind", func() error {
		flips = harness.Flips{}
		for _, p := range s.proxies {
			flips = flips.Plus(p.Flips())
		}
		caught := false
		for _, g := range s.cluster.Gateways {
			caught = caught || strings.Contains(g.Log(), corruptionWarning)
		}
		if !caught || min(flips.Opening, flips.Prefix, flips.Elsewhere) == 0 {
			return fmt.Errorf("so far %+v; a gateway has logged one: %t", flips, caught)
		}
		return nil
	})
	for _, p := range s.proxies {
		p.Flip(0, 0)
	}
	s.t.Logf("bits flipped in links: %+v", flips)
}
