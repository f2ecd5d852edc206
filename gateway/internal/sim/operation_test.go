package sim

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/seamgate/seamgate/internal/record"
)

var (
	errCancelled = errors.New("cancelled")
	noise        = func() []byte {
		p := make([]byte, 1<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(p)
		return p
	}()
)

// route is one process's work for one service.
type route struct {
	from      *process
	to        *service
	caller    *record.Caller
	sender    *record.Sender
	successor record.Successor
	// refused says that a gateway has had the right to know no such service.
	refused bool

	unflushed []*operation // messages that have no verdict yet
	last      *operation   // the latest message, unless a Flush has reported a loss since
	flushes   int          // that wait
}

func (p *process) routeTo(s *service) *route {
	if p.routes[s.target] == nil {
		r := &route{from: p, to: s, caller: record.NewCaller(p.endpoint, s.target, &p.quota), sender: record.NewSender(p.endpoint, s.target, &p.quota)}
		r.caller.Share(&r.successor)
		r.sender.Share(&r.successor)
		p.routes[s.target] = r
	}
	return p.routes[s.target]
}

// operation is a call or a message, and what became of it.
type operation struct {
	number         int
	route          *route
	request, reply []byte
	// previous is the message that must be handled before this one, if Send takes it.
	previous *operation
	untaken  bool

	ranAt    *process
	finished bool
	// done is set once the caller knows: err is then its verdict.
	done bool
	err  error
}

func (op *operation) String() string {
	return fmt.Sprintf("operation %d from %v to %v", op.number, op.route.from, op.route.to.target)
}

func (w *world) content() []byte {
	size := w.rng.IntN(pick(w, 1, 64, 64, 64, 64, 3000, 3000, record.WholeBytes*2))
	if w.rng.IntN(64) == 0 {
		size = w.rng.IntN(w.largestBytes)
	}
	return noise[w.rng.IntN(1000):][:size]
}

func (w *world) newOperation(r *route, content []byte) *operation {
	op := &operation{number: len(w.operations), route: r}
	op.request = append(binary.BigEndian.AppendUint32(nil, uint32(op.number)), content...)
	w.operations = append(w.operations, op)
	w.logf("%v has %d bytes", op, len(op.request))
	return op
}

func (w *world) operationOf(body []byte) *operation {
	w.check(len(body) >= 4 && int(binary.BigEndian.Uint32(body)) < len(w.operations), "a handler got a body that nobody sent")
	op := w.operations[binary.BigEndian.Uint32(body)]
	w.check(bytes.Equal(body, op.request), "operation %d arrived changed", op.number)
	return op
}

// began checks order, gaps and overlap at once: the message before must have been handled to its end.
func (w *world) began(op *operation, p *process) {
	w.logf("%v runs at %v", op, p)
	w.check(op.ranAt == nil, "%v ran twice", op)
	op.ranAt = p
	before := op.previous
	for before != nil && before.untaken {
		before = before.previous
	}
	if before != nil {
		w.check(before.finished, "%v began before message %d was handled", op, before.number)
		if before.ranAt != p {
			w.seen.happened[orderAcrossInstances]++
		}
	}
}

func (w *world) settle(op *operation, err error) {
	w.logf("%v ends with %v", op, err)
	w.check(!op.done, "%v was answered twice", op)
	op.done, op.err = true, err
	w.check(err == nil || errors.Is(err, record.ErrNotDelivered) != errors.Is(err, record.ErrOutcomeUnknown), "%v: %v is of no one kind", op, err)
	w.check(err != nil || op.finished, "%v succeeded without having been handled", op)
	w.checkPromise(op.route, err)
}

func (w *world) checkPromise(r *route, err error) {
	excused := w.harsh || r.refused || r.to.inDoubt || errors.Is(err, errCancelled)
	w.check(err == nil || excused, "work of %v failed though a path and a service returned: %v", r.from, err)
}

func (w *world) call(r *route, content []byte) {
	op, call := w.newOperation(r, content), new(record.Call)
	op.reply = w.content()
	request := bytes.Clone(op.request)
	call.Done = func() {
		clear(request) // it is the caller's again
		w.settle(op, call.Err)
		w.check(call.Err != nil || bytes.Equal(call.Reply, op.reply), "%v got a wrong reply", op)
	}
	w.cancels = append(w.cancels, cancel{r.from, call.Cancel})
	r.caller.Start(call, request, 0)
}

// cancel gives up a call, a Send that waits, or a Flush.
type cancel struct {
	by  *process
	run func(cause error)
}

func (w *world) send(r *route, content []byte) {
	op := w.newOperation(r, content)
	op.previous, r.last, r.unflushed = r.last, op, append(r.unflushed, op)
	taken := func(err error) {
		if op.untaken = err != nil; op.untaken {
			r.unflushed = slices.DeleteFunc(r.unflushed, func(other *operation) bool { return other == op })
			w.settle(op, err)
		}
	}
	if done, err := r.sender.TrySend(op.request); done {
		taken(err)
		return
	}
	waiting := new(record.Op)
	waiting.Done = func() { taken(waiting.Err) }
	w.cancels = append(w.cancels, cancel{r.from, waiting.Cancel})
	r.sender.Send(waiting, op.request)
}

// flush gives its verdict to the messages before it that have none. Sends and other flushes go on meanwhile.
func (w *world) flush(r *route) {
	flush, next, givenUp := new(record.Op), len(w.operations), false
	r.flushes++
	flush.Done = func() {
		r.flushes--
		count := len(r.unflushed)
		for count > 0 && r.unflushed[count-1].number >= next {
			count--
		}
		w.logf("a flush of %v to %v counts %d of %d, with %v", r.from, r.to.target, flush.Handled, count, flush.Err)
		if givenUp {
			count = len(r.unflushed) // it has no verdict, and says how far they have come
		}
		w.check(flush.Handled <= count && (flush.Err != nil || flush.Handled == count), "a flush counts %d of %d messages, with %v", flush.Handled, count, flush.Err)
		for _, op := range r.unflushed[:flush.Handled] {
			w.check(op.finished, "a flush counts %v as handled", op)
		}
		if !givenUp {
			w.giveVerdict(r, flush, count)
		}
	}
	w.cancels = append(w.cancels, cancel{r.from, func(cause error) {
		givenUp = true
		flush.Cancel(cause)
	}})
	r.sender.Flush(flush)
}

func (w *world) giveVerdict(r *route, flush *record.Op, count int) {
	w.checkPromise(r, flush.Err)
	for _, op := range r.unflushed[:count] {
		w.settle(op, flush.Err)
	}
	r.unflushed = r.unflushed[count:]
	if flush.Err != nil {
		r.last = nil // what is lost may still turn up, beside what is sent from now on
	}
	if flush.Err != nil && flush.Handled > 0 {
		w.seen.happened[partlyHandled]++
	}
}
