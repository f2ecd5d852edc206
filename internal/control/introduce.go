package control

import (
	"errors"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/tagged"
)

// Introduction is the payload of Introduce. From a client, it asks for a direct
// link to Peer. From the gateway, it brings the Ticket for one end of it.
type Introduction struct {
	Peer   ident.ID
	Ticket ident.ID
	// Asked marks the end that asked, which dials.
	Asked bool
}

const (
	tagPeer tagged.Tag = iota + 1
	tagTicket
	tagAsked
)

// Frame returns the Introduce frame.
func (i Introduction) Frame() *compat.Frame {
	list := tagged.ID(tagged.ID(nil, tagPeer, i.Peer), tagTicket, i.Ticket)
	return &compat.Frame{Kind: compat.Introduce, Payload: appendFlag(list, tagAsked, i.Asked)}
}

// ParseIntroduction is the inverse of Frame.
func ParseIntroduction(payload []byte) (Introduction, error) {
	var i Introduction
	r := tagged.NewReader(payload)
	for r.Next() {
		switch r.Tag() {
		case tagPeer:
			i.Peer = r.ID()
		case tagTicket:
			i.Ticket = r.ID()
		case tagAsked:
			i.Asked = r.Uint() != 0
		}
	}
	if r.Err() == nil && i.Peer.IsZero() {
		return i, errors.New("an introduction names no peer")
	}
	return i, r.Err()
}

func appendFlag(list []byte, tag tagged.Tag, set bool) []byte {
	if !set {
		return list
	}
	return tagged.Uint(list, tag, 1)
}
