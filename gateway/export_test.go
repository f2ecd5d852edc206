package gateway

import (
	"testing"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/testwait"
)

// Crash stops the gateway as kill -9 would: no far endpoint hears that its channel has ended.
func (g *Gateway) Crash(t *testing.T) {
	g.stopLinks()
	testwait.Until(t, "the links have ended", func() bool {
		var status admin.Status
		g.mesh.Describe(&status)
		return len(status.Links) == 0
	})
	if err := g.Close(); err != nil {
		t.Fatal(err)
	}
}

// Counts returns what the metrics say of resumes and refused channels.
func (g *Gateway) Counts() (resumes, refusals uint64) {
	stats := g.relay.Stats()
	return stats.Resumes, stats.Refusals + g.router.Refusals()
}

// Log returns the logger with its queue.
func (g *Gateway) Log() *zap.Logger { return g.log }

// LockFileID identifies the instances.lock that the gateway uses.
func (g *Gateway) LockFileID() string { return g.locks.ID().String() }
