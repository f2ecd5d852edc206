package peers

import (
	"fmt"
	"slices"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/membership"
	"github.com/seamgate/seamgate/negotiate"
)

// Self is the gateway that a Table belongs to.
type Self struct {
	// Member is what it tells the cluster.
	membership.Member
	Cluster      string
	Policy       negotiate.Policy
	ResumeWindow time.Duration
	// Seniority is how long the boots that this one took over had held the name.
	Seniority time.Duration
	// RCProblem says why RC cannot be used at present, or is empty.
	RCProblem string
}

// WireOf returns the wire versions that a member offers.
func WireOf(m *membership.Member) negotiate.Range {
	return negotiate.Range{Min: compat.Version(m.WireMin), Max: compat.Version(m.WireMax)}
}

// Identity returns what the gateway says of itself in a handshake.
func (s *Self) Identity(now time.Duration, role negotiate.Role) negotiate.Identity {
	return negotiate.Identity{
		Role: role, Cluster: s.Cluster, Node: s.Node, Boot: s.Boot, Release: s.Release,
		Wire: WireOf(&s.Member), Address: s.Address, Uptime: s.Seniority + now, ResumeWindow: s.ResumeWindow,
	}
}

// Mismatch says, from gossip's data alone, why a handshake with m would fail, or is empty.
func (s *Self) Mismatch(m *membership.Member) string {
	if m.Node == s.Node {
		return ""
	}
	theirs := negotiate.Identity{Cluster: s.Cluster, Node: m.Node, Boot: m.Boot, Release: m.Release, Wire: WireOf(m), Address: m.Address}
	// A policy that this release cannot read is left to the handshake.
	theirPolicy, _ := negotiate.ParsePolicy(m.PeerReleases)
	if err := negotiate.Check(s.Identity(0, negotiate.RoleGateway), theirs, s.Policy, theirPolicy); err != nil {
		return err.Error()
	}
	return s.transportMismatch(m)
}

func (s *Self) transportMismatch(m *membership.Member) string {
	if slices.ContainsFunc(s.Transports, func(t string) bool { return slices.Contains(m.Transports, t) }) {
		return ""
	}
	return fmt.Sprintf("node %s allows the transports %v and node %s allows %v: add one that they share to --transports",
		s.Node, s.Transports, m.Node, m.Transports)
}

// Allows reports whether a transport is in --transports.
func (s *Self) Allows(t fabric.Transport) bool { return slices.Contains(s.Transports, string(t)) }

// Unavailable says why the gateway makes no links over a transport, or is empty.
func (s *Self) Unavailable(t fabric.Transport) string {
	switch {
	case !s.Allows(t):
		return "not in --transports"
	case t == fabric.RC:
		return s.RCProblem
	}
	return ""
}
