package accept

import (
	"context"
	"net"
	"testing"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/internal/loglimit"

	"github.com/seamgate/seamgate/gateway/internal/descriptors"
)

func TestTheNetworkEvictsItsOwnOldestHandshakeAndNoLocalOne(t *testing.T) {
	life, stop := context.WithCancel(t.Context())
	defer stop()
	a := New(life, Config{Warner: loglimit.NewWarner(zap.NewNop())})
	conn, _ := net.Pipe()
	local, oldest := a.Begin(conn), a.BeginRemote()
	for range 2 * minHandshakes {
		a.BeginRemote().Done()
	}
	for range descriptors.Pool(minHandshakes) - 1 {
		a.BeginRemote()
	}
	if oldest.Ctx.Err() != nil {
		t.Fatal("a handshake was evicted within the limit")
	}
	newest := a.BeginRemote()
	if oldest.Ctx.Err() == nil || newest.Ctx.Err() != nil || local.Ctx.Err() != nil {
		t.Fatalf("past the limit: oldest %v, newest %v, local %v", oldest.Ctx.Err(), newest.Ctx.Err(), local.Ctx.Err())
	}
	if stop(); newest.Ctx.Err() == nil || local.Ctx.Err() == nil {
		t.Error("a handshake outlives the gateway")
	}
}
