package control

import (
	"errors"
	"fmt"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/listing"
	"github.com/seamgate/seamgate/internal/tagged"
)

// MaxListed bounds the nodes in one listing.
const MaxListed = 4096

// Listing answers a Follow, in as many Listing frames as it needs.
type Listing struct {
	Service string
	// Number is that of the Follow.
	Number uint64
	Nodes  listing.Listing
	// Refusal says why the service is not followed.
	Refusal string
}

const (
	tagListingService tagged.Tag = iota + 1
	tagListingNumber
	tagListingEntry
	tagListingMore
	tagListingRefusal
)

const (
	tagEntryNode tagged.Tag = iota + 1
	tagEntryInstance
	tagEntryState
)

// entryRoomBytes is more than the largest entry and the flag that may follow it.
const entryRoomBytes = ident.MaxNameBytes + 64

// Frames returns the Listing frames, which are sent with no other Listing between them.
func (l Listing) Frames() (frames []*compat.Frame) {
	head := func() []byte {
		list := tagged.Uint(tagged.String(nil, tagListingService, l.Service), tagListingNumber, l.Number)
		return tagged.String(list, tagListingRefusal, clip(l.Refusal))
	}
	list := head()
	for _, e := range l.Nodes {
		if len(list)+entryRoomBytes > compat.MaxControlBytes {
			frames = append(frames, &compat.Frame{Kind: compat.Listing, Payload: tagged.Flag(list, tagListingMore, true)})
			list = head()
		}
		entry := tagged.ID(tagged.String(nil, tagEntryNode, e.Node), tagEntryInstance, e.Instance)
		list = tagged.Bytes(list, tagListingEntry, tagged.Uint(entry, tagEntryState, uint64(e.State)))
	}
	return append(frames, &compat.Frame{Kind: compat.Listing, Payload: list})
}

// Add takes the payload of one of the frames, and reports whether it was the last.
func (l *Listing) Add(payload []byte) (last bool, err error) {
	last = true
	r := tagged.NewReader(payload)
	for err == nil && r.Next() {
		switch r.Tag() {
		case tagListingService:
			l.Service = string(r.Bytes())
		case tagListingNumber:
			l.Number = r.Uint()
		case tagListingEntry:
			err = l.addEntry(r.Bytes())
		case tagListingMore:
			last = !r.Flag()
		case tagListingRefusal:
			l.Refusal = r.Text()
		}
	}
	return last, errors.Join(err, r.Err(), ident.CheckName("service", l.Service))
}

func (l *Listing) addEntry(list []byte) error {
	var e listing.Entry
	r := tagged.NewReader(list)
	for r.Next() {
		switch r.Tag() {
		case tagEntryNode:
			e.Node = string(r.Bytes())
		case tagEntryInstance:
			e.Instance = r.ID()
		case tagEntryState:
			if e.State = listing.State(r.Uint()); e.State > listing.Down {
				e.State = listing.Unfit
			}
		}
	}
	if err := errors.Join(r.Err(), ident.CheckName("node", e.Node)); err != nil {
		return err
	}
	if n := len(l.Nodes); n == MaxListed || n > 0 && l.Nodes[n-1].Node >= e.Node {
		return fmt.Errorf("a listing is out of order at node %s, or has over %d nodes", e.Node, MaxListed)
	}
	l.Nodes = append(l.Nodes, e)
	return nil
}
