package gateway_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/rundir"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

func withHTTP(cfg *gateway.Config) { cfg.HTTP = "127.0.0.1:0" }

// fetch makes one request on a connection of its own, so it is never retried.
func fetch(ctx context.Context, network, address, method, path string) (status int, body string, err error) {
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}}
	req, err := http.NewRequestWithContext(ctx, method, "http://gateway"+path, nil)
	if err != nil {
		return 0, "", err
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(data), err
}

func wantHTTP(t *testing.T, address, method, path string, want int) string {
	t.Helper()
	status, body, err := fetch(testbed.Context(t), "tcp", address, method, path)
	if err != nil || status != want {
		t.Fatalf("%s %s: status %d, want %d; %v\n%s", method, path, status, want, err, body)
	}
	return body
}

// scrape returns the gateway's own series, without the prefix.
func scrape(t *testing.T, n *testbed.Node) map[string]float64 {
	t.Helper()
	series := map[string]float64{}
	for line := range strings.Lines(wantHTTP(t, n.Status().HTTP, http.MethodGet, "/metrics", http.StatusOK)) {
		if line, ok := strings.CutPrefix(strings.TrimSpace(line), "seamgate_"); ok {
			cut := strings.LastIndex(line, " ")
			value, err := strconv.ParseFloat(line[cut+1:], 64)
			if err != nil {
				t.Fatal(err)
			}
			series[line[:cut]] = value
		}
	}
	return series
}

func TestReadinessIgnoresPeersAndFollowsADrain(t *testing.T) {
	t.Parallel()
	seed := testbed.Start(t, "seed")
	seed.Stop()
	n := testbed.Start(t, "a", withHTTP, testbed.Join(seed))
	address := n.Status().HTTP
	testwait.Until(t, "the seed is seen to fail", func() bool { return scrape(t, n)["seeds_failing"] == 1 })
	wantHTTP(t, address, http.MethodGet, "/readyz", http.StatusOK)

	n.Drain(true)
	if body := wantHTTP(t, address, http.MethodGet, "/readyz", http.StatusServiceUnavailable); !strings.Contains(body, "draining") || scrape(t, n)["ready"] != 0 {
		t.Errorf("while draining: %q", body)
	}
	wantHTTP(t, address, http.MethodGet, "/healthz", http.StatusOK)
	n.Drain(false)
	wantHTTP(t, address, http.MethodHead, "/readyz", http.StatusOK)
}

func TestProfilesAndCommandsAreOnlyOnTheAdminSocket(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a", withHTTP)
	address := n.Status().HTTP
	wantHTTP(t, address, http.MethodGet, "/debug/pprof/goroutine", http.StatusNotFound)
	wantHTTP(t, address, http.MethodPut, "/v1/drain", http.StatusNotFound)
	wantHTTP(t, address, http.MethodPost, "/metrics", http.StatusMethodNotAllowed)
	status, body, err := fetch(testbed.Context(t), "unix", rundir.AdminSocket(n.Config.Dir), http.MethodGet, "/debug/pprof/goroutine?debug=1")
	if err != nil || status != http.StatusOK || !strings.Contains(body, "logDenials") {
		t.Errorf("status %d, %v\n%s", status, err, body)
	}
}

func TestCountersKeepRisingWhenALinkIsReplaced(t *testing.T) {
	t.Parallel()
	const messageBytes, sent = 100_000, `peer_sent_bytes_total{peer="b"}`
	a, b := testbed.Pair(t, withHTTP)
	b.Serve("echo", testbed.Echo)
	caller := a.Attach()
	var last map[string]float64
	look := func() map[string]float64 {
		now := scrape(t, a)
		for name, before := range last {
			if strings.Contains(name, "_total") && now[name] < before {
				t.Fatalf("%s fell from %v to %v", name, before, now[name])
			}
		}
		last = now
		return now
	}
	for round := 1.0; round <= 3; round++ {
		if _, err := caller.Call(testbed.Context(t), "echo@b", make([]byte, messageBytes)); err != nil {
			t.Fatal(err)
		}
		if s := look(); s[sent] < round*messageBytes || s[`peer_reconnects_total{peer="b"}`] < round-1 || s[`clients{wire="2"}`] != 1 {
			t.Fatalf("in round %v: %v", round, s)
		}
		b.Stop()
		testwait.Until(t, "b is seen to have gone", func() bool {
			s := look()
			return s[`peer_linked{peer="b"}`] == 0 && s[`members{problem="false",state="alive"}`] == 1
		})
		b.Restart()
	}
}

