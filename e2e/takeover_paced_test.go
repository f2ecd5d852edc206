package e2e

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/handover"
)

// pacedTakeover stops a takeover just before its pause and just before its
// decision, so that two gateways can be in the pause together.
type pacedTakeover struct {
	held    *heldTakeover
	gateway *harness.Gateway
	// A step is reached when the new process has sent it, and goes on when allowed.
	reached, allowed chan struct{}
	passing          sync.WaitGroup
	// sockets is what was handed over. Read it after finish.
	sockets []handover.Socket
}

// paceTakeover returns when the new process is about to ask for the pause.
func paceTakeover(t *testing.T, g *harness.Gateway) *pacedTakeover {
	t.Helper()
	p := &pacedTakeover{held: holdTakeover(t, g), gateway: g, reached: make(chan struct{}, 1), allowed: make(chan struct{}, 1)}
	p.pass(p.held.toNew, p.held.toOld, func(m handover.Message) {
		if m.Kind() == handover.KindFreeze || m.Kind() == handover.KindReady {
			p.reached <- struct{}{}
			select {
			case <-p.allowed:
			case <-t.Context().Done():
			}
		}
	})
	p.pass(p.held.toOld, p.held.toNew, func(m handover.Message) {
		switch m := m.(type) {
		case *handover.Sockets:
			p.sockets = append(p.sockets, m.Sockets...)
		case *handover.Endpoint:
			p.sockets = slices.DeleteFunc(p.sockets, func(s handover.Socket) bool { return slices.Contains(m.Outdated, handover.Outdated{ID: s.ID}) })
		}
	})
	harness.Receive(t, "FREEZE", p.reached)
	return p
}

func (p *pacedTakeover) pass(from, to handover.Conn, see func(handover.Message)) {
	p.passing.Go(func() {
		defer to.CloseWrite() //nolint:errcheck // That process may have gone.
		for {
			m, err := from.Receive()
			if err != nil {
				return
			}
			see(m)
			_ = to.Send(m) // the processes report a broken conversation
			handover.Discard(m)
		}
	})
}

func (p *pacedTakeover) freeze()    { p.allowed <- struct{}{} }
func (p *pacedTakeover) waitReady() { harness.Receive(p.held.t, "READY", p.reached) }
func (p *pacedTakeover) decide()    { p.allowed <- struct{}{} }

// finish requires that the old process exits 0.
func (p *pacedTakeover) finish() {
	t := p.held.t
	t.Helper()
	if state := p.gateway.Wait(); !state.Success() {
		t.Fatalf("the old process ended with %v", state)
	}
	p.passing.Wait()
	p.gateway.Process = p.held.Process
}

// waitSockets waits until the gateway holds that many forwarded and exposed connections.
func waitSockets(t testing.TB, g *harness.Gateway, want int) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%d sockets on %s", want, g.Node), func() error {
		state, err := admin.Remote{Dir: g.Dir}.Draining(t.Context())
		if err == nil && state.Sockets != want {
			err = fmt.Errorf("it has %d", state.Sockets)
		}
		return err
	})
}
