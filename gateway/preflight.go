package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/membership"
	"github.com/seamgate/seamgate/negotiate"
)

// Preflight says why this binary, with cfg, must not take over the gateway that
// runs in cfg.Dir. It changes nothing, and with no gateway there it only
// validates cfg.
func Preflight(ctx context.Context, cfg Config) error {
	g, err := prepare(cfg, zap.NewNop())
	if err != nil {
		return err
	}
	defer g.end()
	conn, offer, err := g.askPredecessor(ctx, true)
	if errors.Is(err, errNoPredecessor) {
		return nil
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	defer handover.Discard(offer)
	if err := g.preflight(offer); err != nil {
		return refuseTakeover(conn, g.cfg.Dir, err)
	}
	return conn.Send(&handover.Ready{})
}

// preflight names everyone whom a takeover would cut off.
func (g *Gateway) preflight(offer *handover.Offer) error {
	if offer.Format < handover.FormatMin || offer.Format > handover.FormatMax {
		return fmt.Errorf("it chose handover format %d, which this binary did not offer", offer.Format)
	}
	if offer.Node != g.cfg.Name || offer.Cluster != g.cfg.Cluster {
		return fmt.Errorf("it is node %s of cluster %s, and this would be node %s of cluster %s: keep --name and --cluster, or stop and start the gateway",
			offer.Node, offer.Cluster, g.cfg.Name, g.cfg.Cluster)
	}
	var problems []error
	for i := range offer.Members {
		if m := &offer.Members[i]; membership.State(m.State) == membership.Alive {
			problems = append(problems, g.checkMember(gossipMember(m)))
		}
	}
	for i := range offer.Clients {
		problems = append(problems, g.checkClient(&offer.Clients[i]))
	}
	if floorBytes := int64(offer.Sockets) * 2 * channel.FloorBytes; floorBytes > g.memory.forwarderBytes {
		problems = append(problems, fmt.Errorf("its %d connections need %d bytes, and --memory leaves them %d: raise it",
			offer.Sockets, floorBytes, g.memory.forwarderBytes))
	}
	if _, err := membership.ResolveAdvertise(withAnyPort(g.cfg.Listen), g.cfg.Advertise); err != nil {
		problems = append(problems, err)
	}
	return errors.Join(append(problems, handover.Reserve(offer.Sockets+len(offer.Clients)+len(offer.Members)))...)
}

// withAnyPort stands in for a port that is yet to be picked.
func withAnyPort(listen string) string {
	if host, found := strings.CutSuffix(listen, ":0"); found {
		return host + ":" + DefaultPort
	}
	return listen
}

func (g *Gateway) checkMember(m membership.Member) error {
	if len(m.Transports) == 0 {
		// Gossip has not described it yet: only its release and wire range are known.
		m.Transports, m.KeyFingerprints = g.member().Transports, g.member().KeyFingerprints
	}
	problem := g.mismatch(&m)
	if ours := g.keys.Load().Fingerprints(); problem == "" && (!opens(ours, m.KeyFingerprints) || !opens(m.KeyFingerprints, ours)) {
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

func (g *Gateway) checkClient(c *handover.Client) error {
	wire := negotiate.Range{Min: compat.Version(c.WireMin), Max: compat.Version(c.WireMax)}
	if wire.Overlaps(g.cfg.LocalWire) {
		return nil
	}
	who := "a client"
	if len(c.Services) > 0 {
		who = "service " + strings.Join(c.Services, ", ")
	}
	return fmt.Errorf("%s (process %d, release %s) would be cut off: it speaks wire %v, and this gateway would offer it wire %v: "+
		"widen --local-wire, or give it another release of the library first", who, c.PID, c.Release, wire, g.cfg.LocalWire)
}
