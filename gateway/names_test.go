package gateway_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/presence"
	"github.com/seamgate/seamgate/internal/rundir"
	"github.com/seamgate/seamgate/internal/tagged"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

func wantOffer(c *rawClient, offer control.Service, want string) {
	c.t.Helper()
	if got := c.offer(offer); got != want {
		c.t.Fatalf("the offer %+v is %s, want %s", offer, got, want)
	}
}

func TestOnlyAHigherEpochInTheSameFileDisplacesAHolder(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	first, second, caller := lockedClient(t, n), lockedClient(t, n), lockedClient(t, n)
	_, held := first.claim("kv", presence.Plain)
	wantOffer(first, held, "granted")
	resume := caller.connect(first, "kv")

	wantOffer(second, control.Service{Name: "kv"}, "taken")
	wantOffer(second, control.Service{Name: "kv", Epoch: 9, File: ident.New()}, "taken")
	wantOffer(second, held, "stale")
	_, higher := second.claim("kv", presence.Replace)
	wantOffer(second, higher, "granted")
	if got := first.offered(); got != "stale" {
		t.Fatalf("the displaced holder hears %s", got)
	}
	wantOffer(first, held, "stale")
	first.withdraw("kv")

	caller.connect(second, "kv")
	caller.ask(resume)
	first.request()
	// An Open goes by name, whatever instance it gives.
	caller.send(&compat.Frame{Kind: compat.Open, Path: caller.link.NewPath(), Payload: resume.Append(nil)})
	second.request()
}

func TestADetachedHolderKeepsItsNameAndItsNewChannels(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	holder := lockedClient(t, n)
	claim, offer := holder.claim("kv", presence.Plain)
	wantOffer(holder, offer, "granted")
	n.Restart()
	rival := oldClient(t, n)
	wantOffer(rival, control.Service{Name: "kv"}, "taken")
	wantOffer(rival, control.Service{Name: "kv", Epoch: 9, File: ident.New()}, "taken")
	awaitEndOfGrace(rival)
	rival.ask(rival.terms("kv", ""))
	rival.wantNotice("retry")

	claim.Release()
	awaitRefusal(rival, "kv")
	wantOffer(rival, control.Service{Name: "kv"}, "granted")
}

// awaitEndOfGrace returns once the gateway no longer waits for every missing service.
func awaitEndOfGrace(c *rawClient) { awaitRefusal(c, "missing") }

func awaitRefusal(c *rawClient, service string) {
	testwait.Until(c.t, "service "+service+" is refused", func() bool {
		c.ask(c.terms(service, ""))
		code, _ := channel.ParseDetach(c.next().Payload)
		return code == channel.NoRoute
	})
}

func TestAForwardWaitsForASuccessorAlsoThroughARestart(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "b", forwarding)
	leaving := lockedClient(t, n)
	claim, _ := leaving.claim("db", presence.Plain)
	must(t, claim.ExpectSuccessor(time.Hour))
	claim.Release()
	n.Restart()
	front, probe := dialForward(t, n), oldClient(t, n)
	awaitEndOfGrace(probe)
	probe.ask(probe.terms("db", ""))
	if text := probe.wantNotice("retry"); !strings.Contains(text, "start its successor") {
		t.Errorf("the reason is %q", text)
	}

	// A successor with no lock cannot say that it has come, so the gateway does.
	successor := serving(oldClient(t, n), "db")
	if _, terms := successor.request(); terms.Kind != channel.Stream {
		t.Errorf("the successor got %+v", terms)
	}
	must(t, front.Close())
	successor.detach()
	testwait.Until(t, "no successor is expected", func() bool {
		probe.ask(probe.terms("db", ""))
		code, _ := channel.ParseDetach(probe.next().Payload)
		return code == channel.NoRoute
	})
}

func TestAStandbyWaitsUntilAHolderWithNoLockHasNoChannelLeft(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	old, standby := serving(oldClient(t, n), "kv"), lockedClient(t, n)
	old.withdraw("kv")
	_, offer := standby.claim("kv", presence.Standby)
	for _, report := range []control.Report{
		{Channels: 1, Rows: []control.Row{{Target: "kv@a", Direct: true}}},
		{Channels: control.MaxRows + 1},
		{Channels: 2, Rows: []control.Row{{Target: "other"}, {Target: "kv@b", Opener: true}}},
	} {
		wantOffer(standby, offer, "taken")
		for _, f := range report.Frames(testbed.Receive(t, old.frames).Offset) {
			old.send(f)
		}
		old.sync()
	}
	wantOffer(standby, offer, "granted")
}

