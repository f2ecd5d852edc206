package routes

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

const haproxyConfig = `global
  log stdout format raw local0
defaults
  mode tcp
  log global
  option logasap
  timeout connect 1m
  timeout client 1m
  timeout server 1m
listen echo
  bind %s accept-proxy
  log-format "client=%%ci:%%cp dialled=%%fi:%%fp."
  server echo %s
`

func TestHAProxyLogsTheClientsAddress(t *testing.T) {
	t.Parallel()
	harness.Require(t, "haproxy")
	dir, backend := harness.Dir(t), harness.Address(t)
	file, path := filepath.Join(dir, "haproxy.cfg"), filepath.Join(dir, "web.sock")
	noError(t, os.WriteFile(file, fmt.Appendf(nil, haproxyConfig, backend, serve(t, "web")), 0o600))
	haproxy := harness.Start(t, "haproxy", exec.CommandContext(t.Context(), "haproxy", "-db", "-f", file))
	harness.WaitListening(t, backend)

	cluster, address, oldAddress := keyedCluster(t), harness.Address(t), harness.Address(t)
	far := startNode(t, cluster, "far", "expose: web="+backend, "proxy-protocol: web", "health: web=tcp")
	near := startNode(t, cluster, "near", "forward: "+address+"=web@*, unix:"+path+"=web@far")
	old := addNode(t, cluster, "old", "forward: "+oldAddress+"=web@far")
	old.Build = oldRelease(t)
	old.Start()
	cluster.WaitMembers()

	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 77)}}
	s, err := greet(dialer.DialContext(t.Context(), "tcp", address))
	noError(t, err)
	defer s.Close()
	haproxy.WaitLog("client=" + s.LocalAddr().String() + " dialled=" + address + ".")
	far.Start("--takeover")
	noError(t, s.echo("no second header comes back"))
	if c := far.connections()[0]; c.Client != s.LocalAddr().String() || c.Origin != "near" {
		t.Errorf("the server's node lists %+v", c)
	}

	// HAProxy closes a connection whose header it cannot read.
	for from, dial := range map[string]func() (net.Conn, error){
		"a Unix client": func() (net.Conn, error) { return new(net.Dialer).DialContext(t.Context(), "unix", path) },
		"release 0.1.0": func() (net.Conn, error) { return dialer.DialContext(t.Context(), "tcp", oldAddress) },
		"the library":   func() (net.Conn, error) { return near.Attach().Dial(harness.Context(t), "web@far") },
	} {
		s, err := greet(dial())
		if err != nil {
			t.Fatalf("%s: %v", from, err)
		}
		noError(t, s.echo(from))
		noError(t, s.Close())
	}
	log := haproxy.Log()
	if strings.Count(log, "client=")-strings.Count(log, "dialled="+backend+".") != 1 {
		t.Errorf("only the first connection should have had an address:\n%s", log)
	}
}
