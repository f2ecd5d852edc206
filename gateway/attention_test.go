package gateway_test

import (
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

func TestOnlyTheAddedReadinessPathFollowsTheBackends(t *testing.T) {
	t.Parallel()
	socket := t.TempDir() + "/pg"
	n := testbed.Start(t, "a", withHTTP, func(cfg *gateway.Config) {
		cfg.Expose = []gateway.Expose{{Service: "pg", Address: gateway.Address{Network: "unix", Address: socket}}}
	})
	address := n.Status().HTTP
	wantHTTP(t, address, http.MethodGet, "/readyz", http.StatusOK)
	if body := wantHTTP(t, address, http.MethodGet, "/readyz/backends", http.StatusServiceUnavailable); !strings.Contains(body, "for pg") {
		t.Errorf("the answer is %q", body)
	}

	server, err := net.Listen("unix", socket)
	must(t, err)
	defer server.Close()
	testwait.Until(t, "the backend is seen", func() bool {
		status, _, _ := fetch(testbed.Context(t), "tcp", address, http.MethodGet, "/readyz/backends")
		return status == http.StatusOK
	})
	n.Drain(true)
	wantHTTP(t, address, http.MethodGet, "/readyz/backends", http.StatusServiceUnavailable)
}

func TestWarningsOfRulesFollowAReload(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a", func(cfg *gateway.Config) {
		cfg.Allow, cfg.CutUnhealthy = []gateway.Allow{{Service: "pg", Nodes: []string{"b"}}}, []string{"pg"}
	})
	if warnings := n.Status().Warnings; len(warnings) != 2 {
		t.Errorf("with two rules for no service, the warnings are %q", warnings)
	}
	n.Config.CutUnhealthy = nil
	n.Config.Expose = []gateway.Expose{{Service: "pg", Address: gateway.Address{Network: "unix", Address: t.TempDir() + "/pg"}}}
	report, err := n.ReconfigureAll(n.Config)
	if warnings := append(report.Warnings, n.Status().Warnings...); err != nil || len(warnings) > 0 {
		t.Errorf("once the service is exposed: %q, %v", warnings, err)
	}
}
