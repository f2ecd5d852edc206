package routes

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

// load keeps long and short connections to address busy until finish, and fails the
// test on any error. progress returns when each worker has done more.
func load(t *testing.T, address string) (progress, finish func()) {
	ctx, stop := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	rounds := make([]atomic.Int64, 4)
	for i := range rounds {
		long := open(t, address, "")
		workers.Go(func() {
			for ctx.Err() == nil {
				text := strings.Repeat(fmt.Sprint(i, rounds[i].Add(1)), 2000)
				short, err := tryOpen(t, address)
				if err == nil {
					err = short.echo(text)
					_ = short.Close()
				}
				if err == nil {
					err = long.echo(text)
				}
				if err != nil && t.Context().Err() == nil {
					t.Errorf("a connection was disturbed: %v", err)
					stop()
				}
			}
		})
	}
	finish = func() { stop(); workers.Wait() }
	t.Cleanup(finish)
	return func() {
		for i := range rounds {
			before := rounds[i].Load()
			harness.Eventually(t, "the load to move on", func() error {
				if rounds[i].Load() == before && ctx.Err() == nil {
					return fmt.Errorf("worker %d is at round %d", i, before)
				}
				return nil
			})
		}
	}, finish
}

func TestAddingAndRemovingRoutesUnderLoadDisturbsNoOtherConnection(t *testing.T) {
	t.Parallel()
	cluster, steady, extra := keyedCluster(t), harness.Address(t), harness.Address(t)
	exposes, forwards, other := "expose: pg="+serve(t, "pg"), "forward: "+steady+"=pg@a", serve(t, "other")
	a, b := startNode(t, cluster, "a", exposes), startNode(t, cluster, "b", forwards)
	cluster.WaitMembers()
	boot := b.Status().Boot
	progress, finish := load(t, steady)
	var kept []*session
	for round := range 6 {
		service := fmt.Sprint("other", round%2)
		a.reload(exposes+", "+service+"="+other, "health: "+service+"=tcp")
		b.reload(forwards + ", " + extra + "=" + service + "@*")
		kept = append(kept, open(t, extra, "other"))
		progress()
		b.reload(forwards)
		a.reload(exposes)
		wantRefused(t, extra)
		progress()
	}
	finish()
	for _, s := range kept {
		noError(t, s.echo("on a route that is gone"))
	}
	if b.Status().Boot != boot {
		t.Error("the gateway has been replaced")
	}
	b.wantMetrics(`forward_connections{address="` + extra + `",target="other0@*"} 3`)
	a.wantMetrics(`expose_connections{service="other1"} 3`)
	// The name is free again.
	noError(t, a.Attach().Handle("other0", func(context.Context, []byte) ([]byte, error) { return nil, nil }))
}

func TestAReloadThatCannotBeAppliedChangesNothing(t *testing.T) {
	t.Parallel()
	address, added, server := harness.Address(t), harness.Address(t), serve(t, "pg")
	a := startNode(t, keyedCluster(t), "a", "expose: pg="+server, "forward: "+address+"=pg")
	a.Echo("echo")
	for lines, reason := range map[string]string{
		"expose: new=" + server + "\nforward: " + added + "=new, " + server + "=new":  "address already in use",
		"expose: new=" + server + ", echo=" + server + "\nforward: " + added + "=new": "service echo on node a is taken by another client",
	} {
		a.write(lines, "join: "+harness.Address(t))
		a.wantFailure(1, []string{"reload"}, reason, "nothing has changed")
		open(t, address, "pg")
		wantRefused(t, added)
		if s := a.Status(); fmt.Sprint(s.Services) != "[echo pg]" || len(s.Seeds) > 0 {
			t.Errorf("a failed reload left %+v", s)
		}
		ln, err := a.Attach().ListenContext(harness.Context(t), "new", client.Standby())
		noError(t, err)
		noError(t, ln.Close())
	}

	a.write("expose: pg="+server, "health: pq=tcp")
	noError(t, harness.Mentions(harness.Run(t, a.Command("reload")).Stderr, "warning: --health names service pq"))
	noError(t, harness.Mentions(harness.Run(t, a.RunCommand("--check")).Stderr, "--health names service pq"))
	a.Restart(syscall.SIGTERM)
	a.WaitLog("--health names service pq")
}

func TestReloadsThatMeetTakeoversAndAStopHappenWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	steady, extra := harness.Address(t), harness.Address(t)
	exposes, forwards := "expose: pg="+serve(t, "pg"), "forward: "+steady+"=pg"
	a := startNode(t, keyedCluster(t), "a", exposes, forwards)
	progress, finish := load(t, steady)

	ctx, stop := context.WithCancel(t.Context())
	var reloader sync.WaitGroup
	defer reloader.Wait()
	defer stop()
	var applied atomic.Int64
	reloader.Go(func() {
		for round := 0; ctx.Err() == nil; round++ {
			if round%2 == 0 {
				a.write(exposes+", more=127.0.0.1:1", forwards+", "+extra+"=pg")
			} else {
				a.write(exposes, forwards)
			}
			if report, _ := (admin.Remote{Dir: a.Dir}).Reload(ctx); len(report.Applied) > 0 {
				applied.Add(1)
			}
			if s, err := a.TryStatus(); err == nil && len(s.Forwards) != len(s.Exposes) {
				t.Errorf("half a reload: %+v and %+v", s.Forwards, s.Exposes)
			}
		}
	})
	for range 5 {
		a.Start("--takeover")
		progress()
	}
	finish()
	a.Stop(syscall.SIGTERM)
	if applied.Load() == 0 {
		t.Error("no reload was applied")
	}
}
