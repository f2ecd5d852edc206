package e2e

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

func wantIntegrity(t testing.TB, g *harness.Gateway, peer, want string) {
	t.Helper()
	g.WaitStatus("a link to "+peer+" whose integrity is "+want, func(s admin.Status) error {
		if links := harness.Links(s, peer); len(links) != 1 || links[0].Integrity != want {
			return fmt.Errorf("the links are %+v", links)
		}
		return nil
	})
}

func TestFlippedBitsAreCountedAndLoggedAndNoCallNotices(t *testing.T) {
	t.Parallel()
	// With no heartbeat, nothing else would end a link that waits for a length that grew.
	cluster := clusterOver(t, "tcp", "--heartbeat", "0", "--http", "127.0.0.1:0")
	a, b := cluster.Add("a"), cluster.Add("b")
	proxies := []*harness.Proxy{a.Proxy(), b.Proxy()}
	a.Start()
	b.Start()
	b.Echo("echo")
	caller := a.Attach()
	wantEcho(t, caller, "echo@b")
	for i, p := range proxies {
		p.Flip(uint64(i), 50<<10)
	}
	caught := func(g *harness.Gateway) bool {
		links := g.Status().Links
		return len(links) == 1 && links[0].ChecksumErrors > 0
	}
	for call := 0; call < 50 || !caught(a) || !caught(b); call++ {
		if call == 2000 {
			t.Fatalf("the flips %+v were not counted at both ends", proxies[0].Flips().Plus(proxies[1].Flips()))
		}
		request := noise(byte(call), 4<<10)
		reply, err := caller.Call(harness.Context(t), "echo@b", request)
		noError(t, err)
		wantSameBytes(t, "the reply", reply, request)
	}
	for _, p := range proxies {
		p.Flip(0, 0)
	}
	wantEcho(t, caller, "echo@b")

	a.WaitLog(corruptionWarning, "from node b")
	harness.Eventually(t, "the count in the text of status", func() error {
		return harness.Mentions(harness.Output(t, a.Command("status")), "INTEGRITY", "crc32c (", " failed)")
	})
	req, err := http.NewRequestWithContext(harness.Context(t), http.MethodGet, "http://"+a.Status().HTTP+"/metrics", nil)
	noError(t, err)
	resp, err := http.DefaultClient.Do(req)
	noError(t, err)
	defer resp.Body.Close()
	page, err := io.ReadAll(resp.Body)
	noError(t, err)
	for _, series := range []string{`checksum_errors_total [1-9]`, `peer_checksum_errors_total\{peer="b"\} [1-9]`, `links_unprotected 0`} {
		if !regexp.MustCompile("\nseamgate_" + series).Match(page) {
			t.Errorf("the metrics lack %s", series)
		}
	}
	if members := a.Status().Members; len(members) != 2 || members[1].Boot != b.Status().Boot {
		t.Errorf("the members are %+v", members)
	}
}

func TestStatusSaysWhatProtectsEachLink(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		transport, want string
		prepare         func(*testing.T, *harness.Cluster, *harness.Gateway)
	}{
		"keyless": {"tcp", admin.IntegrityCRC32C, nil},
		"shm":     {"shm", admin.IntegrityLocal, nil},
		"keyed":   {"tcp", admin.IntegrityTLS, func(_ *testing.T, c *harness.Cluster, _ *harness.Gateway) { c.UseKey() }},
		"wire 1":  {"tcp", admin.IntegrityNone, func(_ *testing.T, _ *harness.Cluster, g *harness.Gateway) { g.Flags = []string{"--wire", "1"} }},
		"0.1.0": {"tcp", admin.IntegrityNone, func(t *testing.T, _ *harness.Cluster, g *harness.Gateway) {
			t.Helper()
			g.Build = harness.Releases(t)[0].Build(t)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := clusterOver(t, test.transport)
			b := cluster.Add("b")
			if test.prepare != nil {
				test.prepare(t, cluster, b)
			}
			b.Start()
			b.Echo("echo")
			// One link is dialled to b, and the other by it.
			a, c := cluster.Start("a"), cluster.Start("c")
			c.Echo("echo")
			wantEcho(t, a.Attach(), "echo@b")
			wantEcho(t, b.Attach(), "echo@c")
			wantIntegrity(t, a, "b", test.want)
			wantIntegrity(t, c, "b", test.want)
		})
	}
}
