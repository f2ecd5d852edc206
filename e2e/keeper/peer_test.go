package keeper

import (
	"os"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/rundir"
)

// takeOver requires that the old process exits 0.
func takeOver(t *testing.T, g *harness.Gateway, build harness.Build) {
	t.Helper()
	old := g.Process
	g.Build = build
	g.Start("--takeover")
	if state := old.Wait(); !state.Success() {
		t.Fatalf("the old process ended with %v", state)
	}
}

func TestLong_TakeoversToAndFromTheFirstReleaseWorkWithAKeeper(t *testing.T) {
	t.Parallel()
	old, today := firstRelease(t), harness.Today(t)
	old.Seamgate(t)
	b, routes := startBed(t)
	lasting := connectEach(routes...)
	for _, g := range b.cluster.Gateways {
		ending := connectEach(routes[0], routes[0], routes[1])
		takeOver(t, g, old)
		if held := g.Keeper.Descriptors("/memfd:"); len(held) > 0 {
			t.Fatalf("under a gateway that knows no keeper, the keeper has the journal %q", held)
		}
		// A reset that is lost with a link takes the resume window, so the channels resume first.
		b.near.WaitLink(b.far, "shm", 2)
		b.far.WaitLink(b.near, "shm", 2)
		exchange(ending...)
		// That gateway only closes, so a copy would hold these ends back.
		noError(t, reset(ending[0].client.socket))
		ending[0].server.wantCut()
		noError(t, reset(ending[1].server.socket))
		ending[1].client.wantCut()
		finish(ending[2])
		lasting = append(lasting, connectEach(routes...)...)

		takeOver(t, g, today)
		g.WaitKeeper()
		g.Restart(syscall.SIGKILL)
		exchange(lasting...)
	}
	finish(lasting...)
}

func TestLong_AFailedTakeoverByTheFirstReleaseLeavesTheConnectionsProtected(t *testing.T) {
	t.Parallel()
	old, today := firstRelease(t), harness.Today(t)
	old.Seamgate(t)
	b, routes := startBed(t)
	pairs := connectEach(routes...)

	b.near.Keeper.Freeze()
	b.near.Build = old
	if result := harness.Run(t, b.near.RunCommand("--takeover")); result.Code != 1 {
		t.Fatalf("with a keeper that cannot let go, the takeover gave %+v", result)
	}
	b.near.WaitLog("the keeper has not let go")
	exchange(pairs...)
	b.near.Keeper.Signal(syscall.SIGCONT)
	b.near.WaitKeeper()
	b.near.Build = today
	b.near.Restart(syscall.SIGKILL)
	finish(pairs...)
}

func TestLong_AGatewayIsKilledWhileTheFarOneHasTheFirstRelease(t *testing.T) {
	t.Parallel()
	old := firstRelease(t)
	old.Seamgate(t)
	for i, name := range []string{"forwarding", "exposing"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBed(t)
			routes := b.addRoutes()
			g := b.cluster.Gateways[i]
			b.cluster.Gateways[1-i].Build = old
			b.near.Start()
			b.far.Start()
			g.StartKeeper()
			g.WaitKeeper()
			b.cluster.WaitMembers()
			pairs := connectEach(routes...)
			killUnder(g, pairs)
			finish(pairs...)
		})
	}
}

// killUnder ends a gateway in each way, with bytes on their way.
func killUnder(g *harness.Gateway, pairs []pair) {
	sendAll := func() {
		for _, p := range pairs {
			p.client.send()
			p.server.send()
		}
	}
	for _, stop := range []func(){func() { g.Stop(syscall.SIGKILL) }, func() { g.Stop(syscall.SIGTERM) }, func() { g.Crash() }} {
		sendAll()
		stop()
		g.Start()
		sendAll()
		for _, p := range append(pairs, pairs...) {
			p.client.receive()
			p.server.receive()
		}
	}
}

func TestALibraryPeerKeepsItsStreamsThroughKills(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	// Each gateway has a socket whose far end is a client of the other gateway, and one of its own.
	toFar, toNear, exposed := b.newRoute("tcp"), b.newRoute("tcp"), b.newRoute("tcp")
	b.near.Flags = []string{"--forward", toFar.address + "=library@far", "--forward", toNear.address + "=library@near"}
	b.far.Flags = []string{"--expose", exposed.expose()}
	b.start()
	var pairs []pair
	for i, g := range b.cluster.Gateways {
		library := g.Attach()
		listener, err := library.Listen("library")
		noError(t, err)
		g.WaitService("library")
		client := []*route{toNear, toFar}[i].dial()
		conn, err := listener.Accept()
		pairs = append(pairs, join(client, newEnd(t, conn, err)))

		conn, err = library.Dial(harness.Context(t), exposed.service+"@far")
		pairs = append(pairs, exposed.accept(newEnd(t, conn, err)))
	}
	exchange(pairs...)
	killUnder(b.near, pairs)
	killUnder(b.far, pairs)
	b.killBoth()
	finish(pairs...)
}

// A successor that cannot reach the keeper leaves it with its predecessor's journal.
func TestAJournalThatHasFallenBehindIsNeverUsed(t *testing.T) {
	t.Parallel()
	b, routes := startBed(t)
	p := routes[0].connect()
	waitHeld(t, b.near, 1)
	b.near.Keeper.Freeze()
	socket := rundir.KeeperSocket(b.near.Dir)
	noError(t, os.Rename(socket, socket+".aside"))
	takeOver(t, b.near, b.near.Build)
	exchange(p)
	b.near.Stop(syscall.SIGKILL)

	noError(t, os.Rename(socket+".aside", socket))
	b.near.Keeper.Signal(syscall.SIGCONT)
	b.near.Start()
	noError(t, harness.Mentions(b.near.Log(), "the journal is void"))
	wantCut(p)
}
