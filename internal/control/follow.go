package control

import (
	"errors"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/tagged"
)

// Follow is the payload of a Follow frame, with which a client asks for a
// service's listing and for each change to it.
type Follow struct {
	Service string
	// Stop takes an earlier Follow back.
	Stop bool
	// Number is repeated in each answer. It tells them from late answers to a
	// Follow that has been stopped.
	Number uint64
	// Renewal says that the client has a listing from an earlier link.
	Renewal bool
}

const (
	tagFollowService tagged.Tag = iota + 1
	tagFollowNumber
	tagFollowStop
	tagFollowRenewal
)

// Frame returns the Follow frame.
func (f Follow) Frame() *compat.Frame {
	list := tagged.Uint(tagged.String(nil, tagFollowService, f.Service), tagFollowNumber, f.Number)
	list = tagged.Flag(tagged.Flag(list, tagFollowStop, f.Stop), tagFollowRenewal, f.Renewal)
	return &compat.Frame{Kind: compat.Follow, Payload: list}
}

// ParseFollow is the inverse of Frame.
func ParseFollow(payload []byte) (Follow, error) {
	var f Follow
	r := tagged.NewReader(payload)
	for r.Next() {
		switch r.Tag() {
		case tagFollowService:
			f.Service = string(r.Bytes())
		case tagFollowNumber:
			f.Number = r.Uint()
		case tagFollowStop:
			f.Stop = r.Flag()
		case tagFollowRenewal:
			f.Renewal = r.Flag()
		}
	}
	return f, errors.Join(r.Err(), ident.CheckName("service", f.Service))
}
