package gateway_test

import (
	"testing"

	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/testbed"
)

func TestOnlyReconfigureAllTakesRoutesAway(t *testing.T) {
	n := testbed.Start(t, "a", func(cfg *gateway.Config) {
		cfg.Expose = []gateway.Expose{{Service: "pg", Address: gateway.Address{Network: "tcp", Address: "127.0.0.1:1"}}}
		cfg.Forward = []gateway.Forward{{Address: gateway.Address{Network: "tcp", Address: "127.0.0.1:0"}, Target: ident.Target{Service: "pg"}}}
	})
	bare := n.Config
	bare.Expose, bare.Forward, bare.HealthInterval = nil, nil, 0 // as a program that predates the field has it
	_, err := n.Reconfigure(bare)
	if s := n.Status(); err != nil || len(s.Forwards) != 1 || len(s.Exposes) != 1 || len(s.Services) != 1 {
		t.Fatalf("Reconfigure gave %v, and left %+v", err, s)
	}
	_, err = n.ReconfigureAll(bare)
	if s := n.Status(); err != nil || len(s.Forwards)+len(s.Exposes)+len(s.Services) > 0 {
		t.Fatalf("ReconfigureAll gave %v, and left %+v", err, s)
	}
	n.Stop()
	if _, err := n.ReconfigureAll(n.Config); err == nil {
		t.Error("a gateway that has stopped took new routes")
	}
}
