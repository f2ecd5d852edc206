package membership

import (
	"fmt"
	"slices"
	"testing"
)

func drain(q *eventQueue) (got []string) {
	for event, ok := q.pop(); ok; event, ok = q.pop() {
		got = append(got, event.Member.Node+" "+string(event.State))
	}
	return got
}

func TestWaitingEventsKeepTheirOrderAndOnlyEachBootsLatest(t *testing.T) {
	q := newEventQueue()
	q.push(Event{Member{Node: "a"}, Alive})
	q.push(Event{Member{Node: "b"}, Alive})
	q.push(Event{Member{Node: "a"}, Dead})
	q.push(Event{Member{Node: "c"}, Alive})
	if got, want := drain(q), []string{"b alive", "a dead", "c alive"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAFullQueueDropsOnlyBootsThatCameAndWentUnseen(t *testing.T) {
	q := newEventQueue()
	q.push(Event{Member{Node: "known"}, Alive})
	drain(q)
	for i := range 4 * maxBoots {
		q.push(Event{Member{Node: fmt.Sprint(i)}, Alive})
		q.push(Event{Member{Node: fmt.Sprint(i)}, Left})
	}
	q.push(Event{Member{Node: "known"}, Dead})
	q.push(Event{Member{Node: "new"}, Alive})
	if got := drain(q); !slices.Equal(got[maxBoots:], []string{"known dead", "new alive"}) {
		t.Errorf("%d events, ending with %v", len(got), got[len(got)-2:])
	}
}
