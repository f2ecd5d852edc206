package channel

import (
	"errors"
	"fmt"
	"net/netip"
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

// Terms is the payload of Open, Resume and Accept. Gateways read it to route, and
// pass it on unchanged, except that the last one sets Caller.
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

	// Opener is the opening endpoint. Release 0.1.0 sends none of the fields from here on.
	Opener                     ident.ID
	InstanceProof, OpenerProof Proof
	// Caller is the opener's node as a link's handshake proved it, unless the
	// acceptor's gateway is one that passes on whatever the opener claims.
	Caller string
	// Depth is how many handlers wait, one behind the other, for the channel's calls.
	Depth uint64
	// FromHandler marks work that a running handler needs, or that another channel has
	// handed on. The opener's gateway lets it through a drain.
	FromHandler bool
	// OneWay marks a channel that carries only one-way messages.
	OneWay bool
	// Choosing marks an opener that has other nodes to ask. It is told at once of what
	// another would wait for, and an unfit service turns it away.
	Choosing bool
	// Inquiry marks a Resume that only asks whether Instance still has the channel.
	Inquiry bool
	// Client is the TCP client of a forward, and Dialled the address that it connected
	// to. They are the opener's word.
	Client, Dialled netip.AddrPort
	// Hops is how often a forward's connection has come from an exposed service of its gateway.
	Hops uint64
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
	tagOpener
	tagInstanceProof
	tagOpenerProof
	tagCaller
	tagDepth
	tagFromHandler
	tagInquiry
	tagOneWay
	tagChoosing
	tagClient
	tagDialled
	tagHops
)

// maxResumeWindow keeps a far endpoint from pinning state for ever.
const maxResumeWindow = 24 * time.Hour

// usualTermsBytes holds terms with names of ordinary length in one allocation.
const usualTermsBytes = 256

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
	list = tagged.Uint(list, tagResumeMillis, uint64(t.ResumeWindow.Milliseconds()))
	list = tagged.ID(list, tagOpener, t.Opener)
	list = appendProof(list, tagInstanceProof, t.InstanceProof)
	list = appendProof(list, tagOpenerProof, t.OpenerProof)
	list = tagged.String(list, tagCaller, t.Caller)
	list = tagged.Uint(list, tagDepth, t.Depth)
	list = tagged.Flag(list, tagFromHandler, t.FromHandler)
	list = tagged.Flag(list, tagInquiry, t.Inquiry)
	list = tagged.Flag(list, tagOneWay, t.OneWay)
	list = appendAddress(list, tagClient, t.Client)
	list = appendAddress(list, tagDialled, t.Dialled)
	list = tagged.Uint(list, tagHops, t.Hops)
	return tagged.Flag(list, tagChoosing, t.Choosing)
}

// AppendCaller adds the caller's node to encoded terms. The last of a field
// counts, so it overrides whatever the opener has claimed.
func AppendCaller(list []byte, node string) []byte { return tagged.String(list, tagCaller, node) }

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
			t.Origin = nodeName(r.Bytes())
		case tagResumeMillis:
			t.ResumeWindow = time.Duration(min(r.Uint(), uint64(maxResumeWindow.Milliseconds()))) * time.Millisecond
		case tagOpener:
			t.Opener = r.ID()
		case tagInstanceProof:
			t.InstanceProof = parseProof(r.Bytes())
		case tagOpenerProof:
			t.OpenerProof = parseProof(r.Bytes())
		case tagCaller:
			t.Caller = nodeName(r.Bytes())
		case tagDepth:
			t.Depth = r.Uint()
		case tagFromHandler:
			t.FromHandler = r.Flag()
		case tagInquiry:
			t.Inquiry = r.Flag()
		case tagOneWay:
			t.OneWay = r.Flag()
		case tagClient:
			t.Client = parseAddress(r.Bytes())
		case tagDialled:
			t.Dialled = parseAddress(r.Bytes())
		case tagHops:
			t.Hops = r.Uint()
		case tagChoosing:
			t.Choosing = r.Flag()
		}
	}
	if err := errors.Join(r.Err(), t.check()); err != nil {
		return Terms{}, fmt.Errorf("malformed channel terms: %w", err)
	}
	return t, nil
}

// nodeName ignores what is no name. It is sent back in the accept, which must still fit a frame.
func nodeName(field []byte) string {
	if name := string(field); ident.CheckName("node", name) == nil {
		return name
	}
	return ""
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
