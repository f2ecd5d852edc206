package metrics

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/gateway/internal/forward"
	"github.com/seamgate/seamgate/gateway/internal/keeper"
	"github.com/seamgate/seamgate/gateway/internal/relay"
	"github.com/seamgate/seamgate/internal/admin"
)

const rulesDir = "../../../deploy/prometheus/"

// fullPage is the scrape of a gateway that has something of every kind.
func fullPage() string {
	wire := admin.WireRange{Min: 1, Max: 2}
	s := Sample{
		Status: admin.Status{
			Node: "a", Cluster: "prod", Release: "0.1.0", Wire: wire, LocalWire: wire,
			Members:    []admin.Member{{State: admin.Alive}, {State: admin.Alive}, {State: admin.Alive, Problem: "wire"}, {State: admin.Dead}},
			Links:      []admin.Link{{Transport: "tcp", Wire: 1, Integrity: admin.IntegrityNone}},
			Transports: []admin.Transport{{Name: "rc"}, {Name: "tcp", Available: true}},
			RC:         &admin.RC{RetryExceeded: 3},
		},
		Relay: relay.Stats{Paths: 9, Parked: 5, Resuming: 4, Stuck: 6},
		Forwarder: forward.Status{
			Forwards: []forward.ForwardStatus{{Address: "unix:/\xff", Target: "redis@b", Counts: forward.Counts{Open: 1, Total: 7, Failures: 2}}},
			Exposes:  []forward.ExposeStatus{{Service: "redis", Checked: true}, {Service: "redis", Removed: true}},
			Keeper:   keeper.Status{Connections: 12, Problem: os.ErrPermission},
		},
		Peers:             []Peer{{Node: "b", Linked: true, RoundTrip: 250 * time.Millisecond}, {Node: "c", ChecksumErrors: 2}},
		ChecksumErrors:    3,
		Memory:            []Pool{{Name: "links", UsedBytes: 1, LimitBytes: 2}},
		HandshakeRefusals: map[string]uint64{"key": 1},
	}
	page := httptest.NewRecorder()
	Handler(func() Sample { return s }).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return page.Body.String()
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestASampleBecomesSeries(t *testing.T) {
	page := fullPage()
	for _, line := range []string{
		`members{problem="false",state="alive"} 2`, `members{problem="true",state="alive"} 1`, `members{problem="false",state="left"} 0`,
		`links{transport="tcp",wire="1"} 1`, `links{transport="tcp",wire="2"} 0`, `transport_available{transport="rc"} 0`,
		`links_unprotected 1`, `checksum_errors_total 3`, `peer_checksum_errors_total{peer="c"} 2`,
		`keeper_attached 0`, `keeper_sockets 12`, `keeper_problem 1`,
		`channels 9`, `channels_waiting 5`, `channels_resuming 4`, `channels_stuck_total 6`, `peer_round_trip_seconds{peer="b"} 0.25`,
		`forward_connections_total{address="unix:/?",target="redis@b"} 7`, `rc_errors_total{kind="retry_exceeded"} 3`,
	} {
		if !strings.Contains(page, "\n"+prefix+line+"\n") {
			t.Errorf("the page lacks %s", line)
		}
	}
	if strings.Contains(page, `round_trip_seconds{peer="c"}`) {
		t.Error("an unknown round trip has a series")
	}
}

func TestTheReferenceListsExactlyTheMetrics(t *testing.T) {
	reference, page := read(t, "../../../docs/metrics.md"), fullPage()
	documented := captures("(?m)^\\| `"+prefix+"(\\w+)` \\|", reference)
	for _, m := range table() {
		kind := map[prometheus.ValueType]string{prometheus.CounterValue: "counter", prometheus.GaugeValue: "gauge"}[m.kind()]
		if !strings.Contains(page, "# TYPE "+prefix+m.name+" "+kind+"\n") {
			t.Errorf("%s is not served as a %s", m.name, kind)
		}
		cells := captures("(?m)^\\| `"+prefix+m.name+"` \\|([^|]*)\\|", reference)
		if len(cells) != 1 || !slices.Equal(captures("`(\\w+)`", cells[0]), strings.Fields(m.labels)) {
			t.Errorf("%s needs one row with the labels %q, and has %q", m.name, m.labels, cells)
		}
		documented = slices.DeleteFunc(documented, func(name string) bool { return name == m.name })
	}
	if len(documented) > 0 {
		t.Errorf("documented, but not served: %v", documented)
	}
}

func TestEveryAlertIsDocumentedAndTestedAndReadsRealMetrics(t *testing.T) {
	rules, tests, reference, page := read(t, rulesDir+"alerts.yml"), read(t, rulesDir+"alerts_test.yml"), read(t, "../../../docs/metrics.md"), fullPage()
	alerts := captures(`alert: (\w+)`, rules)
	if documented := captures("(?m)^\\| `(Seamgate\\w+)` \\|", reference); len(alerts) == 0 || !slices.Equal(alerts, documented) {
		t.Errorf("the rules have %v, the reference %v", alerts, documented)
	}
	for _, alert := range alerts {
		if !strings.Contains(tests, `alertname="`+alert+`"`) {
			t.Errorf("no test makes %s fire", alert)
		}
	}
	for _, name := range captures(`\b((?:seamgate|process)_\w+)`, rules) {
		if !strings.Contains(page, "# TYPE "+name+" ") {
			t.Errorf("a rule reads %s, which is not served", name)
		}
	}
}

func TestPromtoolAcceptsThePageAndTheRules(t *testing.T) {
	harness.Require(t, "promtool")
	for _, line := range []string{"check metrics", "check rules alerts.yml", "test rules alerts_test.yml"} {
		cmd := exec.CommandContext(t.Context(), "promtool", strings.Fields(line)...)
		cmd.Dir, cmd.Stdin = rulesDir, strings.NewReader(fullPage())
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", line, err, output)
		}
	}
}

func TestTheAlertsAreTestedAtPrometheusDefaultIntervals(t *testing.T) {
	intervals := captures(`interval: (\w+)`, read(t, rulesDir+"alerts_test.yml"))
	if got := slices.Compact(intervals); !slices.Equal(got, []string{"1m"}) {
		t.Errorf("the intervals are %v", got)
	}
}
