package endpoint

import (
	"errors"
	"math"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/link"
)

// minBorrowBytes is the least payload that is worth a loan.
const minBorrowBytes = 1 << 10

// Attachment is a link of an Endpoint. It implements link.Handler, whose
// methods take the lock themselves.
type Attachment struct {
	endpoint *Endpoint
	port     link.Port
	borrower link.Borrower // port, if it is one and the endpoint lends
	paths    map[uint64]*Conn
	// inquiries holds, by path, the channels whose openers are being asked after.
	inquiries map[uint64]*Conn
	peer      ident.ID // set on a direct link
	touched   bool
	detached  bool
}

// Attach makes port the link to the gateway. Channels that wait for a path try
// it at once.
func (e *Endpoint) Attach(port link.Port) *Attachment {
	e.gateway = e.newAttachment(port)
	e.touchAll()
	return e.gateway
}

func (e *Endpoint) newAttachment(port link.Port) *Attachment {
	a := &Attachment{endpoint: e, port: port, paths: make(map[uint64]*Conn), inquiries: make(map[uint64]*Conn)}
	if e.cfg.Loans != nil {
		a.borrower, _ = port.(link.Borrower)
	}
	return a
}

func (e *Endpoint) touchAll() {
	for c := range e.Conns() {
		c.touch()
	}
}

// Detach says that the link is gone, and why.
func (a *Attachment) Detach(text string) {
	e := a.endpoint
	a.detached = true
	if e.gateway == a {
		e.gateway = nil
	}
	if e.direct[a.peer] == a {
		delete(e.direct, a.peer)
	}
	for _, c := range a.inquiries {
		c.forgetInquiry()
	}
	now := e.now()
	for c := range a.conns() {
		c.Detached(now, channel.Broken, text)
		c.unbind()
		c.change()
	}
}

// Frame implements link.Handler.
func (a *Attachment) Frame(f *compat.Frame) {
	e := a.endpoint
	e.mu.Lock()
	defer e.mu.Unlock()
	c := a.paths[f.Path]
	switch {
	case a.detached:
	case c == nil && a.inquiries[f.Path] != nil:
		a.inquiries[f.Path].inquiryAnswered(f)
	case e.frozen():
		a.miss(f)
	case c == nil && (f.Kind == compat.Open || f.Kind == compat.Resume):
		a.request(f)
	case c == nil || !c.HasPath():
		// From a path that has ended.
	case f.Kind == compat.Note:
		c.owner.Note(f.Payload)
	default:
		if f.Kind == compat.Detach || f.Kind == compat.End {
			a.port.Drop(f.Path)
		}
		c.Receive(f, e.now, c.owner)
		c.change()
	}
}

// Repay implements link.Handler. An endpoint lends nothing that it receives.
func (*Attachment) Repay() {}

// EndBatch implements link.Handler.
func (a *Attachment) EndBatch() {
	a.endpoint.Lock()
	a.endpoint.Unlock() //nolint:staticcheck // Unlock does the work.
}

// Send sends a frame, which Unlock flushes.
func (a *Attachment) Send(f *compat.Frame) {
	if a.borrower != nil && f.Kind == compat.Data && len(f.Payload) >= minBorrowBytes {
		a.borrower.Borrow(f, a.endpoint.cfg.Loans)
	} else {
		a.port.Send(f)
	}
	if !a.touched {
		a.touched = true
		a.endpoint.touched = append(a.endpoint.touched, a)
	}
}

// request answers an Open or a Resume.
func (a *Attachment) request(f *compat.Frame) {
	e := a.endpoint
	terms, err := channel.ParseTerms(f.Payload)
	if err != nil {
		a.Send(channel.EndFrame(f.Path, channel.Refused, err.Error()))
		return
	}
	if terms.Inquiry {
		a.answerInquiry(f.Path, &terms)
		return
	}
	c := e.accepted[terms.Channel]
	code, buried := e.graves.find(terms.Channel)
	if c != nil && c.Phase() == channel.Ended {
		code, buried = c.Ending().Code, true
	}
	switch {
	case buried && (code == channel.Finished || code == channel.Closed):
		end := channel.EndFrame(f.Path, code, "the far end has closed the channel")
		end.Ack = math.MaxUint64 // how much had arrived is not remembered
		a.Send(end)
	case buried:
		a.Send(channel.EndFrame(f.Path, channel.Unknown, "the far endpoint ended the channel while it had no path"))
	case c != nil:
		a.move(c, f, &terms)
	case f.Kind == compat.Resume || !a.peer.IsZero():
		a.Send(channel.EndFrame(f.Path, channel.Unknown, "the service has restarted, or has given the channel up"))
	default:
		a.admit(f, terms)
	}
}

func (a *Attachment) move(c *Conn, f *compat.Frame, terms *channel.Terms) {
	switch err := c.Admit(f.Kind, terms); {
	case errors.Is(err, channel.ErrStalePath):
		a.Send(channel.DetachFrame(f.Path, channel.Broken, err.Error()))
	case err != nil:
		a.Send(channel.EndFrame(f.Path, channel.Unknown, err.Error()))
	default:
		c.Detach(a.endpoint.now(), "the channel has a later path")
		c.unbind()
		c.bind(a, f.Path)
		c.NoteProof(terms)
		c.Attach(f, terms.Generation)
		c.change()
	}
}

func (a *Attachment) admit(f *compat.Frame, terms channel.Terms) {
	e := a.endpoint
	terms.Instance, terms.Token = ident.ID{}, ident.ID{} // only this end may set them
	terms.ResumeWindow = max(terms.ResumeWindow, e.cfg.ResumeWindow)
	var c *Conn
	owner, quota, err := e.cfg.Incoming(terms)
	if err == nil {
		c, err = e.add(terms, false, quota, owner)
	}
	if errors.Is(err, ErrLeaving) {
		a.Send(channel.DetachFrame(f.Path, channel.Broken, err.Error()))
		return
	}
	if err != nil {
		a.Send(channel.EndFrame(f.Path, channel.Refused, err.Error()))
		return
	}
	c.bind(a, f.Path)
	c.Attach(f, terms.Generation)
	owner.Start(c)
}
