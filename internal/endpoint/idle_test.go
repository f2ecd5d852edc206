package endpoint_test

import (
	"testing"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/endpoint/endpointtest"
)

// idler is an echo that counts its ticks.
type idler struct {
	echo
	ticks int
}

func (i *idler) Tick(time.Duration) bool {
	i.ticks++
	return false
}

func (*idler) Idle() bool { return true }

func newIdleRig(t *testing.T) (*endpointtest.Rig, *idler) {
	owner := new(idler)
	r := endpointtest.New(func(channel.Terms) (endpoint.Acceptor, error) { return owner, nil })
	r.Feed(open(2, 1))
	r.Pass(time.Second)
	owner.ticks = 0
	if r.Pass(time.Hour); owner.ticks != 0 || owner.conn.Phase() != channel.Flowing {
		t.Fatalf("an idle channel had %d ticks, and is in phase %d", owner.ticks, owner.conn.Phase())
	}
	r.Sent()
	return r, owner
}

func TestAnIdleChannelHasNoTicksUntilItWaitsForSomething(t *testing.T) {
	for name, wake := range map[string]func(*endpointtest.Rig, *idler){
		"an answer": func(r *endpointtest.Rig, _ *idler) {
			r.Feed(compat.Frame{Kind: compat.Data, Path: 2, Payload: []byte("x")})
		},
		"a write": func(r *endpointtest.Rig, owner *idler) { r.Do(func() { owner.conn.Write(nil, []byte("x")) }) },
		"a path":  func(r *endpointtest.Rig, _ *idler) { r.Relink() },
	} {
		r, owner := newIdleRig(t)
		wake(r, owner)
		if r.Pass(endpointtest.ResumeWindow - time.Second); owner.endings != 0 {
			t.Errorf("%s: the idle time counted against the resume window", name)
		}
		if r.Pass(2 * time.Second); owner.endings != 1 || owner.conn.Ending().Code != channel.Expired {
			t.Errorf("%s: the channel did not expire", name)
		}
	}
}
