package control

import (
	"errors"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/tagged"
)

const (
	tagService tagged.Tag = 1
	tagRefusal tagged.Tag = 2
)

// ServiceFrame returns an Offer, Offered or Withdraw frame. Only Offered has a
// refusal, which is empty if the gateway routes the service to the link.
func ServiceFrame(kind compat.Kind, service, refusal string) *compat.Frame {
	payload := tagged.String(tagged.String(nil, tagService, service), tagRefusal, refusal)
	return &compat.Frame{Kind: kind, Payload: payload}
}

// ParseService is the inverse of ServiceFrame.
func ParseService(payload []byte) (service, refusal string, err error) {
	r := tagged.NewReader(payload)
	for r.Next() {
		switch r.Tag() {
		case tagService:
			service = string(r.Bytes())
		case tagRefusal:
			refusal = r.Text()
		}
	}
	return service, refusal, errors.Join(r.Err(), ident.CheckName("service", service))
}
