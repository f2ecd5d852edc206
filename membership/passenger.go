package membership

import (
	"context"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/seamgate/seamgate/internal/ident"
)

// broadcastRepeats times the logarithm of the cluster's size is how often a boot
// sends each broadcast. It is memberlist's own figure.
const broadcastRepeats = 4

// Passenger has messages of its own that travel with gossip. Its methods are called
// from several goroutines, must return promptly, and must not keep their argument.
type Passenger interface {
	// Receive takes a broadcast, a packet or a stream. Gossip passes a broadcast on
	// only if the passenger broadcasts it again.
	Receive(message []byte)
	// State returns what to send in a periodic full exchange, and Merge takes what
	// the other side sent. A join carries none, since a new boot joins every member.
	State() []byte
	Merge(state []byte)
}

// Broadcast has gossip send a message to some members in its next few rounds. It
// replaces one on the same subject that is still being sent. The message must fit
// in a packet, and must not change.
func (c *Cluster) Broadcast(subject string, message []byte) {
	c.broadcasts.QueueBroadcast(&broadcast{subject, message})
}

// SendPacket sends one member a message of at most 1,100 bytes, which may be lost.
func (c *Cluster) SendPacket(address string, message []byte) {
	_ = c.list.SendToAddress(memberlist.Address{Addr: address}, message) // like any other loss
}

// SendStream sends one member a message of under 2 MiB on a connection of its own,
// and returns within 3 s. Nothing says whether it arrived.
func (c *Cluster) SendStream(ctx context.Context, address string, message []byte) {
	to, err := parseAddress(address)
	if err != nil || c.running.Err() != nil {
		return
	}
	// memberlist would write to a frozen member for ever. The ticket brings a time limit.
	ctx, cancel := context.WithTimeout(ctx, c.tuning.step)
	defer cancel()
	defer context.AfterFunc(c.running, cancel)()
	ticket := c.transport.joins.add(&joinAttempt{ctx: ctx})
	defer c.transport.joins.take(ticket)
	_ = c.list.SendReliable(&memberlist.Node{Name: ticket, Addr: to.Addr().AsSlice(), Port: to.Port()}, message) // like any other loss
}

// broadcast implements memberlist.NamedBroadcast.
type broadcast struct {
	subject string
	message []byte
}

func (b *broadcast) Name() string    { return b.subject }
func (b *broadcast) Message() []byte { return b.message }
func (*broadcast) Finished()         {}

// Invalidates is not asked of a broadcast that has a name.
func (*broadcast) Invalidates(memberlist.Broadcast) bool { return false }

// LocalState ends each exchange with the boot id, which tells the other side
// who answers at an address that is not the advertised one.
func (d delegate) LocalState(join bool) (state []byte) {
	if d.c.passenger != nil && !join {
		state = d.c.passenger.State()
	}
	return append(state, d.c.boot[:]...)
}

func (d delegate) MergeRemoteState(state []byte, _ bool) {
	if end := len(state) - len(ident.ID{}); end > 0 && d.c.passenger != nil {
		d.c.passenger.Merge(state[:end])
	}
}

func (d delegate) NotifyMsg(message []byte) {
	if d.c.passenger != nil {
		d.c.passenger.Receive(message)
	}
}

func (d delegate) GetBroadcasts(overhead, limit int) [][]byte {
	d.c.stalls.round(time.Now())
	return d.c.broadcasts.GetBroadcasts(overhead, limit)
}
