package httpapi

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/seamgate/seamgate/internal/admin"
)

func TestAFloodOfRequestsCostsTheBackendsOneProbe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		probes := 0
		c := backendsCheck{probe: func() []admin.Probe { probes++; return []admin.Probe{{Service: "pg", Problem: "refused"}} }}
		for round := 1; round <= 2; round++ {
			for range 100 {
				if err := c.result(); err == nil || probes != round {
					t.Fatalf("in round %d, after %d probes: %v", round, probes, err)
				}
			}
			<-time.After(backendsKeepTime)
		}
	})
}
