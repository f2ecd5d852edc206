package catalogue

import (
	"github.com/seamgate/seamgate/gateway/internal/catalogue/table"
	"github.com/seamgate/seamgate/internal/admin"
)

var unlistedReasons = map[table.Coverage]string{table.Awaited: admin.Awaited, table.TooOld: admin.TooOld, table.NoRoom: admin.NoRoom}

// Services implements admin.Catalogue.
func (c *Catalogue) Services() admin.Services {
	var all admin.Services
	for _, n := range *c.view.Load() {
		node := admin.NodeServices{
			Node: n.Node, Release: n.Release, Draining: n.Draining, Down: n.Down, Unlisted: unlistedReasons[n.Coverage],
			Services: make([]admin.OfferedService, len(n.Services)),
		}
		for i, s := range n.Services {
			node.Services[i] = admin.OfferedService{Service: s.Name, Health: s.State.String(), State: n.StateOf(s).String()}
			if !s.Instance.IsZero() {
				node.Services[i].Instance = s.Instance.String()
			}
		}
		all.Nodes = append(all.Nodes, node)
	}
	return all
}
