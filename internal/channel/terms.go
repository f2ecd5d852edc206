package channel

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/tagged"
)

// Kind says what a channel's bytes are.
type Kind uint64

// The kinds of channel.
const (
	Records Kind = 1
	Stream  Kind = 2
)

// String returns the kind as status shows it.
func (k Kind) String() string {
	switch k {
	case Records:
		return "records"
	case Stream:
		return "stream"
	}
	return fmt.Sprintf("kind %d", uint64(k))
}

// Terms is the payload of Open, Resume and Accept. Gateways read Target and
// Instance, to route, and pass all of it on unchanged.
type Terms struct {
	Target ident.Target
	// Instance is the accepting endpoint. Open leaves it unset.
	Instance ident.ID
	Channel  ident.ID
	// Token is minted by the accept, and proves a resume.
	Token ident.ID
	// Generation numbers the opener's paths, so that a late one is known.
	Generation uint64
	Kind       Kind
	// The record versions that the sender speaks; the highest shared one is used.
	RecordMin, RecordMax uint64
	// Origin is the opener's node, for display only.
	Origin string
	// ResumeWindow is the sender's. The acceptor waits for the longer of the
	// two, so that it is still there for the opener's last try.
	ResumeWindow time.Duration
}

const (
	tagNode tagged.Tag = iota + 1
	tagService
	tagInstance
	tagChannel
	tagToken
	tagGeneration
	tagKind
	tagRecordMin
	tagRecordMax
	tagOrigin
	tagResumeMillis
)

// maxResumeWindow keeps a far endpoint from pinning state for ever.
const maxResumeWindow = 24 * time.Hour

// usualTermsBytes holds terms with names of ordinary length in one allocation.
const usualTermsBytes = 128

// Append encodes t at the end of list.
func (t *Terms) Append(list []byte) []byte {
	list = slices.Grow(list, usualTermsBytes)
	list = tagged.String(list, tagNode, t.Target.Node)
	list = tagged.String(list, tagService, t.Target.Service)
	list = tagged.ID(list, tagInstance, t.Instance)
	list = tagged.ID(list, tagChannel, t.Channel)
	list = tagged.ID(list, tagToken, t.Token)
	list = tagged.Uint(list, tagGeneration, t.Generation)
	list = tagged.Uint(list, tagKind, uint64(t.Kind))
	list = tagged.Uint(list, tagRecordMin, t.RecordMin)
	list = tagged.Uint(list, tagRecordMax, t.RecordMax)
	list = tagged.String(list, tagOrigin, t.Origin)
	return tagged.Uint(list, tagResumeMillis, uint64(t.ResumeWindow.Milliseconds()))
}

// ParseTerms is the inverse of Append. It skips fields that it does not know.
func ParseTerms(list []byte) (Terms, error) {
	var t Terms
	r := tagged.NewReader(list)
	for r.Next() {
		switch r.Tag() {
		case tagNode:
			t.Target.Node = string(r.Bytes())
		case tagService:
			t.Target.Service = string(r.Bytes())
		case tagInstance:
			t.Instance = r.ID()
		case tagChannel:
			t.Channel = r.ID()
		case tagToken:
			t.Token = r.ID()
		case tagGeneration:
			t.Generation = r.Uint()
		case tagKind:
			t.Kind = Kind(r.Uint())
		case tagRecordMin:
			t.RecordMin = r.Uint()
		case tagRecordMax:
			t.RecordMax = r.Uint()
		case tagOrigin:
			// It is sent back in the accept, which must still fit a frame.
			if origin := string(r.Bytes()); ident.CheckName("node", origin) == nil {
				t.Origin = origin
			}
		case tagResumeMillis:
			t.ResumeWindow = time.Duration(min(r.Uint(), uint64(maxResumeWindow.Milliseconds()))) * time.Millisecond
		}
	}
	if err := errors.Join(r.Err(), t.check()); err != nil {
		return Terms{}, fmt.Errorf("malformed channel terms: %w", err)
	}
	return t, nil
}

func (t *Terms) check() error {
	if t.Channel.IsZero() {
		return errors.New("no channel id")
	}
	if t.Target.Node != "" {
		if err := ident.CheckName("node", t.Target.Node); err != nil {
			return err
		}
	}
	return ident.CheckName("service", t.Target.Service)
}
