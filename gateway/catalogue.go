package gateway

import (
	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/gateway/internal/catalogue"
	"github.com/seamgate/seamgate/gateway/internal/catalogue/table"
	"github.com/seamgate/seamgate/gateway/internal/mesh"
	"github.com/seamgate/seamgate/gateway/internal/registry"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/link"
	"github.com/seamgate/seamgate/internal/listing"
	"github.com/seamgate/seamgate/membership"
)

var _ admin.Catalogue = (*Gateway)(nil)

// Services says what every node offers, as far as this gateway has heard.
func (g *Gateway) Services() admin.Services { return g.catalogue.Services() }

func newCatalogue(g *Gateway, self membership.Member) *catalogue.Catalogue {
	return catalogue.New(table.Config{
		Node: self.Node, Release: self.Release, Boot: self.Boot, ResumeWindow: g.cfg.ResumeWindow, LimitBytes: int(g.memory.CatalogueBytes),
	}, g.warner)
}

// startCatalogue follows the start of gossip and the forwarder's attach. snapshot is
// that of a gateway that has been taken over, or empty.
func startCatalogue(g *Gateway, snapshot []byte) {
	var awaited []string
	for _, s := range g.catalogue.Inherit(snapshot) {
		// What this boot exposes is known already.
		if s.Instance != g.forwarder.Endpoint().Instance() {
			awaited = append(awaited, s.Name)
		}
	}
	g.registry.Await(awaited)
	g.catalogue.Begin(catalogue.Sources{
		Offers:   func() []catalogue.Offer { return catalogueOffers(g.registry) },
		Members:  func() []table.Member { return catalogueMembers(g.mesh, g.cfg.Name) },
		Draining: g.router.Draining, Gossip: g.cluster,
	})
	g.work.Go(func() { g.catalogue.Run(g.life) })
}

func catalogueOffers(r *registry.Registry) (offers []catalogue.Offer) {
	for _, o := range r.Offers() {
		s := table.Service{Name: o.Name, Instance: o.Instance}
		if o.Instance.IsZero() {
			s.State = listing.Absent
		}
		offers = append(offers, catalogue.Offer{Service: s, Exposed: o.Exposed})
	}
	return offers
}

func catalogueMembers(m *mesh.Mesh, self string) (members []table.Member) {
	for _, n := range m.Nodes() {
		member := table.Member{Node: n.Node, Boot: n.Boot, Address: n.Address, Release: n.Release, Down: n.State != membership.Alive}
		if n.Catalogue {
			member.Support = table.Supported
		} else if n.Gossiped {
			member.Support = table.Unsupported
		}
		if n.Node != self {
			members = append(members, member)
		}
	}
	return members
}

// followingClient gives a client's Follow frames to the catalogue, and the rest to the registry.
type followingClient struct {
	*registry.Client
	link     *link.Link
	listings *catalogue.Client
}

// Frame implements link.Handler.
func (c *followingClient) Frame(f *compat.Frame) {
	if f.Kind != compat.Follow || f.Path != 0 {
		c.Client.Frame(f)
	} else if err := c.listings.Follow(f.Payload); err != nil {
		c.link.Close(err)
	}
}
