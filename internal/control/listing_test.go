package control

import (
	"encoding/hex"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/listing"
)

var (
	goldenFollow  = Follow{Service: "pg", Number: 3, Stop: true, Renewal: true}
	goldenListing = Listing{Service: "pg", Number: 3, Refusal: "no", Nodes: listing.Listing{
		{Node: "a", Instance: ident.ID{0xc1}}, {Node: "b", State: listing.Absent},
	}}
)

func TestFollowAndListingHaveTheirGoldenBytes(t *testing.T) {
	for want, f := range map[string]*compat.Frame{
		"0102 7067 020103 030101 040101": goldenFollow.Frame(),
		"0102 7067 020103 0502 6e6f 0315 010161 0210 c1000000000000000000000000000000 0306 010162 030102": goldenListing.Frames()[0],
	} {
		if got := hex.EncodeToString(f.Payload); got != strings.ReplaceAll(want, " ", "") {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if f, err := ParseFollow(goldenFollow.Frame().Payload); err != nil || f != goldenFollow {
		t.Errorf("read as %+v, %v", f, err)
	}
}

func readListing(t *testing.T, frames []*compat.Frame) (l Listing, err error) {
	for i, f := range frames {
		last, err := l.Add(f.Payload)
		if err != nil {
			return l, err
		}
		if last != (i == len(frames)-1) || len(f.Payload) > compat.MaxControlBytes {
			t.Fatalf("frame %d of %d has %d bytes, and last is %v", i, len(frames), len(f.Payload), last)
		}
	}
	return l, nil
}

func TestTheLongestListingCrossesInFramesAndALongerOneIsRefused(t *testing.T) {
	l := Listing{Service: strings.Repeat("s", ident.MaxNameBytes), Number: 1 << 63}
	for i := range MaxListed {
		l.Nodes = append(l.Nodes, listing.Entry{Node: fmt.Sprintf("%0128d", i), Instance: ident.ID{1}, State: listing.Down})
	}
	if got, err := readListing(t, l.Frames()); err != nil || !reflect.DeepEqual(got, l) {
		t.Errorf("%d nodes came back, %v", len(got.Nodes), err)
	}
	l.Nodes = append(l.Nodes, listing.Entry{Node: "z"})
	if _, err := readListing(t, l.Frames()); err == nil {
		t.Error("one more was taken")
	}
}

func FuzzListing(f *testing.F) {
	f.Add(goldenListing.Frames()[0].Payload)
	f.Add(goldenFollow.Frame().Payload)
	f.Fuzz(func(t *testing.T, payload []byte) {
		if follow, err := ParseFollow(payload); err == nil {
			if again, err := ParseFollow(follow.Frame().Payload); err != nil || again != follow {
				t.Fatalf("%+v came back as %+v, %v", follow, again, err)
			}
		}
		var l Listing
		if _, err := l.Add(payload); err != nil {
			return
		}
		if again, err := readListing(t, l.Frames()); err != nil || !slices.Equal(again.Nodes, l.Nodes) {
			t.Fatalf("%+v came back as %+v, %v", l, again, err)
		}
		for _, e := range l.Nodes {
			if _, found := l.Nodes.Find(e.Node); !found {
				t.Fatalf("%v is out of order", l.Nodes)
			}
		}
	})
}
