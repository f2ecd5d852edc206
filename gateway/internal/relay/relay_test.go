package relay

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/link"
)

var kindNames = map[compat.Kind]string{
	compat.Data: "data", compat.Open: "open", compat.Resume: "resume", compat.Detach: "detach", compat.End: "end", compat.Slow: "slow", 200: "novel",
}

// testLink keeps a transcript of the frames that were sent and flushed on it.
type testLink struct {
	*Port
	lastPath        uint64
	pressure        link.Pressure
	victims         []uint64
	queued, flushed []string
}

func (l *testLink) Lend(f *compat.Frame) link.Pressure { return l.Send(f) }

func (l *testLink) NewPath() uint64 {
	l.lastPath += 2
	return l.lastPath
}

func (l *testLink) Send(f *compat.Frame) link.Pressure {
	line := fmt.Sprint(kindNames[f.Kind], " ", f.Path)
	if f.Kind == compat.Detach {
		code, text := channel.ParseDetach(f.Payload)
		line += fmt.Sprintf(" %s: %s", []string{"broken", "shed", "no route"}[code], text)
	}
	l.queued = append(l.queued, line)
	return l.pressure
}

func (l *testLink) Shed() (path uint64, ok bool) {
	if ok = len(l.victims) > 0; ok {
		path, l.victims = l.victims[0], l.victims[1:]
	}
	return path, ok
}

func (*testLink) Drop(uint64) {}
func (l *testLink) Flush()    { l.flushed, l.queued = append(l.flushed, l.queued...), nil }

func (l *testLink) feed(kind compat.Kind, paths ...uint64) {
	terms := channel.Terms{Target: ident.Target{Service: "kv"}, Channel: ident.ID{1}}
	for _, path := range paths {
		l.Frame(&compat.Frame{Kind: kind, Path: path, Payload: terms.Append(nil)})
	}
	l.EndBatch()
}

// rig is a relay of at most two paths, which routes from in to out.
type rig struct {
	*Relay
	t       *testing.T
	in, out testLink
	route   Route
	now     time.Duration
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t}
	r.Relay = New(func(*Port, *channel.Terms) Route { return r.route }, func() time.Duration { return r.now }, 2)
	r.in.Port, r.out.Port = r.Add(&r.in, ""), r.Add(&r.out, "b")
	r.route.To = r.out.Port
	return r
}

func (r *rig) want(l *testLink, lines ...string) {
	r.t.Helper()
	if !slices.Equal(l.flushed, lines) {
		r.t.Fatalf("sent %q, want %q", l.flushed, lines)
	}
	l.flushed = nil
}

func (r *rig) wantStats(want Stats) {
	r.t.Helper()
	all := r.Stats()
	got := Stats{Paths: all.Paths, Parked: all.Parked, Resuming: all.Resuming, Resumes: all.Resumes, Sheds: all.Sheds, Refusals: all.Refusals}
	if got != want {
		r.t.Fatalf("got %+v, want %+v", got, want)
	}
}

func TestAPathCarriesAnyKindBothWaysUntilItEnds(t *testing.T) {
	r := newRig(t)
	r.in.feed(compat.Open, 7, 7)
	r.in.feed(200, 7)
	r.out.feed(compat.Data, 2)
	r.out.feed(compat.End, 2)
	r.in.feed(compat.Data, 7)
	r.want(&r.out, "open 2", "novel 2")
	r.want(&r.in, "data 7", "end 7")
	r.wantStats(Stats{})
}

func TestALinksEndDetachesItsPathsOldestFirst(t *testing.T) {
	r := newRig(t)
	r.in.feed(compat.Open, 1, 3)
	r.out.Close("cut")
	r.want(&r.in, "detach 1 broken: cut", "detach 3 broken: cut")
	r.in.feed(compat.Open, 5)
	r.wantStats(Stats{Paths: 1, Parked: 1})
}

func TestAParkedRequestGoesOnWhenARouteAppearsUnlessItWasGivenUp(t *testing.T) {
	r := newRig(t)
	r.route = Route{Wait: true}
	r.in.feed(compat.Resume, 1, 3)
	r.in.feed(compat.Detach, 1)
	r.wantStats(Stats{Paths: 1, Parked: 1, Resuming: 1, Resumes: 2})
	r.route.To = r.out.Port
	r.Retry()
	r.out.feed(compat.Data, 2)
	r.want(&r.out, "resume 2")
	r.want(&r.in, "data 3")
	r.wantStats(Stats{Paths: 1, Resumes: 2})
}

func TestARequestWithNoRouteIsToldWhy(t *testing.T) {
	r := newRig(t)
	r.route = Route{Wait: true, Reason: "dialling"}
	r.in.feed(compat.Open, 1)
	r.Retry()
	r.want(&r.in)
	r.now += parkTime
	r.Retry()
	r.route = Route{Reason: "no such node"}
	r.in.feed(compat.Open, 3)
	r.want(&r.in, "detach 1 broken: dialling", "detach 3 no route: no such node")
	r.wantStats(Stats{})
}

func TestTheLimitOnPathsRefusesByNameUntilOneEnds(t *testing.T) {
	r := newRig(t)
	r.in.feed(compat.Open, 1, 3, 5)
	r.want(&r.in, "detach 5 no route: a gateway is at its limit of 2 channels: close some, or raise its --memory")
	r.in.feed(compat.End, 1)
	r.in.feed(compat.Open, 7)
	r.want(&r.out, "open 2", "open 4", "end 2", "open 6")
	r.wantStats(Stats{Paths: 2, Refusals: 1})
}

func TestPressureSlowsTheSenderAndThenShedsTheLinksChoice(t *testing.T) {
	r := newRig(t)
	r.in.feed(compat.Open, 1, 3)
	r.out.pressure = link.Crowded
	r.in.feed(compat.Data, 1)
	r.out.pressure, r.out.victims = link.Overfull, []uint64{2}
	r.in.feed(compat.Data, 3, 1, 3)
	r.want(&r.in, "slow 1", "detach 1 shed: "+link.ShedText)
	r.want(&r.out, "open 2", "open 4", "data 2", "data 4", "data 4")
	r.wantStats(Stats{Paths: 1, Sheds: 1})
}

func TestOpensThatWaitLeaveHalfOfThePathsToOthers(t *testing.T) {
	r := newRig(t)
	r.route = Route{Wait: true, Reason: "no successor yet"}
	r.in.feed(compat.Open, 1, 3)
	r.want(&r.in, "detach 3 broken: no successor yet")
	r.route.To = r.out.Port
	r.in.feed(compat.Open, 5)
	r.want(&r.out, "open 2")
	r.wantStats(Stats{Paths: 2, Parked: 1})
}

func TestAnInquiryIsNeitherParkedNorCounted(t *testing.T) {
	r := newRig(t)
	inquire := func(path uint64) {
		terms := channel.Terms{Target: ident.Target{Service: "x"}, Channel: ident.ID{1}, Inquiry: true}
		r.in.Frame(&compat.Frame{Kind: compat.Resume, Path: path, Payload: terms.Append(nil)})
		r.in.EndBatch()
	}
	r.route = Route{Wait: true, Reason: "dialling"}
	inquire(1)
	r.want(&r.in, "detach 1 broken: dialling")
	r.route.To = r.out.Port
	r.in.feed(compat.Open, 3, 5)
	inquire(7)
	r.wantStats(Stats{Paths: 2})
}
