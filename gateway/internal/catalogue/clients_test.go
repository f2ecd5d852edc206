package catalogue

import (
	"fmt"
	"slices"
	"testing"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/gateway/internal/catalogue/table"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/link"
	"github.com/seamgate/seamgate/internal/listing"
)

// inbox is a client's end of its link.
type inbox struct {
	t          *testing.T
	bytes      int
	partial    control.Listing
	latest     map[string]listing.Listing
	challenged bool
}

func (in *inbox) Flush() {}

func (in *inbox) Send(f *compat.Frame) link.Pressure {
	if in.bytes += len(f.Payload); len(f.Payload) == 0 {
		in.challenged = true
	} else if last, err := in.partial.Add(f.Payload); err != nil {
		in.t.Fatal(err)
	} else if last {
		in.latest[in.partial.Service], in.partial = in.partial.Nodes, control.Listing{}
	}
	return link.Easy
}

func following(t *testing.T, c *Catalogue, follows ...control.Follow) (*Client, *inbox) {
	in := &inbox{t: t, latest: make(map[string]listing.Listing)}
	client := c.Client(in)
	for _, f := range follows {
		if err := client.Follow(f.Frame().Payload); err != nil {
			t.Fatal(err)
		}
	}
	return client, in
}

// wideView has a listing of pg that takes several frames.
func wideView(state listing.State) (view table.View) {
	for i := range 100 {
		view = append(view, table.NodeView{Node: fmt.Sprintf("%0100d", i), Services: []table.Service{{Name: "pg", State: state}}})
	}
	return view
}

func TestAClientThatDoesNotReadIsSentABoundedAmountAndThenTheLatest(t *testing.T) {
	c := New(table.Config{}, nil)
	stopped, in := following(t, c, control.Follow{Service: "pg"})
	var view table.View
	for i := range 1000 {
		view = wideView(listing.State(i % 2))
		if i == 999 {
			view = wideView(listing.Absent)
		}
		c.clients.mark(map[string]struct{}{"pg": {}})
		c.clients.answer(view, c.clients.round.Add(1), true)
	}
	if in.bytes > 2*unreadBytes || !in.challenged || len(stopped.stale) != 1 {
		t.Fatalf("it was sent %d bytes, and %d listings wait", in.bytes, len(stopped.stale))
	}
	if err := stopped.Follow(nil); err != nil {
		t.Fatal(err)
	}
	c.clients.answer(view, c.clients.round.Add(1), true)
	if !slices.Equal(in.latest["pg"], view.Listing("pg")) {
		t.Error("once it read, it did not get the latest listing")
	}
}

func TestAFollowWaitsForAFreshRoundAndARenewalForItsTime(t *testing.T) {
	c := New(table.Config{}, nil)
	begun := c.clients.round.Add(1)
	client, in := following(t, c, control.Follow{Service: "new"}, control.Follow{Service: "renewed", Renewal: true},
		control.Follow{Service: "stopped"}, control.Follow{Service: "stopped", Stop: true})
	for i, step := range []struct {
		round    uint64
		renewals bool
	}{{begun, true}, {begun + 1, false}, {begun + 2, true}} {
		if c.clients.answer(nil, step.round, step.renewals); len(in.latest) != i {
			t.Fatalf("after %+v it has %v", step, in.latest)
		}
	}
	if err := client.Follow(control.Follow{Service: "no/name"}.Frame().Payload); err == nil {
		t.Error("a bad name was taken")
	}
	if client.Close(); len(c.clients.all) != 0 {
		t.Error("a closed client is remembered")
	}
}
