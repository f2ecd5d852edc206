package forward

import (
	"fmt"

	"github.com/seamgate/seamgate/gateway/internal/descriptors"
	"github.com/seamgate/seamgate/internal/channel"
)

// greed is how many times what is still free one of several routes may hold. So one
// takes three quarters at most, and a few together still leave some to the rest.
const greed = 3

func (f *Forwarder) hasSeveralRoutes() bool { return len(f.cfg.Forwards)+len(f.cfg.Exposes) > 1 }

// routeLimitBytes leaves a quarter of the memory to the other services, if there
// are any, so that a flood of connections to one cannot shut them out.
func (f *Forwarder) routeLimitBytes() int {
	if f.hasSeveralRoutes() {
		return f.cfg.MemoryBytes - f.cfg.MemoryBytes/(greed+1)
	}
	return f.cfg.MemoryBytes
}

// admit returns an error if r can take no further connection. A drain lets
// through what a handler on this node needs.
func (f *Forwarder) admit(r *route, fromHandler bool) error {
	if f.draining && !fromHandler {
		return fmt.Errorf("node %s is draining and takes no new connections", f.cfg.Node)
	}
	if f.descriptorRoom(r) == 0 {
		return f.descriptorsSpent(r)
	}
	for q := r.quota; q != nil; q = q.Parent {
		if q.UsedBytes()+2*channel.FloorBytes <= q.LimitBytes {
			continue
		}
		whose, open := "the sockets of "+r.target.String(), r.counts.Open
		if q == &f.memory {
			whose, open = "all forwarded sockets", f.sockets.Len()
		}
		return fmt.Errorf("node %s has spent its limit of %d bytes for %s on %d connections: raise --memory",
			f.cfg.Node, q.LimitBytes, whose, open)
	}
	if freeBytes := f.memory.LimitBytes - f.memory.UsedBytes(); f.hasSeveralRoutes() && r.quota.UsedBytes() >= greed*freeBytes {
		return fmt.Errorf("node %s keeps the last %d bytes of its limit for sockets for other services than %s, which has %d connections: raise --memory",
			f.cfg.Node, freeBytes, r.target, r.counts.Open)
	}
	return nil
}

// countDescriptors is called whenever the sockets or the routes have changed. An
// exposed service may have a health check and a probe under way.
func (f *Forwarder) countDescriptors() {
	f.cfg.Descriptors.Set(descriptors.Sockets, f.sockets.Len()+len(f.unclosed)+len(f.cfg.Forwards)+2*len(f.cfg.Exposes))
}

// descriptorRoom returns how many more connections of r the limit on descriptors allows.
func (f *Forwarder) descriptorRoom(r *route) int {
	room := f.cfg.Descriptors.Room(descriptors.Sockets)
	if f.hasSeveralRoutes() {
		return max(greed*room-r.counts.Open+greed, 0) / (greed + 1)
	}
	return room
}

func (f *Forwarder) descriptorsSpent(r *route) error {
	return fmt.Errorf("node %s has no descriptor to spare for %s, which has %d connections, under its limit of %d: %s, or look for a forward that leads back to itself",
		f.cfg.Node, r.target, r.counts.Open, f.cfg.Descriptors.Limit(), descriptors.Remedy)
}
