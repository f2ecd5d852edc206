package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/fabric/shm"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/link"
	"github.com/seamgate/seamgate/internal/rundir"
	"github.com/seamgate/seamgate/negotiate"
)

const (
	// maxDirectLinks bounds a client's links to its neighbours, at 2 MiB each.
	// Further neighbours are reached through the relay.
	maxDirectLinks = 64
	// A request for a direct link is repeated ever more rarely: the neighbour's
	// library may be too old to answer.
	minAskPause = time.Second
	maxAskPause = time.Minute
)

// neighbours is a client's direct links. The endpoint's lock guards it.
type neighbours struct {
	links map[*directLink]struct{}
	count int // with those being made
	asked map[ident.ID]asking
}

type asking struct{ next, pause time.Duration }

type directLink struct {
	*endpoint.Attachment
	link    *link.Link
	version compat.Version
}

// wantDirect asks the gateway for an introduction, unless it did so lately.
func (c *Client) wantDirect(peer ident.ID) {
	n, now := &c.neighbours, c.endpoint.Now()
	last := n.asked[peer]
	if c.session == nil || c.closed || now < last.next || n.count >= maxDirectLinks {
		return
	}
	maps.DeleteFunc(n.asked, func(_ ident.ID, a asking) bool { return now > a.next+maxAskPause })
	pause := min(max(2*last.pause, minAskPause), maxAskPause)
	n.asked[peer] = asking{next: now + pause, pause: pause}
	c.session.Send(control.Introduction{Peer: peer}.Frame())
}

func (c *Client) introduced(i control.Introduction) {
	if c.closed || c.options.relayOnly || c.neighbours.count >= maxDirectLinks {
		return
	}
	c.neighbours.count++
	c.readers.Go(func() {
		d, err := c.linkDirect(i)
		if err != nil {
			c.options.log.Debug("no direct link; the relay serves", zap.Error(err))
		} else {
			err = c.run(d.link, d.Attachment)
		}
		c.endpoint.Lock()
		defer c.endpoint.Unlock()
		c.neighbours.count--
		if d != nil {
			c.unlinkDirect(d, err)
		}
	})
}

func (c *Client) linkDirect(i control.Introduction) (*directLink, error) {
	ctx, cancel := context.WithTimeout(c.life, handshakeTime)
	defer cancel()
	gateway, err := shm.DialSocket(ctx, rundir.LinkSocket(c.dir))
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = gateway.Close() })
	socket, err := control.Redeem(gateway, i.Ticket)
	stop()
	_ = gateway.Close() // it has served
	if err != nil {
		return nil, err
	}
	setUp, shake := shm.Server, negotiate.Accept
	if i.Asked {
		setUp, shake = shm.Client, negotiate.Dial
	}
	conn, err := setUp(ctx, socket, shm.Wide())
	if err != nil {
		return nil, err
	}
	result, err := shake(ctx, conn, negotiate.Config{
		Self: c.identity(negotiate.RoleDirect), LocalWire: c.wire,
		Admit: func(_ context.Context, peer negotiate.Identity) error {
			if peer.Boot != i.Peer {
				return fmt.Errorf("instance %s answers in place of %s", peer.Boot.Short(), i.Peer.Short())
			}
			return nil
		},
	})
	if err != nil {
		conn.Free() // the handshake has closed it
		return nil, err
	}
	d := &directLink{link: link.New(conn, result.Codec, i.Asked, nil), version: result.Version}
	c.endpoint.Lock()
	defer c.endpoint.Unlock()
	d.Attachment = c.endpoint.AttachDirect(d.link, i.Peer, i.Asked)
	c.neighbours.links[d] = struct{}{}
	return d, nil
}

// unlinkDirect takes a closed socket for the neighbour's end: a library gives up
// a direct link only when it closes, or on bytes that make no sense.
func (c *Client) unlinkDirect(d *directLink, cause error) {
	delete(c.neighbours.links, d)
	if errors.Is(cause, io.EOF) || errors.Is(cause, syscall.ECONNRESET) {
		d.Lose("the far end's process has gone")
	} else {
		d.Detach("the direct link failed: " + cause.Error())
	}
}

func (n *neighbours) describe() []control.DirectLink {
	var links []control.DirectLink
	for d := range n.links {
		links = append(links, control.DirectLink{Instance: d.Peer(), Wire: d.version, Channels: d.Paths()})
	}
	return links
}
