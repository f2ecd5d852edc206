package membership

import (
	"bytes"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"
)

// noWait is the shortest timeout that memberlist takes: zero means for ever.
const noWait = time.Nanosecond

// published is this boot's metadata: as offered to memberlist, and as taken.
type published struct {
	mu             sync.Mutex
	offered, taken []byte
}

func (p *published) offer(meta []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.offered = meta
}

func (p *published) take(meta []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.taken = meta
}

func (p *published) current() (meta []byte, taken bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.offered, bytes.Equal(p.offered, p.taken)
}

// Update gossips new metadata for this boot, without waiting for it to spread.
// Node, Boot and Address cannot change. On an error the old metadata stays.
func (c *Cluster) Update(self Member) error {
	if address, _ := parseAddress(self.Address); self.gossipName() != c.name || address != c.address {
		return fmt.Errorf("node %s at %s cannot change its name, boot or address while it runs: restart it", c.node, c.address)
	}
	meta, err := c.encodeSelf(self)
	if err != nil {
		return err
	}
	c.ending.Lock()
	defer c.ending.Unlock()
	if c.seeking.Err() != nil {
		return ErrStopped
	}
	c.publish(meta)
	return nil
}

func (c *Cluster) encodeSelf(self Member) ([]byte, error) {
	meta, omitted, err := encodeMeta(self)
	if len(omitted) > 0 {
		c.log.Warn("gossip has no room for some of this node's details, so peers will not see them: shorten the run directory or --peer-releases",
			zap.Strings("omitted", omitted))
	}
	return meta, err
}

// publish needs c.ending. It repeats because memberlist silently drops an
// update that a refutation overtakes.
func (c *Cluster) publish(meta []byte) {
	c.self.offer(meta)
	for c.running.Err() == nil {
		if _, taken := c.self.current(); taken {
			return
		}
		_ = c.list.UpdateNode(noWait) // the only error is that gossip is still spreading it
	}
}
