package handover

import (
	"time"

	"github.com/seamgate/seamgate/internal/ident"
)

// Offer is what the new process needs for its preflight and its preparations.
// The old one is still serving.
type Offer struct {
	Format        int
	Node, Cluster string
	Boot          ident.ID
	Release       string
	// Instance is the identity of the forwarder's endpoint, which is kept.
	Instance ident.ID
	// Sockets is how many connections are open now. Listeners counts the
	// Listener messages that follow.
	Sockets, Listeners int
	Files              []File
	Members            []Member
	Clients            []Client
	// Uptime is how long the node has held its name, which settles a duplicate.
	Uptime time.Duration
	// Catalogue is what the old process knows of every node's services, in the catalogue's own format.
	Catalogue []byte
	// OwnAddress is the ip:port that it advertises, if its host has ever had that IP.
	OwnAddress string
	// Advances says that it answers an Advance.
	Advances bool
}

func (*Offer) Kind() Kind { return KindOffer }

func (o *Offer) fields(c *codec) {
	c.int(1, &o.Format)
	c.string(2, &o.Node)
	c.string(3, &o.Cluster)
	c.id(4, &o.Boot)
	c.string(5, &o.Release)
	c.id(6, &o.Instance)
	c.int(7, &o.Sockets)
	c.int(8, &o.Listeners)
	each(c, 9, &o.Files)
	each(c, 10, &o.Members)
	each(c, 11, &o.Clients)
	c.millis(12, &o.Uptime)
	c.bytes(20, &o.Catalogue)
	c.string(30, &o.OwnAddress)
	c.bool(31, &o.Advances)
}

// File is a descriptor of the gateway itself. A process that does not know its
// Name closes it.
type File struct {
	Name string
	// Address is as it was configured. The file is kept only if that stays the same.
	Address    string
	Descriptor Descriptor
}

func (f *File) fields(c *codec) {
	c.string(1, &f.Name)
	c.string(2, &f.Address)
	c.descriptor(3, &f.Descriptor)
}

// Take returns the descriptor and the address of the file with that name, if any.
func (o *Offer) Take(name string) (Descriptor, string) {
	for i := range o.Files {
		if f := &o.Files[i]; f.Name == name {
			return Describe(f.Descriptor.Take()), f.Address
		}
	}
	return Descriptor{}, ""
}

// Member is another node, as the old process knows it.
type Member struct {
	Node               string
	Boot               ident.ID
	Address, Release   string
	WireMin, WireMax   int
	Transports         []string
	ShmPath, RCAddress string
	PeerReleases       string
	KeyFingerprints    []string
	// State is "alive", "left" or "dead".
	State string
	// Linked says that a link to it is up.
	Linked bool
}

func (m *Member) fields(c *codec) {
	c.string(1, &m.Node)
	c.id(2, &m.Boot)
	c.string(3, &m.Address)
	c.string(4, &m.Release)
	c.int(5, &m.WireMin)
	c.int(6, &m.WireMax)
	c.strings(7, &m.Transports)
	c.string(8, &m.ShmPath)
	c.string(9, &m.RCAddress)
	c.string(10, &m.PeerReleases)
	c.strings(11, &m.KeyFingerprints)
	c.string(12, &m.State)
	c.bool(13, &m.Linked)
}

// Client is an attached instance of the client library.
type Client struct {
	PID              int
	Release          string
	WireMin, WireMax int
	Services         []string
}

func (a *Client) fields(c *codec) {
	c.int(1, &a.PID)
	c.string(2, &a.Release)
	c.int(3, &a.WireMin)
	c.int(4, &a.WireMax)
	c.strings(5, &a.Services)
}
