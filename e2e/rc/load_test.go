//go:build lab

package rc

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/seamgate/seamgate/e2e/lab"
	"github.com/seamgate/seamgate/internal/load"
)

// traffic is checked calls and one-way messages between all pairs of nodes.
type traffic struct {
	s       *scene
	loaders []*lab.Process
}

func (c *cluster) startTraffic() *traffic {
	c.s.Helper()
	t := &traffic{s: c.s}
	for _, n := range c.nodes {
		var targets []string
		for _, peer := range c.nodes {
			if peer != n {
				targets = append(targets, "load@"+peer.name)
			}
		}
		t.loaders = append(t.loaders, c.s.start(n.host, "load", "-dir", n.dir, "-name", n.name, "-serve", "load",
			"-targets", strings.Join(targets, ","), "-rest", "100ms", "-max-size", "100000"))
	}
	t.reports()
	for _, n := range c.nodes {
		n.awaitMembers()
	}
	t.ask("start")
	t.progress()
	return t
}

func (t *traffic) reports() []load.Report {
	t.s.Helper()
	reports := make([]load.Report, len(t.loaders))
	for i, p := range t.loaders {
		line, err := p.ReadLine(t.s.ctx)
		t.s.must(err)
		t.s.must(json.Unmarshal([]byte(line), &reports[i]))
	}
	return reports
}

func (t *traffic) ask(command string) []load.Report {
	t.s.Helper()
	for _, p := range t.loaders {
		p.WriteLine(command)
	}
	return t.reports()
}

// progress waits until each sender has begun and finished a call and a burst
// toward each target. The first of each to finish may have begun earlier.
func (t *traffic) progress() {
	const burstMessages = 8
	t.s.Helper()
	before := t.ask("report")
	t.s.eventually(func() (stuck error) {
		for i, report := range t.ask("report") {
			for target, now := range report.Sent {
				if now.Errors > 0 {
					t.s.Fatalf("%d operations failed, the first: %s", now.Errors, now.FirstError)
				}
				if then := before[i].Sent[target]; now.Calls < then.Calls+2 || now.Messages < then.Messages+2*burstMessages {
					stuck = fmt.Errorf("toward %s the load went from %+v to %+v", target, then, now)
				}
			}
		}
		return stuck
	})
}

// finish fails the test on any error, loss, repeat or reordering.
func (t *traffic) finish() {
	t.s.Helper()
	t.ask("stop")
	reports := t.ask("report")
	t.s.must(load.Check(reports...))
	sent, _ := load.Total(reports...)
	t.s.Logf("%d calls and %d one-way messages arrived once and in order; the longest pause was %v", sent.Calls, sent.Messages, sent.LongestPause)
}
