package control

import (
	"math"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/tagged"
)

// MaxRows bounds the channels that one report describes. It counts them all.
const MaxRows = 1000

// Report is the state of an endpoint's channels.
type Report struct {
	Channels, Resuming int
	Rows               []Row
	DirectLinks        []DirectLink
}

// DirectLink describes a link between two clients.
type DirectLink struct {
	Instance ident.ID
	Wire     compat.Version
	Channels int
}

// Row describes one end of a channel.
type Row struct {
	ID, Kind       string
	Origin, Target string
	Opener, Direct bool
	KeptBytes      int
	UnreadBytes    int
	WaitsOn        string
}

// Describe reports on e, whose lock is held, with at most maxRows rows.
func Describe(e *endpoint.Endpoint, maxRows int) Report {
	var r Report
	for c := range e.Conns() {
		r.Channels++
		if c.Phase() == channel.Resuming {
			r.Resuming++
		}
		if len(r.Rows) < min(maxRows, MaxRows) {
			terms := c.Terms()
			r.Rows = append(r.Rows, Row{
				ID: terms.Channel.Short(), Kind: terms.Kind.String(), Origin: terms.Origin, Target: terms.Target.String(),
				Opener: c.Opener(), Direct: c.Direct(), KeptBytes: c.KeptBytes(), UnreadBytes: c.UnreadBytes(), WaitsOn: c.WaitsOn(),
			})
		}
	}
	return r
}

const (
	tagID tagged.Tag = iota + 1
	tagKind
	tagOrigin
	tagTarget
	tagOpener
	tagKept
	tagUnread
	tagWaitsOn
	tagDirect
	// A row with these is a direct link, not a channel.
	tagLinkPeer
	tagLinkWire
	tagLinkChannels

	maxTextBytes = 1 << 10
)

// Frames returns the answer to the Query with that number: a frame for each
// row, then an empty one with the counts.
func (r *Report) Frames(query uint64) []*compat.Frame {
	frames := make([]*compat.Frame, 0, len(r.Rows)+1)
	for _, row := range r.Rows {
		list := tagged.String(nil, tagID, row.ID)
		list = tagged.String(list, tagKind, row.Kind)
		list = tagged.String(list, tagOrigin, row.Origin)
		list = tagged.String(list, tagTarget, row.Target)
		list = appendFlag(list, tagOpener, row.Opener)
		list = tagged.Uint(list, tagKept, uint64(row.KeptBytes))
		list = tagged.Uint(list, tagUnread, uint64(row.UnreadBytes))
		list = tagged.String(list, tagWaitsOn, clip(row.WaitsOn))
		list = appendFlag(list, tagDirect, row.Direct)
		frames = append(frames, &compat.Frame{Kind: compat.Report, Offset: query, Payload: list})
	}
	for _, l := range r.DirectLinks {
		list := tagged.ID(nil, tagLinkPeer, l.Instance)
		list = tagged.Uint(list, tagLinkWire, uint64(l.Wire))
		list = tagged.Uint(list, tagLinkChannels, uint64(l.Channels))
		frames = append(frames, &compat.Frame{Kind: compat.Report, Offset: query, Payload: list})
	}
	return append(frames, &compat.Frame{Kind: compat.Report, Offset: query, Ack: uint64(r.Resuming), Limit: uint64(r.Channels)})
}

// Add takes one of the frames of an answer, and reports whether it was the last.
func (r *Report) Add(f *compat.Frame) bool {
	if len(f.Payload) == 0 {
		r.Resuming, r.Channels = count(f.Ack), count(f.Limit)
		return true
	}
	var row Row
	var link DirectLink
	for fields := tagged.NewReader(f.Payload); fields.Next(); {
		switch fields.Tag() {
		case tagID:
			row.ID = fields.Text()
		case tagKind:
			row.Kind = fields.Text()
		case tagOrigin:
			row.Origin = fields.Text()
		case tagTarget:
			row.Target = fields.Text()
		case tagOpener:
			row.Opener = fields.Uint() != 0
		case tagKept:
			row.KeptBytes = count(fields.Uint())
		case tagUnread:
			row.UnreadBytes = count(fields.Uint())
		case tagWaitsOn:
			row.WaitsOn = fields.Text()
		case tagDirect:
			row.Direct = fields.Uint() != 0
		case tagLinkPeer:
			link.Instance = fields.ID()
		case tagLinkWire:
			link.Wire = compat.Version(fields.Uint())
		case tagLinkChannels:
			link.Channels = count(fields.Uint())
		}
	}
	if isLink := !link.Instance.IsZero(); isLink && len(r.DirectLinks) < MaxRows {
		r.DirectLinks = append(r.DirectLinks, link)
	} else if !isLink && len(r.Rows) < MaxRows {
		r.Rows = append(r.Rows, row)
	}
	return false
}

func clip(text string) string { return text[:min(len(text), maxTextBytes)] }

func count(n uint64) int { return int(min(n, math.MaxInt32)) }
