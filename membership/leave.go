package membership

import (
	"bytes"
	"context"
	"math/rand/v2"
	"net/netip"
	"sync"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"go.uber.org/zap"

	"github.com/seamgate/seamgate/internal/sleep"
)

// leaveWitnesses is how many members are handed memberlist's own leave notice,
// to gossip on after this boot is gone.
const leaveWitnesses = 3

// Leave tells the other members that this boot is going, and then stops. It
// takes a few round trips, and at most 0.75 s if some members are silent.
//
// memberlist's leave notice looks like a death to a delegate, and takes most of
// a second to send. So the goodbye goes first, as metadata, straight to each
// member, and the notice follows only to end their probes.
func (c *Cluster) Leave() {
	c.leaveOnce.Do(func() {
		c.endSeeking()
		members := c.roster.addresses()
		rand.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		c.unlessStopped(func() {
			meta, _ := c.self.current()
			c.publish(markLeaving(meta))
		})
		ctx, cancel := context.WithTimeout(c.running, c.tuning.farewell)
		defer cancel()
		told := c.tell(ctx, members)

		c.unlessStopped(func() { _ = c.list.Leave(noWait) }) // the witnesses spread it
		ctx, cancel = context.WithTimeout(c.running, c.tuning.farewell/2)
		defer cancel()
		c.tell(ctx, told[:min(len(told), leaveWitnesses)])
	})
	c.Stop()
}

func (c *Cluster) unlessStopped(do func()) {
	c.ending.Lock()
	defer c.ending.Unlock()
	if c.running.Err() == nil {
		do()
	}
}

// tell exchanges state with each address, and returns those that answered.
func (c *Cluster) tell(ctx context.Context, addresses []netip.AddrPort) (told []netip.AddrPort) {
	var (
		mu    sync.Mutex
		all   sync.WaitGroup
		slots = make(chan struct{}, maxParallelJoins)
	)
	for _, address := range addresses {
		slots <- struct{}{}
		all.Go(func() {
			defer func() { <-slots }()
			if _, err := c.join(ctx, address); err == nil {
				mu.Lock()
				defer mu.Unlock()
				told = append(told, address)
			}
		})
	}
	all.Wait()
	return told
}

// retiredIncarnation outranks any that a boot reaches by itself. A boot that is
// alive after all refutes it with a higher one, and cannot be retired twice.
const retiredIncarnation = 1 << 30

// retire gives notice for an earlier boot at this boot's address, which is gone
// for certain since this boot holds the socket. Otherwise every member would
// probe it for seconds and then report a death. memberlist has no call for
// this, so it is fed the packet that the boot would have sent on leaving.
func (c *Cluster) retire(name string) {
	// A member that heard the notice before it knew this boot would see a death.
	greeting, cancel := context.WithTimeout(c.running, c.tuning.farewell)
	defer cancel()
	for greeted := false; !greeted && sleep.For(greeting, c.tuning.soon()); {
		greeted = c.pending.isIdle()
	}

	if err := c.injectDeath(name, name); err != nil {
		c.log.Warn("cannot give notice for an earlier boot, so peers will report it dead", zap.String("boot", name), zap.Error(err))
	}
}

// injectDeath feeds memberlist the notice that a boot has gone. One from the boot itself means that it left.
func (c *Cluster) injectDeath(name, from string) error {
	notice := struct {
		Incarnation uint32
		Node, From  string
	}{retiredIncarnation, name, from}
	message := bytes.NewBuffer([]byte{deadMessage})
	if err := codec.NewEncoder(message, &codec.MsgpackHandle{}).Encode(notice); err != nil {
		return err
	}
	return c.transport.inject(message.Bytes())
}
