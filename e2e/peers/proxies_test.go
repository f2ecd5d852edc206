package peers

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

// haproxyConfig has the options that HAProxy's manual gives for a fast TCP proxy.
const haproxyConfig = `
global
  maxconn 1000
  tune.bufsize 131072
  ssl-default-bind-ciphersuites TLS_AES_128_GCM_SHA256
  ssl-default-server-ciphersuites TLS_AES_128_GCM_SHA256
defaults
  mode tcp
  option tcp-smart-accept
  option splice-auto
  timeout connect 5s
  timeout client 1m
  timeout server 1m
listen hop
  bind %s
  server next %s
`

// A way leads a client to a server.
type way struct {
	name, address string
	processes     []*harness.Process
}

// onEachWay runs row twice, without encryption and with it. Its ways are two gateways of
// today with their keepers, two of the last release, two HAProxy hops, and none at all.
func onEachWay(b *testing.B, server *harness.Process, backend string, row func(b *testing.B, label string, ways []way)) {
	harness.Require(b, "haproxy", "openssl")
	for _, encrypted := range []bool{false, true} {
		name, label := "plain", ""
		if encrypted {
			name, label = "TLS", ", with TLS"
		}
		b.Run(name, func(b *testing.B) {
			ways := []way{
				today(b).forward(b, backend, encrypted), lastRelease(b).forward(b, backend, encrypted),
				haproxy(b, backend, encrypted), {name: "no proxy", address: backend},
			}
			for i := range ways {
				ways[i].processes = append(ways[i].processes, server)
			}
			row(b, label, ways)
		})
	}
}

// contenders has run measure each way, given its address.
func contenders(ways []way, run func(address string) sample) (all []contender) {
	for _, w := range ways {
		all = append(all, contender{name: w.name, servers: slices.Clone(w.processes), run: func() sample { return run(w.address) }})
	}
	return all
}

func (r release) forward(b *testing.B, backend string, encrypted bool) way {
	cluster, w := harness.NewCluster(b, "--transports", "tcp"), way{name: r.name, address: harness.Address(b)}
	if encrypted {
		cluster.UseKey()
	}
	for _, g := range []*harness.Gateway{r.start(cluster, "near", "--forward", w.address+"=server@far"), r.start(cluster, "far", "--expose", "server="+backend)} {
		if w.processes = append(w.processes, g.Process); r.keeps {
			w.processes = append(w.processes, startKeeper(b, g))
		}
	}
	cluster.WaitMembers()
	return w
}

func startKeeper(b *testing.B, g *harness.Gateway) *harness.Process {
	keeper := harness.Start(b, "keeper-"+g.Node, g.Command("keep"))
	g.WaitStatus("its keeper", func(s admin.Status) error {
		if !s.Keeper.Attached {
			return errors.New("none is attached")
		}
		return nil
	})
	return keeper
}

func haproxy(b *testing.B, backend string, encrypted bool) way {
	var listenTLS, dialTLS string
	if encrypted {
		listenTLS, dialTLS = " ssl ssl-min-ver TLSv1.3 crt "+selfSigned(b), " ssl ssl-min-ver TLSv1.3 verify none"
	}
	w, between := way{name: "HAProxy, two hops", address: harness.Address(b)}, harness.Address(b)
	for _, hop := range []struct{ listen, listenOptions, next string }{{between, listenTLS, backend}, {w.address, "", between + dialTLS}} {
		config := writeFile(b, fmt.Sprintf(haproxyConfig, hop.listen+hop.listenOptions, hop.next))
		w.processes = append(w.processes, harness.Start(b, "haproxy", exec.Command("haproxy", "-db", "-f", config)))
		harness.WaitListening(b, hop.listen)
	}
	return w
}

// selfSigned returns a file with a key and its certificate.
func selfSigned(b *testing.B) string {
	path := filepath.Join(harness.Dir(b), "hop.pem")
	pem := harness.Output(b, exec.Command("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=hop", "-keyout", "-", "-out", "-"))
	if err := os.WriteFile(path, []byte(pem), 0o600); err != nil {
		b.Fatal(err)
	}
	return path
}
