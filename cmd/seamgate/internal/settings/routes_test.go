package settings

import (
	"fmt"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/internal/admin"
)

func TestAForwardToSeveralNodesIsReadHoweverItIsWritten(t *testing.T) {
	const want = "[{:1 pg@a,b,c} {:2 s3@*}]"
	check := func(s Settings, err error, how any) { // how is whatever names the case
		t.Helper()
		if got := fmt.Sprint(s.Forward); err != nil || got != want {
			t.Errorf("%q gave %s and %v, want %s", how, got, err, want)
		}
	}
	for _, text := range []string{
		"forward: :1=pg@a,b,c,:2=s3@*",
		"forward: :1 = pg @ a, b, c, :2 = s3 @ *",
		"forward: |\n  :1=pg@a,\n  b,c\n  :2=s3@*",
		`forward: [":1=pg@a", b, c, ":2=s3@*"]`,
		"forward:\n- :1=pg@a, b c,\n- :2=s3@*",
		"forward:\n- :1=pg@a\n- b,c\n- :2: s3@*",
		"forward:\n  :1: pg@a, b, c\n  :2: s3@*",
		"forward:\n  :1: [pg@a, b, c]\n  :2: [s3@*]",
		`forward: {":1": pg@a,b,c, ":2": s3@*}`,
	} {
		s, err := load(t, text, nil)
		check(s, err, text)
	}
	for _, args := range [][]string{{"--forward", ":1=pg@a,b,c,:2=s3@*"}, {"--forward", ":1=pg@a, b, c", "--forward=:2=s3@*"}} {
		s, err := load(t, "", nil, args...)
		check(s, err, args)
	}
	s, err := load(t, "forward: :3=x@y", []string{`SEAMGATE_FORWARD=":1=pg@a, b,c, :2=s3@*"`})
	check(s, err, "the variable")
}

func TestAMistakeInARouteIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"forward: a,b":                          "is not ADDR=TARGET",
		"forward: :1=pg@a,:2":                   "is not ADDR=TARGET",
		"forward: :1=pg@a,pg@b":                 "redis@a,b for the first of two",
		"forward: :1=pg,b":                      "write pg@NODE,NODE",
		"forward: :1=pg@*,b":                    "both * and a list",
		"forward: :1=pg@a,a":                    "twice",
		"forward: :1=pg@":                       "is not SERVICE",
		"health: pg":                            "SERVICE=CHECK",
		"health: http://u:secret@h/primary?a=b": "SERVICE=CHECK",
		"health: pg=127.0.0.1:8008/primary":     "neither tcp nor an HTTP URL",
		"health: {pg: }":                        "neither tcp nor an HTTP URL",
		"health: [pg=tcp, pg=http://h]":         "two checks",
		"health-interval: 0":                    "leave --health out",
		"health-interval: -1s":                  "too short",
		"health-interval: 5":                    "a number and a unit",
		"cut-unhealthy: pg@a":                   "service",
		"proxy-protocol:\n  pg: true":           "expected one value",
	} {
		if _, err := load(t, text, nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestTheRulesOfExposedServicesAreReadAndReloaded(t *testing.T) {
	s, err := load(t, "expose: pg=h:1,s3=h:2\nforward: :1=x\nhealth:\n  pg: http://h/replica?lag=1MB\n  s3: TCP\ncut-unhealthy: pg",
		[]string{"SEAMGATE_HEALTH_INTERVAL=2 s"}, "--proxy-protocol", "s3,pg")
	const want = "[{pg http://h/replica?lag=1MB} {s3 tcp}] 2s [pg] [s3 pg] []"
	if got := fmt.Sprint(s.Health, s.HealthInterval, s.CutUnhealthy, s.ProxyProtocol, s.Warnings()); err != nil || got != want {
		t.Fatalf("got %s and %v, want %s", got, err, want)
	}
	var r admin.Reload
	defaults().Reloaded(s, &r)
	if got := fmt.Sprint(r.Applied, r.NeedsTakeover); got != "[expose forward health health-interval cut-unhealthy proxy-protocol] []" {
		t.Errorf("a reload gives %s", got)
	}
}

func TestARuleWithNoEffectGetsAWarning(t *testing.T) {
	for text, want := range map[string]string{
		"health: pq=tcp":       "--health names service pq, which is not exposed",
		"cut-unhealthy: pq":    "--cut-unhealthy names service pq, which is not exposed",
		"proxy-protocol: true": "--proxy-protocol names service true, which is not exposed",
		"cut-unhealthy: pg":    "add --health pg=CHECK",
	} {
		s, err := load(t, "expose: pg=h:1\n"+text, nil)
		if got := s.Warnings(); err != nil || len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("%q gave %q and %v, want %q", text, got, err, want)
		}
	}
}
