package control

import (
	"errors"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/tagged"
)

// RefusalCode says whether a refused offer is worth making again. A gateway
// without negotiate.NameEpochs sends none.
type RefusalCode uint64

const (
	// Final is any refusal that waiting does not cure. So is a code that the reader does not know.
	Final RefusalCode = iota
	// Taken means that another endpoint has the name, and no epoch can rank the two.
	Taken
	// Stale means that the name is routed to a holder with a lock in the same file
	// and an epoch that is not lower. That holder is dead, closing or newer: the
	// locks say which.
	Stale
)

// Service is the payload of Offer, Offered and Withdraw.
type Service struct {
	Name string
	// Refusal and Code are in Offered. Refusal is empty if the gateway routes the
	// service to the link.
	Refusal string
	Code    RefusalCode
	// Epoch is the claim to the name that the client has locked in the lock file
	// whose id is File. Zero means that it has no lock.
	Epoch uint64
	File  ident.ID
	// Exclusive asks for the name only when no earlier holder can still run a handler.
	Exclusive bool
}

const (
	tagService tagged.Tag = iota + 1
	tagRefusal
	tagRefusalCode
	tagEpoch
	tagFile
	tagExclusive
)

// Frame returns an Offer, Offered or Withdraw frame.
func (s Service) Frame(kind compat.Kind) *compat.Frame {
	list := tagged.String(nil, tagService, s.Name)
	list = tagged.String(list, tagRefusal, s.Refusal)
	list = tagged.Uint(list, tagRefusalCode, uint64(s.Code))
	list = tagged.Uint(list, tagEpoch, s.Epoch)
	list = tagged.ID(list, tagFile, s.File)
	return &compat.Frame{Kind: kind, Payload: appendFlag(list, tagExclusive, s.Exclusive)}
}

// ServiceFrame returns the frame of a Service that has no lock and no code.
func ServiceFrame(kind compat.Kind, service, refusal string) *compat.Frame {
	return Service{Name: service, Refusal: refusal}.Frame(kind)
}

// ParseService is the inverse of Frame.
func ParseService(payload []byte) (Service, error) {
	var s Service
	r := tagged.NewReader(payload)
	for r.Next() {
		switch r.Tag() {
		case tagService:
			s.Name = string(r.Bytes())
		case tagRefusal:
			s.Refusal = r.Text()
		case tagRefusalCode:
			s.Code = RefusalCode(r.Uint())
		case tagEpoch:
			s.Epoch = r.Uint()
		case tagFile:
			s.File = r.ID()
		case tagExclusive:
			s.Exclusive = r.Uint() != 0
		}
	}
	return s, errors.Join(r.Err(), ident.CheckName("service", s.Name))
}
