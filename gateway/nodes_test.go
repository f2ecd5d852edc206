package gateway_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

func TestPingMakesTheLinkAndNeedsNoService(t *testing.T) {
	t.Parallel()
	a, _ := testbed.Pair(t)
	if l := a.Link("b"); l.Node != "" {
		t.Fatalf("a link was made with no demand: %+v", l)
	}
	pong, err := admin.Remote{Dir: a.Config.Dir}.Ping(testbed.Context(t), "b", 0)
	if err != nil || pong.Wire != int(a.Config.Wire.Max) || pong.RoundTripMicros <= 0 || pong.Transport == "" {
		t.Fatalf("got %+v, error %v", pong, err)
	}
	if _, err := a.Ping(testbed.Context(t), "z"); err == nil || !strings.Contains(err.Error(), "knows no node z") {
		t.Errorf("an unknown node: %v", err)
	}
}

func TestOnlyANodeThatIsGoneCanBeForgotten(t *testing.T) {
	t.Parallel()
	a, b := testbed.Pair(t)
	remote, ctx := admin.Remote{Dir: a.Config.Dir}, testbed.Context(t)
	if err := remote.Forget(ctx, "b"); err == nil || !strings.Contains(err.Error(), "is alive") {
		t.Fatalf("a live node: %v", err)
	}
	b.Stop()
	testwait.Until(t, "b is gone", func() bool { return a.Member("b").State != admin.Alive })
	if err := remote.Forget(ctx, "b"); err != nil || a.Member("b").Node != "" {
		t.Fatalf("b is listed as %+v, error %v", a.Member("b"), err)
	}
	b.Restart()
	testwait.Until(t, "b has joined again", func() bool { return a.Member("b").State == admin.Alive })
}

func TestANodeIsNotSettledWhileAChannelWaitsToResume(t *testing.T) {
	t.Parallel()
	a, b := testbed.Pair(t)
	entered, release := make(chan struct{}), make(chan struct{})
	b.Serve("svc", func(context.Context, []byte) ([]byte, error) {
		close(entered)
		<-release
		return nil, nil
	})
	c, result, gate := a.Attach(), make(chan error, 1), admin.Gate{Settled: true}
	go func() {
		_, err := c.Call(testbed.Context(t), "svc@b", nil)
		result <- err
	}()
	testbed.Receive(t, entered)
	b.Stop()
	testwait.Until(t, "status says what the channel waits on", func() bool {
		s := a.StatusWithChannels()
		return gate.Check(s) != nil && slices.ContainsFunc(s.Channels, func(c admin.Channel) bool {
			return c.Target == "svc@b" && strings.HasPrefix(c.WaitsOn, "a new path")
		})
	})
	b.Restart()
	testwait.Until(t, "a is settled", func() bool { return gate.Check(a.Status()) == nil })
	close(release)
	if err := testbed.Receive(t, result); err != nil {
		t.Error(err)
	}
}
