package sim

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"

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

// operation is a call, a message or a flush, and what became of it.
type operation struct {
	number         int
	from           *process
	route          *route // set for a message
	request, reply []byte
	cancel         func(error)

	runs int
	// done is set once the caller knows: err is then its verdict.
	done bool
	err  error
}

func (w *world) content() []byte {
	size := w.rng.IntN(pick(w, 1, 64, 64, 64, 64, 3000, 3000, record.WholeBytes*2))
	if w.rng.IntN(64) == 0 {
		size = w.rng.IntN(w.largestBytes)
	}
	return noise[w.rng.IntN(1000):][:size]
}

func (w *world) newOperation(from *process) *operation {
	op := &operation{number: len(w.operations), from: from, reply: w.content()}
	op.request = append(binary.BigEndian.AppendUint32(nil, uint32(op.number)), w.content()...)
	w.operations = append(w.operations, op)
	return op
}

func (w *world) operationOf(body []byte) *operation {
	w.check(len(body) >= 4 && int(binary.BigEndian.Uint32(body)) < len(w.operations), "a handler got a body that nobody sent")
	op := w.operations[binary.BigEndian.Uint32(body)]
	w.check(bytes.Equal(body, op.request), "operation %d arrived changed", op.number)
	return op
}

func (w *world) ran(body []byte) {
	op := w.operationOf(body)
	op.runs++
	w.check(op.runs == 1, "operation %d ran twice", op.number)
	// One that was given up as unknown may still turn up, behind its successors.
	if r := op.route; r != nil && !w.harsh {
		w.check(op.number >= r.lastRun, "message %d ran after message %d", op.number, r.lastRun)
		r.lastRun = op.number
	}
}

func (w *world) settle(op *operation, err error) {
	w.check(!op.done, "operation %d was answered twice", op.number)
	op.done, op.err = true, err
	w.check(err == nil || errors.Is(err, record.ErrNotDelivered) != errors.Is(err, record.ErrOutcomeUnknown), "operation %d: %v is of no one kind", op.number, err)
	w.check(err == nil || w.harsh || errors.Is(err, errCancelled), "operation %d failed though its path returned: %v", op.number, err)
	w.check(err != nil || op.request == nil || op.runs == 1, "operation %d succeeded without having run", op.number)
}

func (w *world) call(from *process, r *route) {
	op, call := w.newOperation(from), new(record.Call)
	request := bytes.Clone(op.request)
	call.Done = func() {
		clear(request) // it is the caller's again
		w.settle(op, call.Err)
		w.check(call.Err != nil || bytes.Equal(call.Reply, op.reply), "call %d got a wrong reply", op.number)
	}
	op.cancel = call.Cancel
	r.caller.Start(call, request, 0)
}

func (w *world) send(from *process, r *route) {
	if r.flushing {
		return // so that each flush accounts for a known set
	}
	op := w.newOperation(from)
	op.route = r
	taken := func(err error) {
		if err != nil {
			w.settle(op, err)
		} else {
			r.taken = append(r.taken, op)
		}
	}
	if done, err := r.sender.TrySend(op.request); done {
		taken(err)
		return
	}
	waiting := new(record.Op)
	waiting.Done = func() { taken(waiting.Err) }
	op.cancel = waiting.Cancel
	r.sender.Send(waiting, op.request)
}

// flush gives its verdict to the messages taken since the last one.
func (w *world) flush(r *route) {
	if r.flushing {
		return
	}
	r.flushing = true
	flush := new(record.Op)
	flush.Done = func() {
		for _, op := range r.taken {
			w.settle(op, flush.Err)
		}
		r.taken, r.flushing = nil, false
	}
	r.sender.Flush(flush)
}
