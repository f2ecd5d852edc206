package takeover

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/membership"
	"github.com/seamgate/seamgate/negotiate"
)

// Preflight says why c must not take over the gateway that runs in its
// directory. It changes nothing, and with no gateway there it returns nil.
func Preflight(ctx context.Context, c *Candidate) error {
	conn, offer, err := askPredecessor(ctx, c.Sockets.Dir, true)
	if errors.Is(err, ErrNoPredecessor) {
		return nil
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	defer handover.Discard(offer)
	if err := errors.Join(c.preflight(offer), c.CheckAddress()); err != nil {
		return refuseTakeover(conn, c.Sockets.Dir, err)
	}
	return conn.Send(&handover.Ready{})
}

// preflight names everyone whom a takeover would cut off.
func (c *Candidate) preflight(offer *handover.Offer) error {
	if offer.Format < handover.FormatMin || offer.Format > handover.FormatMax {
		return fmt.Errorf("it chose handover format %d, which this binary did not offer", offer.Format)
	}
	if offer.Node != c.Self.Node || offer.Cluster != c.Cluster {
		remedy := "keep --name and --cluster, or stop and start the gateway"
		if hostName, _ := os.Hostname(); offer.Node != c.Self.Node && c.Self.Node == hostName {
			remedy += fmt.Sprintf("; with no --name a node has its host's name, so if that has changed, set --name %s", offer.Node)
		}
		return fmt.Errorf("it is node %s of cluster %s, and this would be node %s of cluster %s: %s", offer.Node, offer.Cluster, c.Self.Node, c.Cluster, remedy)
	}
	var problems []error
	for i := range offer.Members {
		if m := &offer.Members[i]; membership.State(m.State) == membership.Alive {
			problems = append(problems, c.checkMember(GossipMember(m)))
		}
	}
	for i := range offer.Clients {
		problems = append(problems, c.checkClient(&offer.Clients[i]))
	}
	if floorBytes := int64(offer.Sockets) * 2 * channel.FloorBytes; floorBytes > int64(c.Forwarder.MemoryBytes) {
		problems = append(problems, fmt.Errorf("its %d connections need %d bytes, and --memory leaves them %d: raise it",
			offer.Sockets, floorBytes, int64(c.Forwarder.MemoryBytes)))
	}
	return errors.Join(append(problems, handover.Reserve(offer.Sockets+len(offer.Clients)+len(offer.Members)))...)
}

func (c *Candidate) checkMember(m membership.Member) error {
	if len(m.Transports) == 0 {
		// Gossip has not described it yet: only its release and wire range are known.
		m.Transports, m.KeyFingerprints = c.Self.Transports, c.Self.KeyFingerprints
	}
	problem := c.Mismatch(&m)
	if ours := c.Self.KeyFingerprints; problem == "" && (!opens(ours, m.KeyFingerprints) || !opens(m.KeyFingerprints, ours)) {
		problem = fmt.Sprintf("it holds the cluster keys %v and this gateway would hold %v: each needs the other's first key in its --key-file",
			m.KeyFingerprints, ours)
	}
	if problem != "" {
		return fmt.Errorf("node %s would be cut off: %s", m.Node, problem)
	}
	return nil
}

// opens reports whether the holder of ring can read what the holder of sender writes.
func opens(ring, sender []string) bool {
	if len(sender) == 0 {
		return len(ring) == 0
	}
	return slices.Contains(ring, sender[0])
}

func (c *Candidate) checkClient(client *handover.Client) error {
	wire := negotiate.Range{Min: compat.Version(client.WireMin), Max: compat.Version(client.WireMax)}
	if wire.Overlaps(c.LocalWire) {
		return nil
	}
	who := "a client"
	if len(client.Services) > 0 {
		who = "service " + strings.Join(client.Services, ", ")
	}
	return fmt.Errorf("%s (process %d, release %s) would be cut off: it speaks wire %v, and this gateway would offer it wire %v: "+
		"widen --local-wire, or give it another release of the library first", who, client.PID, client.Release, wire, c.LocalWire)
}

// GossipMember returns what gossip had told the predecessor of a member.
func GossipMember(m *handover.Member) membership.Member {
	return membership.Member{
		Node: m.Node, Boot: m.Boot, Address: m.Address, Release: m.Release, WireMin: uint16(m.WireMin), WireMax: uint16(m.WireMax),
		Transports: m.Transports, ShmPath: m.ShmPath, RCAddress: m.RCAddress, PeerReleases: m.PeerReleases, KeyFingerprints: m.KeyFingerprints,
	}
}
