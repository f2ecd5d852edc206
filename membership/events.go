package membership

import (
	"container/list"
	"context"
	"sync"
)

// eventQueue carries events from under memberlist's lock to OnEvent.
//
// It holds one event for each boot: a later one replaces it, at the back. From
// maxBoots events on, a boot that comes and goes before OnEvent has heard of it
// is dropped. What remains is news of boots that are live or that OnEvent
// believes live, so the queue stays within 3 × maxBoots and loses no end state.
type eventQueue struct {
	wake chan struct{}

	mu     sync.Mutex
	order  list.List // of Event
	byName map[string]*list.Element
	// believed is the boots whose last delivered event was Alive.
	believed map[string]bool
	// waiters are closed when the queue has next been emptied.
	waiters []chan struct{}
}

func newEventQueue() *eventQueue {
	return &eventQueue{wake: make(chan struct{}, 1), byName: map[string]*list.Element{}, believed: map[string]bool{}}
}

func (q *eventQueue) push(event Event) {
	name := event.Member.gossipName()
	q.mu.Lock()
	defer q.mu.Unlock()
	if earlier := q.byName[name]; earlier != nil {
		q.order.Remove(earlier)
		delete(q.byName, name)
	}
	if event.State == Alive || q.believed[name] || q.order.Len() < maxBoots {
		q.byName[name] = q.order.PushBack(event)
	}
	signal(q.wake)
}

func (q *eventQueue) pop() (Event, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.order.Len() == 0 {
		for _, waiter := range q.waiters {
			close(waiter)
		}
		q.waiters = nil
		return Event{}, false
	}
	event, _ := q.order.Remove(q.order.Front()).(Event)
	name := event.Member.gossipName()
	delete(q.byName, name)
	if event.State == Alive {
		q.believed[name] = true
	} else {
		delete(q.believed, name)
	}
	return event, true
}

func (q *eventQueue) deliver(ctx context.Context, onEvent func(Event)) {
	for {
		event, ok := q.pop()
		switch {
		case ctx.Err() != nil:
			return
		case !ok:
			select {
			case <-q.wake:
			case <-ctx.Done():
			}
		case onEvent != nil:
			onEvent(event)
		}
	}
}

// awaitDelivery returns when OnEvent has returned from all that is queued.
func (q *eventQueue) awaitDelivery(ctx context.Context) {
	waiter := make(chan struct{})
	q.mu.Lock()
	q.waiters = append(q.waiters, waiter)
	q.mu.Unlock()
	signal(q.wake)
	select {
	case <-waiter:
	case <-ctx.Done():
	}
}

// signal leaves a token in a channel of capacity one, unless one is there.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
