package e2e

import (
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

// silentPlaces says whether the restarted node moves.
var silentPlaces = map[string]bool{"same address": false, "new address": true}

func TestGossipReplacesTheLinksOfASilentlyRestartedNode(t *testing.T) {
	t.Parallel()
	for name, moves := range silentPlaces {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSilentRig(t)
			s.linkAndFallSilent()
			s.powerOff(moves)
			s.victim.Start()
			// Links are made on demand and nothing is sent, so only the news of the new
			// boot can bring these about.
			for _, peer := range s.peers {
				peer.WaitLink(s.victim, "tcp", 2)
			}
			s.victim.Echo("echo")
			for _, peer := range s.peers {
				wantEcho(t, peer.Attach(), "echo@victim")
			}
		})
	}
}

// silentRig is three nodes on three hosts, with no link heartbeat.
type silentRig struct {
	t       testing.TB
	network *harness.Network
	victim  *harness.Gateway
	peers   []*harness.Gateway
}

func newSilentRig(t testing.TB) *silentRig {
	t.Helper()
	s := &silentRig{t: t, network: harness.NewNetwork(t)}
	cluster := clusterOver(t, "tcp", "--heartbeat", "0")
	cluster.UseKey()
	for _, node := range []string{"a", "b", "victim"} {
		g := cluster.Add(node)
		g.MoveTo(s.network.AddHost())
		g.Start()
	}
	cluster.WaitMembers()
	s.peers, s.victim = cluster.Gateways[:2], cluster.Gateways[2]
	for _, peer := range s.peers {
		peer.Echo("echo")
	}
	// One peer hears from the new boot itself, and the other has to be told.
	s.victim.Seeds = []string{s.peers[0].Address()}
	return s
}

// linkAndFallSilent leaves idle links to the victim. The calls that make them
// are the victim's, so that no peer has a demand of its own for new ones.
func (s *silentRig) linkAndFallSilent() {
	s.t.Helper()
	caller := s.victim.Attach()
	for _, peer := range s.peers {
		wantEcho(s.t, caller, "echo@"+peer.Node)
		peer.WaitLink(s.victim, "tcp", 2)
	}
	noError(s.t, caller.Close())
	s.victim.WaitStatus("the caller to detach", func(status admin.Status) error {
		if len(status.Clients) > 0 {
			return errors.New("it is still attached")
		}
		return nil
	})
	// A retransmission would draw a RST from the new host, and so give the news away.
	for _, peer := range s.peers {
		peer.Host.WaitAcknowledged()
	}
}

// powerOff ends the victim with no word to its peers, and leaves it ready to
// start on a host that remembers nothing.
func (s *silentRig) powerOff(moves bool) {
	s.t.Helper()
	boot, endings := s.victim.Status().Boot, s.network.DroppedEndings()
	s.victim.Host.Cut()
	s.victim.Stop(syscall.SIGKILL)
	harness.Eventually(s.t, "the close of each link to be dropped", func() error {
		if s.network.DroppedEndings() < endings+len(s.peers) {
			return errors.New("too few FIN and RST packets were")
		}
		return nil
	})
	noError(s.t, os.RemoveAll(s.victim.Dir))
	if moves {
		s.victim.Host.Unplug()
		s.victim.MoveTo(s.network.AddHost())
	} else {
		s.victim.MoveTo(s.victim.Host.Reboot())
	}
	s.network.Heal()

	for _, peer := range s.peers {
		status := peer.Status()
		// On a very slow machine, gossip may have found the death by now.
		if harness.Member(status, "victim").State == admin.Dead {
			continue
		}
		if links := harness.Links(status, "victim"); len(links) != 1 || links[0].Boot != boot {
			s.t.Fatalf("%s should still have its stale link to boot %s, but has %+v", peer.Node, boot, links)
		}
	}
}
