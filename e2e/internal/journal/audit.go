package journal

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// maxFaults bounds the faults that an Audit describes. The rest follow from them, mostly.
const maxFaults = 10

// Audit compares what senders were told with what services did. The zero value is ready.
type Audit struct {
	// Failures are the operations that ended with an error. They are no fault if the error is true.
	Failures []Event
	// Overlap is the first handler that began while one of another instance ran, or nil.
	Overlap *Event

	lanes   map[string]*Lane
	running map[string]int // handlers, by instance
	faults  []error
}

// Lane is what is known of one sequence of operations.
type Lane struct {
	// Began counts the operations that each instance has begun.
	Began map[string]int
	// These are the highest numbers that Send has taken, that an instance has begun,
	// and that the sender has had a verdict on.
	Taken, Latest, Settled int

	operations []operation // by number
}

type operation struct {
	ranAt   string
	ended   bool
	verdict Kind
}

// Lane returns the lane of that name, which is empty if nothing has happened on it.
func (a *Audit) Lane(name string) *Lane {
	if a.lanes == nil {
		a.lanes, a.running = map[string]*Lane{}, map[string]int{}
	}
	if a.lanes[name] == nil {
		a.lanes[name] = &Lane{Began: map[string]int{}}
	}
	return a.lanes[name]
}

func (l *Lane) operation(number int) *operation {
	for len(l.operations) <= number {
		l.operations = append(l.operations, operation{})
	}
	return &l.operations[number]
}

// Running counts the handlers that an instance has begun and not ended.
func (a *Audit) Running(instance string) int { return a.running[instance] }

// Add takes the journal's next event.
func (a *Audit) Add(e Event) {
	if e.Lane == "" {
		return
	}
	switch l := a.Lane(e.Lane); e.Kind {
	case Began:
		a.began(l, e)
	case Ended:
		l.operation(e.Last).ended = true
		a.running[e.Who]--
	case Taken:
		l.Taken = e.Last
	default:
		a.settled(l, e)
	}
}

func (a *Audit) began(l *Lane, e Event) {
	latest := *l.operation(l.Latest)
	op := l.operation(e.Last)
	switch {
	case op.ranAt != "":
		a.fault(e, "was repeated: it had run at %s", op.ranAt)
	case op.verdict == NotDelivered:
		a.fault(e, "ran, though its sender was told that it never would")
	// A sender that has given up on an operation goes on without it.
	case e.Last < l.Latest && op.verdict != Failed:
		a.fault(e, "was reordered: number %d had begun at %s", l.Latest, latest.ranAt)
	case e.Last > l.Latest && l.Latest > 0 && !latest.ended && latest.verdict != Failed:
		a.fault(e, "began while number %d still ran at %s", l.Latest, latest.ranAt)
	}
	op.ranAt, l.Latest = e.Who, max(l.Latest, e.Last)
	l.Began[e.Who]++
	for instance, count := range a.running {
		if instance != e.Who && count > 0 && a.Overlap == nil {
			a.Overlap = &e
		}
	}
	a.running[e.Who]++
}

func (a *Audit) settled(l *Lane, e Event) {
	if e.Kind != Succeeded {
		a.Failures = append(a.Failures, e)
	}
	l.Settled = max(l.Settled, e.Last)
	for number := e.First; number <= e.Last; number++ {
		op, one := l.operation(number), e
		op.verdict, one.Last = e.Kind, number
		if e.Kind == Succeeded && !op.ended {
			a.fault(one, "was lost: its sender was told that it had been handled")
		} else if e.Kind == NotDelivered && op.ranAt != "" {
			a.fault(one, "ran at %s, though its sender was told %q", op.ranAt, e.Detail)
		}
	}
}

func (a *Audit) fault(e Event, format string, args ...any) { // any, as fmt has it
	if len(a.faults) < maxFaults {
		a.faults = append(a.faults, fmt.Errorf("%s: number %d of %s %s", e.Who, e.Last, e.Lane, fmt.Sprintf(format, args...)))
	}
}

// Faults describes what no failure excuses: an operation that was repeated,
// reordered or lost in silence, or that ran although it was called not delivered.
func (a *Audit) Faults() error { return errors.Join(a.faults...) }

// String has a line for each lane.
func (a *Audit) String() (text string) {
	for _, name := range slices.Sorted(maps.Keys(a.lanes)) {
		l := a.lanes[name]
		text += fmt.Sprintf("%s: begun %v, verdicts up to %d\n", name, l.Began, l.Settled)
	}
	return text
}
