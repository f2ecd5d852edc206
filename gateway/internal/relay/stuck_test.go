package relay

import (
	"testing"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
)

// keepAsking has each channel ask once a second, as one with no path does.
func (r *rig) keepAsking(seconds int, kind compat.Kind, channels ...byte) {
	for range seconds {
		for _, id := range channels {
			terms := channel.Terms{Target: ident.Target{Service: "kv"}, Channel: ident.ID{id}, ResumeWindow: time.Minute}
			r.in.Frame(&compat.Frame{Kind: kind, Path: r.in.NewPath(), Payload: terms.Append(nil)})
		}
		r.in.EndBatch()
		r.now += time.Second
		r.Retry()
	}
}

func (r *rig) wantStuck(want uint64) {
	r.t.Helper()
	if got := r.Stats().Stuck; got != want {
		r.t.Fatalf("at %v, %d channels have been stuck, want %d", r.now, got, want)
	}
}

func TestAChannelCountsAsStuckOnceAfterHalfItsResumeWindow(t *testing.T) {
	for name, route := range map[string]Route{"parked": {Wait: true}, "refused": {}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.route = route
			r.keepAsking(29, compat.Resume, 1, 2)
			r.wantStuck(0)
			r.keepAsking(2, compat.Resume, 1, 2)
			r.wantStuck(2)
			r.keepAsking(29, compat.Resume, 1, 2)
			r.wantStuck(2)
		})
	}
}

func TestShortWaitsAndNewChannelsAreNotStuck(t *testing.T) {
	r := newRig(t)
	open := r.route
	r.route = Route{Wait: true}
	r.keepAsking(40, compat.Open, 1)
	r.keepAsking(20, compat.Resume, 1)
	r.keepAsking(6, compat.Resume) // it has found a direct link
	r.keepAsking(20, compat.Resume, 1)
	r.route = open
	r.keepAsking(1, compat.Resume, 1)
	r.route = Route{Wait: true}
	r.keepAsking(20, compat.Resume, 1)
	r.wantStuck(0)
}

func TestTheChannelsThatAreFollowedAreBoundedAndForgotten(t *testing.T) {
	r := newRig(t)
	r.route = Route{}
	if r.keepAsking(1, compat.Resume, 1, 2, 3, 4); len(r.waits.byChannel) != r.maxPaths {
		t.Errorf("%d are followed", len(r.waits.byChannel))
	}
	if r.keepAsking(10, compat.Resume); r.waits.byChannel != nil {
		t.Errorf("%d are left", len(r.waits.byChannel))
	}
}
