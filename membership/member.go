package membership

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/hashicorp/memberlist"

	"github.com/seamgate/seamgate/internal/ident"
)

// State is what gossip believes of a boot.
type State string

const (
	// Alive is a boot that answers, or is not yet proven silent.
	Alive State = "alive"
	// Left is a boot that said goodbye, or whose address a later boot holds.
	Left State = "left"
	// Dead is a boot that fell silent. It is reported Alive again if it answers.
	Dead State = "dead"
)

// Member is what a boot tells the cluster about itself.
type Member struct {
	Node string
	Boot ident.ID
	// Address is the advertised ip:port, for gossip and for links.
	Address          string
	Release          string
	WireMin, WireMax uint16
	Transports       []string
	// Catalogue says that the boot tells others which services it offers.
	Catalogue bool

	// The remaining fields are left out of gossip, last first, when the
	// metadata would not fit.

	ShmPath, RCAddress string
	PeerReleases       string
	KeyFingerprints    []string
}

// Event is the latest news of one boot.
type Event struct {
	Member Member
	State  State
}

// nameSeparator cannot occur in a node name, and means nothing to memberlist.
const nameSeparator = "@"

// gossipName differs for each boot, so that memberlist takes a restart for a
// new member and never for a conflict.
func (m Member) gossipName() string { return m.Node + nameSeparator + m.Boot.String() }

func (m Member) clone() Member {
	m.Transports = slices.Clone(m.Transports)
	m.KeyFingerprints = slices.Clone(m.KeyFingerprints)
	return m
}

// parseName is the inverse of gossipName.
func parseName(name string) (node string, boot ident.ID, err error) {
	node, bootText, _ := strings.Cut(name, nameSeparator)
	if err := ident.CheckName("node", node); err != nil {
		return "", boot, err
	}
	boot, err = ident.Parse(bootText)
	if err != nil || boot.IsZero() || boot.String() != bootText {
		return "", boot, fmt.Errorf("node %s has no valid boot id", node)
	}
	return node, boot, nil
}

// parseAddress reads an ip:port that another host could dial, in the one form
// in which addresses are compared.
func parseAddress(text string) (netip.AddrPort, error) {
	address, err := netip.ParseAddrPort(text)
	ip := address.Addr().Unmap()
	if err != nil || address.Port() == 0 || ip.IsUnspecified() || ip.IsMulticast() || ip.Zone() != "" {
		return netip.AddrPort{}, fmt.Errorf("%q is not an ip:port that peers can reach", text)
	}
	return netip.AddrPortFrom(ip, address.Port()), nil
}

// readNode copies a member out of memberlist's record, and checks all of it.
func readNode(node *memberlist.Node) (member Member, leaving bool, err error) {
	if member, leaving, err = parseMeta(node.Meta); err != nil {
		return Member{}, false, err
	}
	if member.Node, member.Boot, err = parseName(node.Name); err != nil {
		return Member{}, false, err
	}
	address, err := parseAddress(node.Address())
	if err != nil {
		return Member{}, false, err
	}
	member.Address = address.String()
	return member, leaving, nil
}
