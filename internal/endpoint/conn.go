package endpoint

import (
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/list"
)

// Owner is what uses a channel: a record session, or a stream.
type Owner interface {
	// Take is offered bytes as they arrive, while none are unread. What it
	// leaves is kept, and can be had through Unread and Consume.
	channel.Taker
	// Note takes the payload of a Note frame.
	Note(payload []byte)
	// Changed says that the channel may have more room, more to read, or another
	// phase. It is called one last time after the channel has ended, and the
	// owner must call Release then or later.
	Changed()
	// Tick is called a few times a second. It reports whether the owner waits
	// for something from the far endpoint.
	Tick(now time.Duration) bool
}

// Acceptor is the Owner of a channel that the far endpoint opened.
type Acceptor interface {
	Owner
	// Start hands over the channel. The owner calls Accept, or End with Refused,
	// now or later.
	Start(c *Conn)
}

// Idler is an Owner that can do without Tick. Thousands of idle channels then cost no time.
type Idler interface {
	// Idle reports whether Tick has nothing to do until a frame arrives, or the owner
	// calls a method of Conn that changes the channel.
	Idle() bool
}

// Leaver is the Acceptor of a stream whose service can give its name up.
type Leaver interface {
	// Left reports whether it has, so that no Open comes here any more.
	Left() bool
}

// Conn is a channel in an Endpoint. Use the embedded Channel to ask about it;
// the methods here are those that change it.
type Conn struct {
	*channel.Channel
	list.Node[*Conn]

	endpoint *Endpoint
	owner    Owner
	// BeforeSend, if set, is called before each frame, when the channel already shows all that the frame will reveal.
	BeforeSend func()

	via     *Attachment // nil while there is no path
	path    uint64
	dirty   bool
	changed bool // the owner has not heard of it yet
	ticked  bool // it is in the endpoint's list of that name
	// neighbour marks a channel that could use a direct link.
	neighbour, askDirect bool
	inquiry              inquiry
	search               *search // nil unless the target has several nodes
	// paced is set while it waits in the pacer, and hasTurn from then until it resumes.
	paced, hasTurn bool
}

// Owner returns what uses the channel.
func (c *Conn) Owner() Owner { return c.owner }

// Accept accepts an incoming channel. A stream has record version 0.
func (c *Conn) Accept(recordVersion uint64) {
	c.Channel.Accept(c.endpoint.cfg.Instance, c.endpoint.cfg.NewID(), recordVersion)
	c.change()
}

// Write appends head and body to the stream; see channel.Channel.Write.
func (c *Conn) Write(head, body []byte) {
	c.Channel.Write(head, body)
	c.touch()
}

// Wrote counts bytes that are in the channel's store; see channel.Channel.Wrote.
func (c *Conn) Wrote(n int) {
	c.Channel.Wrote(n)
	c.touch()
}

// Lend is Write with no copy of body; see channel.Channel.Lend.
func (c *Conn) Lend(head, body []byte) {
	c.Channel.Lend(head, body)
	c.touch()
}

// Want says that the writer has more than Room takes.
func (c *Conn) Want() {
	c.Channel.Want()
	c.touch()
}

// CloseWrite ends the outgoing stream.
func (c *Conn) CloseWrite() {
	c.Channel.CloseWrite()
	c.touch()
}

// Consume drops the first n unread bytes.
func (c *Conn) Consume(n int) {
	c.Channel.Consume(n)
	c.touch()
}

// Reoffer passes the unread bytes to the owner's Take, until it leaves some.
func (c *Conn) Reoffer() {
	for c.UnreadBytes() > 0 {
		p := c.Unread(0)
		n := c.owner.Take(p)
		c.Consume(n)
		if n < len(p) {
			return
		}
	}
}

// End ends the channel. What was written goes first, as far as there is room.
func (c *Conn) End(code channel.EndCode, text string) {
	c.Transmit()
	c.Channel.End(code, text)
	c.change()
}

// RetryNow skips the pause before the next path.
func (c *Conn) RetryNow() {
	c.Channel.RetryNow()
	c.touch()
}

// Recheck has the owner's Changed called before the lock is released.
func (c *Conn) Recheck() { c.change() }

func (c *Conn) change() {
	c.changed = true
	c.touch()
}

func (c *Conn) touch() {
	if !c.dirty && c.Listed() {
		c.dirty = true
		c.endpoint.dirty = append(c.endpoint.dirty, c)
		if !c.ticked {
			c.endpoint.startTicks(c)
		}
	}
}

// idle reports whether the channel can do without ticks until it is next touched.
func (c *Conn) idle() bool {
	owner, ok := c.owner.(Idler)
	return ok && !c.dirty && c.Idle() && owner.Idle()
}

func (c *Conn) settle() {
	c.shortCut()
	for c.changed && c.Phase() != channel.Ended {
		c.changed = false
		c.owner.Changed()
	}
	c.dirty = false
	c.Transmit()
	if !c.HasPath() {
		c.unbind()
		c.seekPath()
	}
	if c.Phase() == channel.Ended {
		c.retire()
	}
}

func (c *Conn) seekPath() {
	e := c.endpoint
	if c.search != nil && c.Phase() == channel.Connecting {
		c.askNext()
		return
	}
	at, needed := c.RetryAt()
	if !needed {
		return
	}
	way := c.wayOut()
	if way == nil {
		return
	}
	if now := e.now(); now < at {
		e.wakeBy(at)
	} else if !c.waitsForTurn(now) {
		c.bind(way, way.port.NewPath())
		c.Ask(now)
	}
}

func (c *Conn) retire() {
	e := c.endpoint
	e.conns.Remove(c)
	c.withdrawInquiry()
	// One whose accept was missed has left the index, and its id may be in use again.
	if id, index := c.Terms().Channel, e.indexOf(c); index[id] == c {
		delete(index, id)
		if !c.Opener() && c.Accepted() {
			e.graves.bury(id, c.Ending().Code)
		}
	}
	c.owner.Changed()
}

func (c *Conn) bind(a *Attachment, path uint64) {
	c.via, c.path = a, path
	a.paths[path] = c
	c.withdrawInquiry()
	c.SetProof(c.endpoint.proof)
}

func (c *Conn) unbind() {
	if c.via != nil {
		delete(c.via.paths, c.path)
		c.via = nil
	}
}

// pathOutput keeps Send out of the methods that owners see.
type pathOutput Conn

func (o *pathOutput) Send(f *compat.Frame) {
	if o.BeforeSend != nil {
		o.BeforeSend()
	}
	f.Path = o.path
	o.via.Send(f)
}