func TestRefusalsAreCountedByCause(t *testing.T) {
	t.Parallel()
	a := testbed.Start(t, "a", withHTTP)
	testbed.Start(t, "b", testbed.Join(a), func(cfg *gateway.Config) { cfg.Cluster = "other" })
	a.Drain(true)
	if _, err := a.Attach().Call(testbed.Context(t), "echo", nil); err == nil {
		t.Fatal("a draining gateway took a call")
	}
	testwait.Until(t, "both refusals are counted", func() bool {
		s := scrape(t, a)
		return s[`handshake_refusals_total{cause="cluster"}`] > 0 && s[`channel_refusals_total{reason="route"}`] > 0
	})
}

func TestJunkAndSilenceOnTheHTTPPortKeepNoProbeOut(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a", withHTTP)
	address := n.Status().HTTP
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
	for _, junk := range [][]byte{
		[]byte("\x16\x03\x01\x00\x05hello\r\n\r\n"),
		[]byte("GET /%zz HTTP/1.1\r\n\r\n"),
		append([]byte("GET /metrics HTTP/1.1\r\nHost: a\r\nX: "), bytes.Repeat([]byte("x"), 64<<10)...),
	} {
		conn := dial()
		_, _ = conn.Write(junk) // it may be cut short
		if answer, _ := io.ReadAll(conn); len(answer) > 0 && !bytes.HasPrefix(answer, []byte("HTTP/1.1 4")) {
			t.Errorf("%.30q was answered with %.30q", junk, answer)
		}
	}
	oldest := dial()
	for range 200 {
		dial()
	}
	wantHTTP(t, address, http.MethodGet, "/readyz", http.StatusOK)
	testwait.Until(t, "200 silent connections meet a limit", func() bool { return n.Logs.FilterMessage("too many connections say nothing").Len() > 0 })
	_, _ = io.WriteString(oldest, "GET /healthz HTTP/1.0\r\n\r\n") // it should be closed
	if answer, _ := io.ReadAll(oldest); len(answer) > 0 {
		t.Errorf("the oldest connection kept its seat: %q", answer)
	}
	n.Stop() // with silent connections still open
}

func TestNoProbeFailsDuringTakeovers(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a", withHTTP)
	address, ctx := n.Status().HTTP, testbed.Context(t)
	var answered atomic.Int64
	var stop atomic.Bool
	result := make(chan error, 1)
	go func() {
		defer close(result)
		for !stop.Load() {
			for _, path := range []string{"/readyz", "/metrics"} {
				if status, body, err := fetch(ctx, "tcp", address, http.MethodGet, path); err != nil || status != http.StatusOK {
					result <- fmt.Errorf("%s: status %d, %q, %v", path, status, body, err)
					return
				}
			}
			answered.Add(1)
		}
	}()
	for range 5 {
		before := answered.Load()
		takeOver(t, n)
		testwait.Until(t, "a probe is answered", func() bool { return answered.Load() > before || len(result) > 0 })
	}
	stop.Store(true)
	if err := testbed.Receive(t, result); err != nil {
		t.Error(err)
	}
}

func TestATakeoverCanMoveDropAndAddTheHTTPPort(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a", withHTTP)
	first := n.Status().HTTP

	n.Config.HTTP = testbed.Start(t, "other").Config.Listen
	if _, err := gateway.Takeover(testbed.Context(t), n.Config, zap.NewNop()); err == nil || !strings.Contains(err.Error(), "--http") {
		t.Fatalf("onto a port that is taken: %v", err)
	}
	wantHTTP(t, first, http.MethodGet, "/readyz", http.StatusOK)

	n.Config.HTTP = "127.0.0.2:0"
	testwait.Until(t, "the failed takeover is over", func() bool { return n.Logs.FilterMessageSnippet("did not happen").Len() > 0 })
	takeOver(t, n)
	second := n.Status().HTTP
	wantHTTP(t, second, http.MethodGet, "/readyz", http.StatusOK)

	n.Config.HTTP = ""
	takeOver(t, n)
	if conn, err := net.Dial("tcp", second); err == nil || second == first || n.Status().HTTP != "" {
		t.Errorf("%s still takes connections: %v", second, conn)
	}

	withHTTP(&n.Config)
	takeOver(t, n)
	wantHTTP(t, n.Status().HTTP, http.MethodGet, "/readyz", http.StatusOK)
}