func TestAHolderKeepsItsNameWhenTheLockFileIsRemovedUnderItsGateway(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	holder := lockedClient(t, n)
	claim, _ := holder.claim("kv", presence.Plain)
	must(t, os.Remove(rundir.InstancesFile(n.Config.Dir)))
	_, err := holder.lock.Lock()
	must(t, err)
	if renewed, err := claim.Renew(); !renewed {
		t.Fatalf("the claim is not renewed: %v", err)
	}
	testwait.Until(t, "its claim in the old file is no obstacle", func() bool {
		return holder.offer(control.Service{Name: "kv", Epoch: claim.Epoch(), File: claim.File()}) == "granted"
	})
}

func TestAGatewayServesWithALockFileThatItCannotUse(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	n.Stop()
	must(t, os.WriteFile(rundir.InstancesFile(n.Config.Dir), []byte("something else"), 0o600))
	n.Restart()
	n.Serve("echo", testbed.Echo)
	wantAnswered(t, n.Attach(), "echo")
	if n.Logs.FilterMessageSnippet("cannot tell which services have died").Len() != 1 {
		t.Error("no one warning says so")
	}
}

func TestAServiceGetsTheCallersNodeFromTheHandshake(t *testing.T) {
	t.Parallel()
	a, b := linkedPair(t, keyed(t))
	service := serving(lockedClient(t, b), "kv")
	for _, n := range []*testbed.Node{a, b} {
		caller := lockedClient(t, n)
		terms := caller.terms("kv", "b")
		terms.Origin, terms.Caller = "admin", "admin"
		caller.ask(terms)
		if _, got := service.request(); got.Caller != n.Config.Name {
			t.Errorf("a caller on %s is seen as %q", n.Config.Name, got.Caller)
		}
		// Terms that fill a frame must not cost the service its link.
		terms.OpenerProof = channel.Proof{}
		list := terms.Append(nil)
		list = tagged.Bytes(list, 99, make([]byte, compat.MaxControlBytes-len(list)-3))
		caller.send(&compat.Frame{Kind: compat.Open, Path: caller.link.NewPath(), Payload: list})
		caller.wantNotice("no route")
		service.sync()
	}
}

func TestADrainLetsThroughOnlyWhatItsOwnHandlersNeed(t *testing.T) {
	t.Parallel()
	backend := listen(t)
	a, b := linkedPair(t, keyed(t), exposing(backend))
	b.Serve("backup", testbed.Echo)
	a.Serve("index", testbed.Echo)
	service := a.Attach()
	must(t, service.Handle("primary", func(ctx context.Context, req []byte) ([]byte, error) {
		a.Drain(true)
		_, remoteErr := service.Call(ctx, "backup@b", req)
		_, localErr := service.Call(ctx, "index", req)
		conn, err := service.Dial(ctx, "db")
		if err == nil {
			err = conn.Close()
		}
		return req, errors.Join(remoteErr, localErr, err)
	}))
	wantAnswered(t, b.Attach(), "primary@a")
	wantTurnedDown(t, a.Attach(), "backup@b", "draining")
	far := lockedClient(t, b)
	terms := far.terms("index", "a")
	terms.FromHandler = true
	far.ask(terms)
	far.wantNotice("no route")
}

func TestAMissingServiceAndAMissingNodeCanBeToldApart(t *testing.T) {
	t.Parallel()
	a, _ := testbed.Pair(t, keyed(t))
	c := a.Attach()
	for target, want := range map[string][2]error{"kv@b": {client.ErrNoService, client.ErrNoNode}, "kv@z": {client.ErrNoNode, client.ErrNoService}} {
		if _, err := c.Call(testbed.Context(t), target, nil); !errors.Is(err, want[0]) || errors.Is(err, want[1]) {
			t.Errorf("%s gave %v, want %v", target, err, want[0])
		}
	}
}
