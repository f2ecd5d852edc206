package catalogue

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/gateway/internal/catalogue/table"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/link"
)

const (
	// maxFollowed bounds the services that one client follows. One more is refused.
	maxFollowed = 4096
	// unreadBytes is how much a client is sent before it must show that it reads. The
	// listing that passes the mark is sent whole.
	unreadBytes = 16 << 10
)

// Port is the link to a client. Neither method waits.
type Port interface {
	Send(f *compat.Frame) link.Pressure
	Flush()
}

// clients is those that have sent a Follow.
type clients struct {
	// round counts Run's rounds. A Follow is answered in a round that began after it
	// came, so that the answer has every service that the client had been granted.
	round atomic.Uint64

	mu  sync.Mutex
	all map[*Client]struct{}
}

// Client is an attached client, as a follower of listings. One that does not read
// costs a mark for each service that has changed, and gets only the latest of each.
type Client struct {
	catalogue *Catalogue
	port      Port

	// The lock of clients guards the rest.
	follows map[string]*follow
	// stale holds the follows that are owed a listing, longest waiting first.
	stale []*follow
	// refused are the Follows past the limit that have not been told so.
	refused []control.Follow
	// sentBytes counts what was sent since the client last showed that it reads.
	sentBytes int
}

type follow struct {
	control.Follow
	round uint64
	stale bool
}

// Client returns the handler of one client's Follow frames. Close it when the link has ended.
func (c *Catalogue) Client(port Port) *Client { return &Client{catalogue: c, port: port} }

// Close forgets the client.
func (c *Client) Close() {
	all := &c.catalogue.clients
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.all, c)
}

// Follow takes the payload of a Follow frame. An error ends the link.
func (c *Client) Follow(payload []byte) error {
	all := &c.catalogue.clients
	defer c.catalogue.rouse()
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(payload) == 0 {
		c.sentBytes = 0
		return nil
	}
	asked, err := control.ParseFollow(payload)
	if err != nil {
		return err
	}
	if c.follows == nil {
		c.follows, all.all[c] = make(map[string]*follow), struct{}{}
	}
	if old := c.follows[asked.Service]; old != nil {
		delete(c.follows, asked.Service)
		c.stale = slices.DeleteFunc(c.stale, func(f *follow) bool { return f == old })
	}
	switch {
	case asked.Stop:
		c.refused = slices.DeleteFunc(c.refused, func(f control.Follow) bool { return f.Service == asked.Service })
	case len(c.follows) < maxFollowed:
		f := &follow{Follow: asked, round: all.round.Load()}
		c.follows[asked.Service] = f
		c.markLocked(f)
	case len(c.refused) < maxFollowed:
		c.refused = append(c.refused, asked)
	}
	return nil
}

func (c *Client) markLocked(f *follow) {
	if f != nil && !f.stale {
		f.stale, c.stale = true, append(c.stale, f)
	}
}

// mark notes that the listings of some services have changed.
func (cs *clients) mark(changed map[string]struct{}) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for c := range cs.all {
		for service := range changed {
			c.markLocked(c.follows[service])
		}
	}
}

// answer sends the listings that are owed. Without renewals, it leaves out those
// that would replace one from an earlier boot.
func (cs *clients) answer(view table.View, round uint64, renewals bool) {
	cs.mu.Lock()
	all := slices.Collect(maps.Keys(cs.all))
	cs.mu.Unlock()
	for _, c := range all {
		cs.mu.Lock()
		frames := c.framesLocked(view, func(f *follow) bool { return f.round < round && (renewals || !f.Renewal) })
		cs.mu.Unlock()
		for _, f := range frames {
			c.port.Send(f)
		}
		if len(frames) > 0 {
			c.port.Flush()
		}
	}
}

func (c *Client) framesLocked(view table.View, due func(*follow) bool) (frames []*compat.Frame) {
	if c.sentBytes >= unreadBytes {
		return nil
	}
	add := func(l control.Listing) {
		for _, f := range l.Frames() {
			frames, c.sentBytes = append(frames, f), c.sentBytes+len(f.Payload)
		}
	}
	for ; len(c.refused) > 0 && c.sentBytes < unreadBytes; c.refused = c.refused[1:] {
		add(control.Listing{Service: c.refused[0].Service, Number: c.refused[0].Number, Refusal: fmt.Sprintf(
			"this client is at its limit of %d services to watch or to call on several nodes: end a watch, or use another client", maxFollowed)})
	}
	c.stale = slices.DeleteFunc(c.stale, func(f *follow) bool {
		if c.sentBytes < unreadBytes && due(f) {
			f.stale = false
			add(control.Listing{Service: f.Service, Number: f.Number, Nodes: view.Listing(f.Service)})
		}
		return !f.stale
	})
	if c.sentBytes >= unreadBytes {
		frames = append(frames, &compat.Frame{Kind: compat.Listing})
	}
	return frames
}
