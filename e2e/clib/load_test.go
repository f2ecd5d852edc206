package clib

import (
	"os"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/load"
)

func TestLong_CheckedLoadSurvivesKillsTakeoversAndRollsFrom010(t *testing.T) {
	t.Parallel()
	inC, old, today := program(t, "test/load"), release010(t), harness.Today(t)
	cluster := harness.NewCluster(t)
	cluster.UseKey()
	a, b, c := cluster.Add("a"), cluster.Add("b"), cluster.Add("c")
	for _, g := range cluster.Gateways {
		g.Build = old
		g.Start()
	}
	cluster.WaitMembers()
	targets := []string{"load@a", "load@b", "load@c"}
	all := harness.Load{a.LoadWith(inC, targets), b.LoadWith(inC, targets), c.Load(today, targets)}
	all.Start()
	for _, build := range []harness.Build{today, old} {
		for _, g := range []*harness.Gateway{a, b} {
			g.Build = build
			g.Start("--takeover")
			all.Progress()
			g.Restart(syscall.SIGKILL)
			all.Progress()
		}
	}
	all.Finish()
}

func TestLong_CAndTheLibraryOf010LoadEachOther(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	all := harness.Load{a.LoadWith(program(t, "test/load"), []string{"load@b"}), b.Load(release010(t), []string{"load@a"})}
	all.Start()
	a.Restart(syscall.SIGKILL)
	all.Progress()
	all.Finish()
}

// The senders' own counts are the check: an echo has no report.
func TestLong_AGoServiceIsReplacedByACOneAndBackWithNoFailedCall(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	holder, targets := b.Echo("echo"), []string{"echo@b"}
	all := harness.Load{a.LoadWith(program(t, "test/load"), targets), b.Load(harness.Today(t), targets, "-rest", "1ms")}
	all.Start()
	for _, mode := range []string{"--replace", "--standby"} {
		args := []string{"serve", "echo", "--echo", mode}
		for i := range 2 {
			cmd := seamgateC(t, b, args...)
			if i == 1 {
				cmd = b.Command(args...)
			}
			next := harness.Start(t, []string{"c", "go"}[i]+mode, cmd)
			if mode == "--standby" {
				next.WaitLog("waiting for the holder")
				holder.Signal(syscall.SIGTERM)
			}
			wantCleanExit(t, holder)
			holder = next
			all.Progress()
		}
	}
	sent, _ := load.Total(all[0].Report(), all[1].Report())
	if sent.Errors > 0 {
		t.Fatal(sent.FirstError)
	}
}

func TestLong_ACServiceKeepsItsNameWithNoGatewayAndThroughAWipe(t *testing.T) {
	t.Parallel()
	g := harness.NewCluster(t).Start("a")
	service := harness.Start(t, "echo", seamgateC(t, g, "serve", "echo", "--echo"))
	g.WaitService("echo")
	service.Freeze()
	g.Restart(syscall.SIGKILL)
	noError(t, harness.Mentions(harness.Run(t, g.Command("serve", "echo", "--echo")).Stderr, "is taken"))
	g.Stop(syscall.SIGKILL)
	noError(t, os.RemoveAll(g.Dir))
	g.Start()
	service.Signal(syscall.SIGCONT)
	g.WaitService("echo")
	harness.Output(t, g.Command("call", "echo"))
	service.Stop(syscall.SIGTERM)
}
