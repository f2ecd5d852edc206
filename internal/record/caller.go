package record

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/tagged"
)

// Call is one call. It can be used again once it is done.
type Call struct {
	// Done is called once, when the fields below are set.
	Done func()
	// Reply is the answer. Set beforehand, its capacity is used if it is enough.
	Reply []byte
	// Failed says that Reply is the text of the handler's error.
	Failed bool
	// Err is a *Failure, or nil if the handler ran.
	Err error

	item   item
	caller *Caller // nil once done
}

// Caller makes calls to one target.
type Caller struct {
	lane
	// pending holds the calls that were written and not answered. A cancelled
	// one stays as nil, since it is answered too.
	pending    map[uint64]*Call
	cancelled  int
	generation uint64 // of the path that has carried the cancellations
}

// NewCaller returns a Caller whose channels draw on quota.
func NewCaller(e *endpoint.Endpoint, target ident.Target, quota *channel.Quota) *Caller {
	c := &Caller{pending: make(map[uint64]*Call)}
	c.lane = lane{target: target, quota: quota, user: c, writer: writer{endpoint: e}}
	return c
}

// Start begins a call. request is read until the call is done. deadline is in
// the endpoint's time, or zero; it is only passed on to the handler.
func (c *Caller) Start(call *Call, request []byte, deadline time.Duration) {
	call.item = item{header: header{typ: typeCall}, body: request, deadline: deadline, owner: call}
	call.caller, call.Failed, call.Err = c, false, nil
	c.submit(&call.item)
}

// Cancel ends the call at once, unless it is done.
func (call *Call) Cancel(cause error) {
	c := call.caller
	switch {
	case c == nil:
	case call.item.Listed():
		c.writer.withdraw(c.conn, &call.item)
		call.finish(c.failure(ErrNotDelivered, cause))
	default:
		id := call.item.id
		c.pending[id] = nil
		c.cancelled++
		c.parser.discard(id)
		c.sendCancel(id)
		call.finish(c.failure(ErrOutcomeUnknown, cause))
	}
}

func (call *Call) written() { call.caller.pending[call.item.id] = call }

func (call *Call) finish(err error) {
	if conn := call.caller.conn; conn != nil && call.item.lent() && !conn.Acknowledged(call.item.endOffset) {
		conn.Repay()
	}
	call.caller, call.item.body, call.Err = nil, nil, err
	call.Done()
}

// A cancellation goes as a note, because the window may be full of the very
// calls that wait for the handlers to be cancelled.
func (c *Caller) sendCancel(id uint64) {
	c.conn.Note(binary.LittleEndian.AppendUint64(nil, id))
}

func (c *Caller) flowing() {
	if generation := c.conn.Generation(); generation != c.generation {
		c.generation = generation
		if c.cancelled == 0 {
			return
		}
		for _, id := range slices.Sorted(maps.Keys(c.pending)) {
			if c.pending[id] == nil {
				c.sendCancel(id)
			}
		}
	}
}

func (c *Caller) inFlight() bool { return len(c.pending) > c.cancelled }

func (c *Caller) admit(h header) ([]byte, bool, error) {
	call, asked := c.pending[h.id]
	if h.typ != typeReply || !asked || c.parser.long.active && c.parser.long.id == h.id {
		return nil, false, errUnexpected(h)
	}
	if call == nil {
		return nil, true, nil
	}
	if cap(call.Reply) < h.length || call.Reply == nil {
		call.Reply = make([]byte, h.length)
	}
	call.Reply = call.Reply[:h.length]
	return call.Reply, true, nil
}

func (c *Caller) complete(h header, body []byte) {
	call, asked := c.pending[h.id]
	delete(c.pending, h.id)
	switch {
	case !asked:
	case call == nil:
		c.cancelled--
	case h.status == statusRefused:
		call.finish(c.failure(ErrNotDelivered, errors.New(tagged.Printable(string(body)))))
	default:
		call.Failed = h.status != statusOK
		call.finish(nil)
	}
}

// A reply that is withdrawn leaves its call waiting for another.
func (*Caller) abort(header) {}

func (c *Caller) lost(ending channel.Ending, cause error) bool {
	for _, id := range slices.Sorted(maps.Keys(c.pending)) {
		switch call := c.pending[id]; {
		case call == nil:
		case call.item.endOffset > ending.ReachBytes && ending.Code == channel.Closed:
			// It crossed with the service's farewell; a successor can have it.
			c.writer.push(&call.item)
		case call.item.endOffset > ending.ReachBytes:
			call.finish(c.failure(ErrNotDelivered, cause))
		default:
			call.finish(c.failure(ErrOutcomeUnknown, cause))
		}
	}
	clear(c.pending)
	c.cancelled, c.parser = 0, parser{}
	return true
}

func (c *Caller) unsent(items []*item, cause error) {
	for _, it := range items {
		call, _ := it.owner.(*Call)
		call.finish(c.failure(ErrNotDelivered, cause))
	}
}
