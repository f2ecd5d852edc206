package routes

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

func TestTheOperatorSeesAndCutsConnectionsOfAChangedRoute(t *testing.T) {
	t.Parallel()
	cluster, pg, s3 := keyedCluster(t), harness.Address(t), harness.Address(t)
	startNode(t, cluster, "a", "expose: pg="+serve(t, "a")+", s3="+serve(t, "s3"))
	b := startNode(t, cluster, "b", "expose: pg="+serve(t, "b"))
	c := startNode(t, cluster, "c", "forward: "+pg+"=pg@a,b, "+s3+"=s3@a")
	cluster.WaitMembers()
	first, second, bystander := open(t, pg, "a"), open(t, pg, "a"), open(t, s3, "s3")
	noError(t, first.echo("four"))
	before := c.connections()[0]

	c.reload("forward: " + pg + "=pg@b, " + s3 + "=s3@a")
	third := open(t, pg, "b")
	c.Start("--takeover")
	noError(t, first.echo("five."))
	got := c.connections()[0]
	want := admin.Connection{
		ID: before.ID, Kind: admin.Forwarded, Address: pg, Client: first.LocalAddr().String(), Origin: "c", Target: "pg@a,b", Node: "a",
		State: admin.Open, Removed: true, AgeSeconds: max(got.AgeSeconds, before.AgeSeconds), SentBytes: 11, ReceivedBytes: 13,
	}
	if got != want {
		t.Errorf("the connection is %+v, want %+v", got, want)
	}
	noError(t, harness.Mentions(c.run("connections"), got.ID, got.Client, "removed forward", "pg@a,b"))
	labels := `{address="` + pg + `",target="pg@a,b"}`
	c.wantMetrics("forward_connections"+labels+" 2", "forward_sent_bytes_total"+labels+" 11", "forward_received_bytes_total"+labels+" 15")
	b.wantMetrics(`expose_sent_bytes_total{service="pg"} 2`, `expose_received_bytes_total{service="pg"} 0`)
	if f := c.Status().Forwards; len(f) != 3 || !f[2].Removed || f[2].Connections != 2 {
		t.Errorf("the forwards are %+v", f)
	}

	c.wantFailure(2, []string{"cut"}, "say what to cut")
	c.wantFailure(2, []string{"cut", "--service", ""}, "service")
	c.wantFailure(2, []string{"cut", "pg@a"}, "write --target pg@a")
	c.wantFailure(1, []string{"cut", "0", got.ID}, "has the id 0:")
	first.wantReset(t)
	noError(t, harness.Mentions(c.run("cut", "--target", "pg@a"), "cut 1 connection\n"))
	second.wantReset(t)
	noError(t, harness.Mentions(b.run("cut", "--service", "pg", "--json"), third.LocalAddr().String()))
	third.wantReset(t)
	noError(t, bystander.echo("still here"))
	if f := c.Status().Forwards; len(f) != 2 {
		t.Errorf("the forwards are %+v", f)
	}
}

func TestADrainCutsConnectionsAndChannelsThatOutstayIt(t *testing.T) {
	t.Parallel()
	cluster, address := keyedCluster(t), harness.Address(t)
	a, b := startNode(t, cluster, "a", "expose: pg="+serve(t, "a")), startNode(t, cluster, "b", "forward: "+address+"=pg@a")
	cluster.WaitMembers()
	begun, ended := make(chan struct{}), make(chan error, 1)
	noError(t, a.Attach().Handle("stuck", func(ctx context.Context, _ []byte) ([]byte, error) {
		close(begun)
		<-ctx.Done()
		return nil, ctx.Err()
	}))
	caller, s := b.Attach(), open(t, address, "a")
	go func() { _, err := caller.Call(t.Context(), "stuck@a", nil); ended <- err }()
	harness.Receive(t, "the call to begin", begun)

	a.wantFailure(2, []string{"drain", "--cut-after", "1m", "--timeout", "1s"}, "before --cut-after")
	patient := harness.Start(t, "drain", a.Command("drain", "--cut-after", "1h"))
	harness.Eventually(t, "the drain to begin", func() error {
		if d, err := (admin.Remote{Dir: a.Dir}).Draining(t.Context()); err != nil || !d.Draining {
			return fmt.Errorf("it is %+v (%w)", d, err)
		}
		return nil
	})
	noError(t, s.echo("not cut yet"))
	noError(t, harness.Mentions(a.run("drain", "--cut-after", "100ms"), "cut 1 connection and 1 other channel"))
	s.wantReset(t)
	if err := harness.Receive(t, "the call to end", ended); !errors.Is(err, client.ErrOutcomeUnknown) {
		t.Errorf("the call gave %v", err)
	}
	if state := patient.Wait(); !state.Success() {
		t.Errorf("the other drain ended with %v", state)
	}
}

func TestConnectionsPassToAndFromAnOldRelease(t *testing.T) {
	t.Parallel()
	first, second, exposes := harness.Address(t), harness.Address(t), "expose: pg="+serve(t, "pg")
	a := addNode(t, keyedCluster(t), "a", exposes, "forward: "+first+"=pg")
	a.Build = oldRelease(t)
	a.Start()
	early := open(t, first, "pg")
	for _, args := range [][]string{{"connections"}, {"cut", "--service", "pg"}, {"drain", "--cut-after", "0"}} {
		a.wantFailure(1, args, "the gateway in "+a.Dir, "upgrade it")
	}
	noError(t, open(t, first, "pg").Close()) // it has not begun to drain

	a.Build = harness.Today(t)
	a.write(exposes, "health: pg=tcp", "cut-unhealthy: pg", "forward: "+second+"=pg@gone,a")
	a.Start("--takeover")
	late := open(t, second, "pg")
	noError(t, early.echo("new"))

	a.Build = oldRelease(t)
	a.write(exposes)
	a.Start("--takeover")
	noError(t, errors.Join(early.echo("old"), late.echo("old")))

	a.Build = harness.Today(t)
	a.Start("--takeover")
	noError(t, errors.Join(early.echo("new"), late.echo("new")))
	noError(t, harness.Mentions(a.run("connections"), early.LocalAddr().String(), late.LocalAddr().String(), "pg@gone,a"))
	a.run("cut", "--target", "pg@gone,a")
	late.wantReset(t)
	noError(t, early.echo("still here"))
}
