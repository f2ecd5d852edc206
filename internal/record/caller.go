package record

import (
	"time"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/ident"
)

// Call is one call. It can be used again once it is done.
type Call struct {
	// Done is called once, when the fields below are set.
	Done func()
	// Reply is the answer. Set beforehand, its capacity is used if it is enough.
	Reply []byte
	// Failed says that Reply is the text of the handler's error, and Code its code.
	Failed bool
	Code   int
	// Node is the one that has answered.
	Node string
	// Err is a *Failure, or nil if the handler ran.
	Err error

	item   item
	caller *Caller     // nil once done
	ledger *callLedger // of the channel that it was last written on
}

// Caller makes calls to one target.
type Caller struct {
	lane
	ledger *callLedger // of the channel that is being written
}

// NewCaller returns a Caller whose channels draw on quota.
func NewCaller(e *endpoint.Endpoint, target ident.Target, quota *channel.Quota) *Caller {
	c := new(Caller)
	c.lane = newLane(e, target, quota, c)
	return c
}

// SetDepth says how many handlers wait, one behind the other, for this Caller's calls.
func (c *Caller) SetDepth(depth int) { c.terms.Depth, c.terms.FromHandler = uint64(depth), depth > 0 }

// Start is StartRequest for a body in one piece.
func (c *Caller) Start(call *Call, body []byte, deadline time.Duration) {
	c.StartRequest(call, &Request{Body: body, Deadline: deadline})
}

// StartRequest begins a call. The request's bytes are read until the call is done.
func (c *Caller) StartRequest(call *Call, request *Request) {
	call.item = item{header: header{typ: typeCall}, Request: *request, owner: call}
	call.caller, call.Failed, call.Code, call.Err = c, false, 0, nil
	c.submit(&call.item)
}

// Cancel ends the call at once, unless it is done.
func (call *Call) Cancel(cause error) {
	c := call.caller
	switch {
	case c == nil:
	case call.item.Listed():
		c.writer.withdraw(c.conn(), &call.item)
		call.finish(c.failure(ErrNotDelivered, cause))
	default:
		call.ledger.cancel(call)
		call.finish(c.failure(ErrOutcomeUnknown, cause))
	}
}

func (call *Call) written() {
	call.ledger = call.caller.ledger
	call.ledger.pending[call.item.id] = call
}

func (call *Call) finish(err error) {
	call.caller, call.ledger, call.item.Request, call.Err = nil, nil, Request{}, err
	call.Done()
}

func (c *Caller) begin(g *leg) ledger {
	c.ledger = &callLedger{leg: g, pending: make(map[uint64]*Call)}
	return c.ledger
}

func (c *Caller) unsent(items []*item, cause error) {
	for _, it := range items {
		call, _ := it.owner.(*Call)
		call.finish(c.failure(ErrNotDelivered, cause))
	}
}
