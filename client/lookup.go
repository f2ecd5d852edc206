package client

import (
	"context"
	"fmt"
	"slices"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/listing"
)

// InstanceState says whether an instance can take new work. A later release may
// add states: only Fit means that it can.
type InstanceState string

// Where several states apply, the last of them counts.
const (
	// Fit can take new work.
	Fit InstanceState = "fit"
	// Unfit has failed its health check.
	Unfit InstanceState = "unfit"
	// Absent has shut down or detached, and is expected back.
	Absent InstanceState = "absent"
	// Draining is on a node that refuses new channels.
	Draining InstanceState = "draining"
	// Down is on a node that has died or left. It stays listed for the gateway's resume window.
	Down InstanceState = "down"
)

// Instance is a service on one node.
type Instance struct {
	Node string
	// ID is what the instance's own calls show as Caller.Instance, so a service that
	// restarts has a new one. It is empty while no instance holds the name. An exposed
	// server has that of its gateway's forwarder, which a takeover keeps.
	ID    string
	State InstanceState
}

// Lookup returns the instances of a service, in order of node, and none if no node
// offers it. The answer is what the local gateway has heard: it may lag, and leaves
// out nodes of release 0.1.0. While the client is detached, Lookup waits for the
// gateway, unless it has a listing from before.
func (c *Client) Lookup(ctx context.Context, service string) ([]Instance, error) {
	w, err := c.watch(ctx, service)
	if err != nil {
		return nil, err
	}
	w.stop()
	return <-w.latest, nil
}

// Watch is Lookup for every change. The channel holds the present instances when
// Watch returns. After that it holds the latest that the reader has not taken, so a
// slow reader misses states between and holds nothing up. It is closed when ctx or
// the client ends.
//
// The watch outlasts restarts of the gateway. It is silent while there is none, or
// one of release 0.1.0.
func (c *Client) Watch(ctx context.Context, service string) (<-chan []Instance, error) {
	w, err := c.watch(ctx, service)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	release := context.AfterFunc(c.life, cancel)
	context.AfterFunc(ctx, func() {
		release()
		w.stop()
	})
	return w.latest, nil
}

// watcher keeps the latest listing of a service for one reader.
type watcher struct {
	client  *Client
	service string
	latest  chan []Instance
	// first gets the outcome of the gateway's first answer.
	first chan error

	// The endpoint's lock guards the rest.
	unfollow func()
	begun    bool
	last     listing.Listing
}

// watch returns a watcher that holds its first listing.
func (c *Client) watch(ctx context.Context, service string) (*watcher, error) {
	if err := ident.CheckName("service", service); err != nil {
		return nil, err
	}
	w := &watcher{client: c, service: service, latest: make(chan []Instance, 1), first: make(chan error, 1)}
	err := w.start(ctx)
	if err == nil {
		if err = w.awaitFirst(ctx); err != nil {
			w.stop()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("looking up service %s: %w", service, err)
	}
	return w, nil
}

func (w *watcher) start(ctx context.Context) error {
	c := w.client
	c.endpoint.Lock()
	defer c.endpoint.Unlock()
	switch {
	case c.ended:
		return ErrClosed
	case ctx.Err() != nil:
		return ctx.Err()
	case c.session != nil && c.listingObstacle() != nil:
		return c.listingObstacle()
	}
	w.unfollow = c.follow(w.service, w.changed)
	return nil
}

func (w *watcher) awaitFirst(ctx context.Context) error {
	c := w.client
	select {
	case err := <-w.first:
		return err
	case <-c.life.Done():
		return ErrClosed
	case <-ctx.Done():
	}
	c.endpoint.Lock()
	defer c.endpoint.Unlock()
	if c.detached != nil {
		return fmt.Errorf("%w: %w", c.detached, ctx.Err())
	}
	return ctx.Err()
}

// changed runs under the endpoint's lock, which makes it the only sender.
func (w *watcher) changed(l listing.Listing) {
	err := w.client.listingObstacle()
	if err == nil {
		err = w.client.directory.feeds[w.service].refusal
	}
	if err == nil && (!w.begun || !slices.Equal(l, w.last)) {
		select {
		case <-w.latest:
		default:
		}
		w.last = l
		w.latest <- instances(l)
	}
	if !w.begun {
		w.begun = true
		w.first <- err
	}
}

func (w *watcher) stop() {
	w.client.endpoint.Lock()
	defer w.client.endpoint.Unlock()
	w.unfollow()
	close(w.latest)
}

func instances(l listing.Listing) []Instance {
	var all []Instance
	for _, e := range l {
		instance := Instance{Node: e.Node, State: InstanceState(e.State.String())}
		if !e.Instance.IsZero() {
			instance.ID = e.Instance.String()
		}
		all = append(all, instance)
	}
	return all
}
