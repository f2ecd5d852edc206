package endpoint

import (
	"cmp"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
)

// An acceptor that has lost its path first leaves the opener a whole tick to
// resume, which it mostly does. Then it asks at every fourth.
const firstInquiryTick, inquiryTicks = 2, 4

// inquiry is an acceptor's question whether its opener still has the channel.
// Only an opener makes paths, so a dead one would otherwise be waited for
// through the whole resume window.
type inquiry struct {
	via       *Attachment // nil unless one is under way
	path      uint64
	idleTicks int // without a path
}

// inquireIfDue is called at each tick. The question travels as a Resume, which
// gateways of every release route. It names a service that nobody has, so that
// only the opener or its gateway can answer.
func (c *Conn) inquireIfDue() {
	q, e := &c.inquiry, c.endpoint
	if c.Opener() || c.HasPath() {
		q.idleTicks = 0
		return
	}
	q.idleTicks++
	terms := c.Terms()
	if q.idleTicks%inquiryTicks != firstInquiryTick || q.via != nil || e.gateway == nil || terms.Opener.IsZero() || c.Phase() == channel.Ended {
		return
	}
	question := channel.Terms{
		Inquiry: true, Channel: terms.Channel, Instance: terms.Opener, InstanceProof: terms.OpenerProof, Opener: e.cfg.Instance,
		Generation: terms.Generation,
	}
	question.Target.Node, question.Target.Service = cmp.Or(terms.Caller, terms.Origin), terms.Channel.String()
	q.via, q.path = e.gateway, e.gateway.port.NewPath()
	q.via.inquiries[q.path] = c
	q.via.Send(&compat.Frame{Kind: compat.Resume, Path: q.path, Payload: question.Append(nil)})
}

// withdrawInquiry frees the path of a question that no longer matters.
func (c *Conn) withdrawInquiry() {
	if q := &c.inquiry; q.via != nil {
		q.via.Send(channel.DetachFrame(q.path, channel.Broken, ""))
		c.forgetInquiry()
	}
}

func (c *Conn) forgetInquiry() {
	delete(c.inquiry.via.inquiries, c.inquiry.path)
	c.inquiry.via = nil
}

// inquiryAnswered takes a frame from the inquiry's path. An End without the field
// gone proves nothing: an older forwarder says that of any channel that it opened.
func (c *Conn) inquiryAnswered(f *compat.Frame) {
	if f.Kind != compat.End && f.Kind != compat.Detach {
		return
	}
	c.forgetInquiry()
	switch {
	case c.HasPath() || c.endpoint.frozen():
	case channel.IsGone(f):
		c.Receive(f, c.endpoint.now, c.owner)
		c.change()
	case channel.IsMissed(f) && c.expendable():
		// Nothing has arrived on it, so it leaves no grave: a repeated Open starts
		// afresh. A service that leaves must not wait for it, as that Open may be
		// held for a successor which starts only afterwards.
		delete(c.endpoint.accepted, c.Terms().Channel)
		c.End(channel.Closed, "the accept did not arrive")
	}
}

// expendable reports whether a channel whose accept was missed may be dropped. A
// program may have its stream already, so that is kept while a repeated Open can find it.
func (c *Conn) expendable() bool {
	leaver, canLeave := c.owner.(Leaver)
	return c.Terms().Kind == channel.Records || canLeave && leaver.Left()
}

// answerInquiry is the opener's side. An Open that was repeated may have been
// accepted by two instances, and the one whose Accept was lost is told so here.
func (a *Attachment) answerInquiry(path uint64, question *channel.Terms) {
	e := a.endpoint
	c := e.opened[question.Channel]
	switch mine := question.Instance == e.cfg.Instance; {
	case mine && (c == nil || c.Accepted() && c.Instance() != question.Opener):
		a.Send(channel.GoneFrame(path, "the far endpoint has given the channel up"))
	case mine && !c.Accepted() && (c.Generation() > question.Generation || !c.HasPath()):
		a.Send(channel.MissedFrame(path))
	default:
		a.Send(channel.DetachFrame(path, channel.Broken, "the channel may still resume"))
	}
}
