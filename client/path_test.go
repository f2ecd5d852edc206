package client_test

import (
	"slices"
	"testing"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

// A path is the way that traffic takes between two clients of one node. Left to
// itself, a channel starts on the relay and moves to a direct link at a moment
// that a test cannot know.
type path string

const (
	relayed path = "relayed"
	direct  path = "direct"
	// moving is for outcomes that must hold wherever the move falls.
	moving path = "moving"
)

func onPaths(t *testing.T, paths []path, test func(*testing.T, path)) {
	for _, p := range paths {
		t.Run(string(p), func(t *testing.T) {
			t.Parallel()
			test(t, p)
		})
	}
}

var everyPath = []path{relayed, direct, moving}

// attach returns the client that is to open channels.
func (p path) attach(n *testbed.Node, options ...client.Option) *client.Client {
	if p == relayed {
		options = append(options, client.RelayOnly())
	}
	return n.Attach(options...)
}

// settle waits until both ends of the node's one channel are on the path.
func (p path) settle(t *testing.T, n *testbed.Node) {
	t.Helper()
	if p == moving {
		return
	}
	testwait.Until(t, "the channel is "+string(p), func() bool {
		ends := n.StatusWithChannels().Channels
		return len(ends) == 2 && !slices.ContainsFunc(ends, func(c admin.Channel) bool {
			return c.Direct != (p == direct) || c.WaitsOn != ""
		})
	})
}
