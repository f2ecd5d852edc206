package client

import (
	"errors"
	"fmt"
	"slices"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/listing"
)

// directory holds the listings of the services that a client follows. The
// endpoint's lock guards it, and is held for every function in this file.
type directory struct {
	feeds map[string]*feed
	// asked counts the feeds so far, and numbers them.
	asked uint64
	// partial is a listing whose last frame has not come.
	partial control.Listing
	// obstacle is set by a gateway that gives no listings, and stands until the next attach.
	obstacle error
}

// feed is one service's listing, and those who follow it.
type feed struct {
	number  uint64
	known   bool
	listing listing.Listing
	// refusal says why the gateway does not follow the service. The listing is then empty.
	refusal   error
	followers []*follower
}

type follower struct {
	changed func(listing.Listing)
	stopped bool
}

// follow calls changed whenever the service's listing changes, also when the first
// arrives, and before it returns if that is here already. The last listing stands
// while the client is detached. It becomes empty if the next gateway is too old
// to keep it up. changed may call follow and stop.
func (c *Client) follow(service string, changed func(listing.Listing)) (stop func()) {
	d := &c.directory
	f := d.feeds[service]
	if f == nil {
		d.asked++
		f = &feed{number: d.asked}
		d.feeds[service] = f
		c.sendFollow(control.Follow{Service: service, Number: f.number})
	}
	who := &follower{changed: changed}
	f.followers = append(f.followers, who)
	if f.known {
		changed(f.listing)
	}
	return func() {
		if who.stopped {
			return
		}
		who.stopped = true
		if f.followers = slices.DeleteFunc(f.followers, func(other *follower) bool { return other == who }); len(f.followers) == 0 {
			delete(d.feeds, service)
			c.sendFollow(control.Follow{Service: service, Stop: true})
		}
	}
}

// listingObstacle is non-nil while the gateway is too old to give listings.
func (c *Client) listingObstacle() error { return c.directory.obstacle }

func (c *Client) sendFollow(f control.Follow) {
	if c.session != nil && c.directory.obstacle == nil {
		c.session.Send(f.Frame())
	}
}

// followAgain renews every feed with a gateway that has just been attached to.
func (c *Client) followAgain(givesListings bool, release string) {
	d := &c.directory
	d.partial, d.obstacle = control.Listing{}, nil
	if !givesListings {
		d.obstacle = fmt.Errorf("the gateway of node %s runs release %s, which is too old to say which nodes offer a service: upgrade it, or name the nodes", c.node, release)
	}
	for service, f := range d.feeds {
		c.sendFollow(control.Follow{Service: service, Number: f.number, Renewal: f.known})
		if !givesListings {
			f.known, f.listing, f.refusal = false, nil, nil
			f.tell()
		}
	}
}

// takeListing handles a Listing frame. An empty one asks whether the client is reading.
func (s *session) takeListing(payload []byte) {
	d := &s.client.directory
	if len(payload) == 0 {
		s.Send(&compat.Frame{Kind: compat.Follow})
		return
	}
	last, err := d.partial.Add(payload)
	if err == nil && !last {
		return
	}
	answer := d.partial
	d.partial = control.Listing{}
	f := d.feeds[answer.Service]
	if err != nil || f == nil || f.number != answer.Number {
		return
	}
	var refusal error
	if answer.Refusal != "" {
		refusal = errors.New(answer.Refusal)
	}
	if !f.known || refusal != nil || f.refusal != nil || !slices.Equal(f.listing, answer.Nodes) {
		f.known, f.listing, f.refusal = true, answer.Nodes, refusal
		f.tell()
	}
}

func (f *feed) tell() {
	for _, who := range slices.Clone(f.followers) {
		if !who.stopped {
			who.changed(f.listing)
		}
	}
}
