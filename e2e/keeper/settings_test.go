package keeper

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

// changedRoutes are forwards that one configuration has and the next changes.
type changedRoutes struct {
	same, removed, moved, retargeted, added *route
	// movedTo and newTarget are moved and retargeted as they are afterwards.
	movedTo, newTarget *route
}

func (b *bed) addChangedRoutes(network string) changedRoutes {
	exposed := func() *route {
		r := b.newRoute(network)
		b.far.Flags = append(b.far.Flags, "--expose", r.expose())
		return r
	}
	c := changedRoutes{same: exposed(), removed: exposed(), moved: exposed(), retargeted: exposed(), added: exposed(), newTarget: exposed()}
	c.movedTo = new(*c.moved)
	c.movedTo.address, c.newTarget.address = b.newRoute(network).address, c.retargeted.address
	return c
}

func (c changedRoutes) before() []*route { return []*route{c.same, c.removed, c.moved, c.retargeted} }
func (c changedRoutes) after() []*route  { return []*route{c.added, c.newTarget, c.movedTo, c.same} }

func writeForwards(t *testing.T, file string, routes []*route) {
	t.Helper()
	var text strings.Builder
	text.WriteString("forward:\n")
	for _, r := range routes {
		fmt.Fprintf(&text, "  - %q\n", r.forward())
	}
	noError(t, os.WriteFile(file, []byte(text.String()), 0o600))
}

func TestChangedForwardsKeepTheirOpenConnections(t *testing.T) {
	t.Parallel()
	for how, apply := range map[string]func(t *testing.T, g *harness.Gateway){
		"next boot": func(_ *testing.T, g *harness.Gateway) { g.Restart(syscall.SIGKILL) },
		"reload":    func(t *testing.T, g *harness.Gateway) { harness.Output(t, g.Command("reload")) },
	} {
		for _, network := range networks {
			t.Run(how+"/"+network, func(t *testing.T) {
				t.Parallel()
				b, file := newBed(t), harness.Dir(t)+"/seamgate.yaml"
				c := b.addChangedRoutes(network)
				writeForwards(t, file, c.before())
				b.near.Flags = []string{"--config", file}
				b.start()
				pairs := connectEach(c.before()...)

				writeForwards(t, file, c.after())
				apply(t, b.near)
				c.removed.wantRefused()
				c.moved.wantRefused()
				exchange(pairs...)
				pairs = append(pairs, connectEach(c.after()...)...)

				// The keeper must have the new listeners, and none of the old.
				b.near.Stop(syscall.SIGKILL)
				waiting := c.added.dial()
				c.removed.wantRefused()
				b.near.Start()
				finish(c.added.accept(waiting))

				writeForwards(t, file, c.before())
				apply(t, b.near)
				finish(append(pairs, connectEach(c.before()...)...)...)
				waitHeld(t, b.near, 0)
			})
		}
	}
}

func TestAnExposedServiceThatIsGoneKeepsItsOpenConnections(t *testing.T) {
	t.Parallel()
	b, routes := startBed(t)
	pairs := connectEach(routes...)
	b.far.Flags = nil
	b.far.Restart(syscall.SIGKILL)
	exchange(pairs...)
	b.far.Restart(syscall.SIGKILL)
	finish(pairs...)
}

func TestTheNextBootMayHaveAnotherMemoryWireAndAddress(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	traffic := b.addTraffic()
	b.start()
	traffic.start(newSeed(t))
	for _, flags := range [][]string{{"--memory", "64MiB", "--wire", "1"}, {"--memory", "1GiB", "--transports", "tcp"}} {
		for _, g := range b.cluster.Gateways {
			g.Stop(syscall.SIGKILL)
			g.Listen = harness.Address(t)
			g.Start(flags...)
			traffic.progress()
		}
	}
	traffic.finish()
}

func TestABootUnderAnotherNameResetsTheConnections(t *testing.T) {
	t.Parallel()
	// The far ends wait out the window, for a node that does not come back.
	b, routes := startBed(t, "--resume-window", "4s")
	pairs := connectEach(routes...)
	b.near.Stop(syscall.SIGKILL)
	b.near.Node = "other"
	b.near.Start()
	wantCut(pairs...)
	b.near.WaitLog("cannot be recovered", "near", "other")
	b.near.WaitMembers(b.far)
	finish(connectEach(routes...)...)
}

func TestABootThatFailsLeavesTheConnectionsToTheNext(t *testing.T) {
	t.Parallel()
	b, routes := startBed(t)
	pairs := connectEach(routes...)
	taken := routes[0].backend.Addr().String()
	b.near.Stop(syscall.SIGKILL)
	waiting := routes[0].dial()
	for _, mistake := range [][]string{{"--forward", taken + "=any@far"}, {"--listen", taken}, {"--http", taken}} {
		if result := harness.Run(t, b.near.RunCommand(mistake...)); result.Code != 1 || !strings.Contains(result.Stderr, taken) {
			t.Fatalf("%q gave %+v", mistake, result)
		}
	}
	b.near.Start()
	finish(append(pairs, routes[0].accept(waiting))...)
}
