package link

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/channel"
)

// idleConn is a transport that always has room. The codec here never uses it.
type idleConn struct{ fabric.Link }

func (idleConn) Flush() bool  { return true }
func (idleConn) Close() error { return nil }

// meter is a codec with credit for so many frames.
type meter struct {
	compat.Codec
	credit  int
	written []compat.Frame
}

func (m *meter) Write(_ compat.Output, f *compat.Frame) bool {
	if m.credit == 0 {
		return false
	}
	m.credit--
	m.written = append(m.written, compat.Frame{Kind: f.Kind, Path: f.Path, Offset: f.Offset})
	return true
}

func (*meter) Flush(compat.Output) {}

func newStuckLink(budget *Budget) (*Link, *meter) {
	m := new(meter)
	return New(idleConn{}, m, true, budget), m
}

func drain(l *Link, m *meter) []compat.Frame {
	m.credit = -1
	l.Flush()
	return m.written
}

func data(path, offset uint64, sizeBytes int) *compat.Frame {
	return &compat.Frame{Kind: compat.Data, Path: path, Offset: offset, Payload: make([]byte, sizeBytes)}
}

func TestControlGoesFirstAndThenPathsTakeTurns(t *testing.T) {
	l, m := newStuckLink(nil)
	for i := range uint64(3) {
		l.Send(data(1, 10+i, turnBytes))
	}
	l.Send(data(3, 30, 1))
	l.Send(data(3, 31, 1))
	l.Send(&compat.Frame{Kind: compat.Ping, Offset: 99})
	var order []uint64
	for _, f := range drain(l, m) {
		order = append(order, f.Offset)
	}
	if want := []uint64{99, 10, 30, 31, 11, 12}; !slices.Equal(order, want) {
		t.Fatalf("the order is %v, want %v", order, want)
	}
	if stats := l.Stats(); stats.QueuedBytes != 0 || stats.CreditStalls != 1 {
		t.Fatalf("got %+v", stats)
	}
}

func TestAFloodIsWarnedAndThenShedWithADetachInPlaceOfItsFrames(t *testing.T) {
	l, m := newStuckLink(&Budget{LimitBytes: 3 << 20})
	l.Send(data(1, 0, 100))
	var pressures []Pressure
	for !slices.Contains(pressures, Overfull) && len(pressures) < 200 {
		if _, ok := l.Shed(); ok {
			t.Fatal("a path was shed before the link was overfull")
		}
		pressures = append(pressures, l.Send(data(3, 0, 16<<10)))
	}
	if first := slices.Index(pressures, Crowded); first < 10 || len(pressures) > 64 {
		t.Fatalf("1 MiB of allowance gave %v", pressures)
	}
	if path, ok := l.Shed(); !ok || path != 3 {
		t.Fatalf("shed path %d, %v", path, ok)
	}
	if got := drain(l, m); len(got) != 2 || got[0].Kind != compat.Detach || got[0].Path != 3 || got[1].Path != 1 {
		t.Fatalf("sent %+v", got)
	}
}

func TestAnEndFollowsItsPathsFramesAndADetachDiscardsThem(t *testing.T) {
	l, m := newStuckLink(nil)
	l.Send(data(1, 0, 1))
	l.Send(channel.EndFrame(1, channel.Closed, ""))
	l.Send(data(3, 0, 1))
	l.Send(channel.DetachFrame(3, channel.Broken, ""))
	var kinds []compat.Kind
	for _, f := range drain(l, m) {
		kinds = append(kinds, f.Kind)
	}
	if want := []compat.Kind{compat.Detach, compat.Data, compat.End}; !slices.Equal(kinds, want) {
		t.Fatalf("sent kinds %v, want %v", kinds, want)
	}
}

func TestStuckLinksShareTheBudgetAndGiveItBack(t *testing.T) {
	budget := &Budget{LimitBytes: 1 << 20, FloorBytes: 4 << 10}
	var links []*Link
	for range 20 {
		l, _ := newStuckLink(budget)
		frames := 0
		for frames < 1<<14 && l.Send(data(1, 0, 0)) != Overfull {
			frames++
		}
		if frames < budget.FloorBytes/heldOverheadBytes {
			t.Fatalf("a link was overfull after %d empty frames", frames)
		}
		links = append(links, l)
	}
	if used := budget.UsedBytes(); used > budget.LimitBytes+int64(len(links)*(budget.FloorBytes+heldOverheadBytes)) {
		t.Fatalf("%d bytes are queued", used)
	}
	for _, l := range links {
		l.Close(errors.New("done"))
	}
	if used := budget.UsedBytes(); used != 0 {
		t.Fatalf("%d bytes stay charged", used)
	}
}

func TestAPeerThatPingsAndNeverReadsLosesItsLink(t *testing.T) {
	l, _ := newStuckLink(nil)
	for range maxControlBytes/heldOverheadBytes + 1 {
		l.sink.Frame(&compat.Frame{Kind: compat.Ping})
	}
	if err := l.Err(); err == nil || !strings.Contains(err.Error(), "control frames unread") || l.Stats().QueuedBytes != 0 {
		t.Fatalf("got %v and %+v", err, l.Stats())
	}
}

func TestUnreadControlFramesOfManyLinksStayInsideTheBudget(t *testing.T) {
	budget := &Budget{LimitBytes: 1 << 20, FloorBytes: 4 << 10}
	const links = 8
	ended := 0
	for range links {
		l, _ := newStuckLink(budget)
		for range int(budget.LimitBytes) / 3 / heldOverheadBytes {
			l.sink.Frame(&compat.Frame{Kind: compat.Ping})
		}
		if l.Err() != nil {
			ended++
		}
	}
	if used := budget.UsedBytes(); used > budget.LimitBytes || ended != links-3 {
		t.Fatalf("%d bytes are queued, and %d of %d links have ended", used, ended, links)
	}
}

func TestAFrameThatBreaksTheLinksRulesReachesNoHandler(t *testing.T) {
	for want, f := range map[string]compat.Frame{
		"made path 0":       {Kind: compat.Open},
		"made path 7":       {Kind: compat.Resume, Path: 7},
		"the limit is 4096": {Kind: compat.Note, Path: 2, Payload: make([]byte, compat.MaxControlBytes+1)},
	} {
		l, _ := newStuckLink(nil)
		l.sink.Frame(&f)
		l.sink.Frame(data(2, 0, 1)) // with no handler, passing either on would panic
		if err := l.sink.err; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
