package harness

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/seamgate/seamgate/internal/load"
)

const (
	// LoadService is the service that each load process offers.
	LoadService = "load"
	// A burst of the load has this many one-way messages.
	burstMessages = 8
)

// lightLoad leaves the processors to the gateways, and to other tests.
var lightLoad = []string{"-rest", "40ms", "-max-size", "100000"}

// Loader is a process that sends checked load, and serves it.
type Loader struct {
	*Process
	commands *os.File
	answers  *os.File
	decoder  *json.Decoder
}

// Load attaches a process built on the client library of build. It serves
// LoadService at once, and sends to the targets after Load.Start. The flags are
// those of internal/load/cmd.
func (g *Gateway) Load(build Build, targets []string, flags ...string) *Loader {
	g.t.Helper()
	return g.LoadWith(build.Program(g.t, loadPackage), targets, flags...)
}

// LoadWith is Load for any program that behaves as internal/load/cmd does.
func (g *Gateway) LoadWith(program string, targets []string, flags ...string) *Loader {
	g.t.Helper()
	cmd := exec.Command(program,
		"-dir", g.Dir, "-name", g.Node, "-serve", LoadService, "-targets", strings.Join(targets, ","))
	cmd.Args = append(append(cmd.Args, lightLoad...), flags...)
	stdin, commands := pipe(g.t)
	answers, stdout := pipe(g.t)
	cmd.Stdin, cmd.Stdout = stdin, stdout
	l := &Loader{Process: Start(g.t, "load-"+g.Node, cmd), commands: commands, answers: answers, decoder: json.NewDecoder(answers)}
	_, _ = stdin.Close(), stdout.Close()
	l.answer("attach")
	g.WaitService(LoadService)
	return l
}

func pipe(t testing.TB) (r, w *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	must(t, err)
	scopeOf(t).hold(r)
	scopeOf(t).hold(w)
	return r, w
}

// Report returns the process's own counts so far.
func (l *Loader) Report() load.Report {
	l.t.Helper()
	return l.ask("report")
}

func (l *Loader) ask(command string) load.Report {
	l.t.Helper()
	if _, err := fmt.Fprintln(l.commands, command); err != nil {
		l.t.Fatalf("tell %s to %s: %v", l.name, command, err)
	}
	return l.answer(command)
}

func (l *Loader) answer(command string) load.Report {
	l.t.Helper()
	must(l.t, l.answers.SetReadDeadline(time.Now().Add(Patience)))
	var report load.Report
	if err := l.decoder.Decode(&report); err != nil {
		l.t.Fatalf("waiting for %s to %s: %v", l.name, command, err)
	}
	return report
}

// Load is all the processes that take part in one checked load.
type Load []*Loader

// AllPairs starts a load from each gateway to every other one, on the client
// library that library gives for it, and waits for its first progress.
func AllPairs(gateways []*Gateway, library func(*Gateway) Build, flags ...string) Load {
	gateways[0].t.Helper()
	var all Load
	for _, g := range gateways {
		var targets []string
		for _, peer := range gateways {
			if peer != g {
				targets = append(targets, LoadService+"@"+peer.Node)
			}
		}
		all = append(all, g.Load(library(g), targets, flags...))
	}
	all.Start()
	return all
}

// Load starts a load between all pairs of gateways on today's client library.
func (c *Cluster) Load(flags ...string) Load {
	c.t.Helper()
	return AllPairs(c.Gateways, func(*Gateway) Build { return Today(c.t) }, flags...)
}

// Start has every process begin to send, and waits for progress.
func (all Load) Start() {
	all[0].t.Helper()
	for _, l := range all {
		l.ask("start")
	}
	all.Progress()
}

// Progress waits until every sender has, toward each of its targets, both begun
// and finished a call and a flushed burst of one-way messages. An operation that
// has failed ends the test.
func (all Load) Progress() {
	t := all[0].t
	t.Helper()
	before := all.reports()
	for i, l := range all {
		Eventually(t, "progress of "+l.name, func() error {
			t.Helper()
			var stuck error
			for target, now := range l.Report().Sent {
				if now.Errors > 0 {
					t.Fatalf("%d operations failed, the first: %s", now.Errors, now.FirstError)
				}
				// The first of each to finish may have begun earlier.
				if then := before[i].Sent[target]; now.Calls < then.Calls+2 || now.Messages < then.Messages+2*burstMessages {
					stuck = fmt.Errorf("toward %s it went from %+v to %+v", target, then, now)
				}
			}
			return stuck
		})
	}
}

// Finish stops the senders, and fails the test unless the counts of senders and
// services agree and show no error, loss, repeat or reordering.
func (all Load) Finish() load.Sent {
	t := all[0].t
	t.Helper()
	for _, l := range all {
		l.ask("stop")
	}
	reports := all.reports()
	if err := load.Check(reports...); err != nil {
		t.Fatalf("%v\nreports: %+v", err, reports)
	}
	sent, _ := load.Total(reports...)
	t.Logf("%d calls and %d one-way messages arrived once and in order; the longest pause was %v",
		sent.Calls, sent.Messages, sent.LongestPause.Round(time.Millisecond))
	return sent
}

func (all Load) reports() []load.Report {
	all[0].t.Helper()
	reports := make([]load.Report, len(all))
	for i, l := range all {
		reports[i] = l.Report()
	}
	return reports
}
