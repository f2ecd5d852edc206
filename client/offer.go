package client

import (
	"strings"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/control"
)

// offer is a service's request for its name on one link. The endpoint's lock guards it.
type offer struct {
	on     *session         // nil unless one stands
	answer *control.Service // nil until the gateway has answered
}

func (o *offer) granted() bool { return o.answer != nil && o.answer.Refusal == "" }

// ask sends request, unless an offer stands on that link or the link has ended. It
// returns the gateway's answer once there is one. After a refusal, no offer stands.
func (s *service) ask(on *session, request control.Service) *control.Service {
	switch o := &s.offer; {
	case on == nil || on != s.client.session || s.cause != nil:
		return nil
	case o.on != on:
		*o = offer{on: on}
		on.sendOffer(request)
		return nil
	case o.answer != nil && !o.granted():
		o.on = nil
	}
	return s.offer.answer
}

// retract takes back an offer that stands, answered or not.
func (s *service) retract() {
	if on := s.client.session; on != nil {
		on.Send(control.ServiceFrame(compat.Withdraw, s.name, ""))
	}
	s.offer = offer{}
}

func (on *session) sendOffer(request control.Service) {
	on.unanswered[request.Name]++
	on.Send(request.Frame(compat.Offer))
}

// offered takes an Offered frame.
func (on *session) offered(answer control.Service) {
	// Answers come in order, and only the last is to the offer that stands.
	if on.unanswered[answer.Name] > 1 {
		on.unanswered[answer.Name]--
		return
	}
	delete(on.unanswered, answer.Name)
	s := on.client.services[answer.Name]
	if s == nil || s.offer.on != on {
		return
	}
	// A gateway that sends no codes is of release 0.1.0, whose words are fixed.
	if !on.ranksNames && strings.Contains(answer.Refusal, " is taken by ") {
		answer.Code = control.Taken
	}
	if s.offer.granted() && answer.Refusal != "" && answer.Code == control.Stale {
		s.leave(ErrReplaced)
		return
	}
	s.offer.answer, s.granted = &answer, s.granted || answer.Refusal == ""
	s.changed.raise()
}
