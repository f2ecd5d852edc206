package takeover

import (
	"runtime"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/internal/testwait"
)

func TestAHoldFailsDuringATakeover(t *testing.T) {
	g := startGateway(t, nil)
	conn := g.offered(false)
	if _, err := g.Hold(); err == nil || !strings.Contains(err.Error(), "a takeover is in progress") {
		t.Fatalf("Hold gave %v", err)
	}
	_ = conn.Close()
	g.wantCalls()
	release, err := g.Hold()
	if err != nil {
		t.Fatal(err)
	}
	release()
}

func TestATakeoverAndAStopWaitForAHold(t *testing.T) {
	for _, act := range []func(*fakeGateway){
		func(g *fakeGateway) { conn, _ := g.hello(false); _ = conn.Close() },
		func(g *fakeGateway) { g.End() },
	} {
		g, done := startGateway(t, nil), make(chan struct{})
		release, err := g.Hold()
		if err != nil {
			t.Fatal(err)
		}
		go func() { act(g); g.record("went on"); close(done) }()
		testwait.Until(t, "it waits, or has gone on", func() bool {
			select {
			case <-done:
				return true
			default:
				stacks := make([]byte, 1<<20)
				return strings.Contains(string(stacks[:runtime.Stack(stacks, true)]), "awaitRelease")
			}
		})
		g.record("release")
		release()
		<-done
		g.wantCalls("release", "went on")
	}
}
