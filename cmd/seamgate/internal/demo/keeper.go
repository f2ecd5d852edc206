package demo

import (
	"context"

	"github.com/seamgate/seamgate/internal/admin"
)

// startKeepers gives each end of the stream a keeper, and waits until that holds everything.
func (c *cluster) startKeepers(ctx context.Context) error {
	near, far := c.streamEnds()
	for _, n := range []*node{near, far} {
		keeper, err := c.spawn(n, "keep", "--dir", n.dir)
		if err != nil {
			return err
		}
		n.keeper = keeper
		if err := n.await(ctx, admin.Gate{Keeper: true}.Check); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) killKeeper() {
	if n.keeper != nil {
		_ = n.keeper.Process.Kill() // fails only if it has ended
		_ = n.keeper.Wait()         // it reports the signal
	}
}
