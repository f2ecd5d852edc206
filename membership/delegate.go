package membership

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/hashicorp/memberlist"
)

// delegate is what memberlist calls, mostly under its lock: each method copies,
// enqueues and returns.
type delegate struct{ c *Cluster }

func (d delegate) NodeMeta(int) []byte {
	meta, _ := d.c.self.current()
	return meta
}

// NotifyAlive keeps malformed members out of memberlist, so they spread no further.
func (d delegate) NotifyAlive(node *memberlist.Node) error {
	if node.Name == d.c.name {
		return nil
	}
	if !d.c.roster.hasRoomFor(node.Name) {
		return fmt.Errorf("the cluster is at its limit of %d live boots", maxBoots)
	}
	_, _, err := readNode(node)
	return err
}

// NotifyMerge is the only call in which Node.State is true. It precedes the
// NotifyLeave that the same exchange causes.
func (d delegate) NotifyMerge(nodes []*memberlist.Node) error {
	for _, node := range nodes {
		if node.State == memberlist.StateLeft {
			d.c.roster.expectLeave(node.Name)
		}
	}
	return nil
}

func (d delegate) NotifyJoin(node *memberlist.Node) { d.NotifyUpdate(node) }

func (d delegate) NotifyUpdate(node *memberlist.Node) {
	c := d.c
	if node.Name == c.name {
		c.self.take(node.Meta)
		return
	}
	member, leaving, err := readNode(node)
	if err != nil {
		return // NotifyAlive has refused it
	}
	address := netip.MustParseAddrPort(member.Address) // readNode wrote it
	switch {
	case address == c.address:
		go c.retire(node.Name)
	case leaving:
		c.roster.expectLeave(node.Name)
		d.NotifyLeave(node)
	default:
		if c.roster.isEmpty() {
			c.stalls.restart(time.Now())
		}
		c.held.drop(node.Name)
		greet, again := c.roster.put(member, address, c.tuning.greet)
		c.Forget(member.Node)
		c.events.push(Event{member.clone(), Alive})
		if greet && again {
			c.repair(address)
		} else if greet {
			c.introduce(address)
		}
	}
}

func (d delegate) NotifyLeave(node *memberlist.Node) {
	c := d.c
	gone, state := c.roster.remove(node.Name)
	if gone == nil {
		return
	}
	if gone.Node != c.node && !c.roster.hasNode(gone.Node) {
		c.seekLost(gone.Node, gone.address, state)
	}
	c.reportGone(Event{gone.Member, state})
}

// heard sees each packet before memberlist does. A boot that knows nobody joins
// the sender, who is probably probing an earlier boot at this address.
func (c *Cluster) heard(from netip.AddrPort, sealed []byte) {
	if c.roster.isEmpty() && c.keys.opensPacket(sealed) {
		c.repair(from)
	}
}
