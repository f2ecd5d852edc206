package negotiate

import (
	"fmt"
	"time"

	"github.com/seamgate/seamgate/internal/ident"
)

// Role is the part that an end plays on a link. The numbers are on the wire.
type Role uint8

const (
	// RoleGateway is a gateway, toward a peer or a service.
	RoleGateway Role = 1
	// RoleClient is the library, dialling its gateway over shm. It needs no
	// cluster or node name, and no cluster, key or release is checked.
	RoleClient Role = 2
	// RoleProbe is a gateway that dials only to learn who answers. Cluster and
	// key are checked, and there is no codec. The other end is a RoleGateway.
	RoleProbe Role = 3
	// RoleDirect is either end of a link between two libraries. It is checked
	// like RoleClient.
	RoleDirect Role = 4
)

func (r Role) String() string {
	switch r {
	case RoleGateway:
		return "gateway"
	case RoleClient:
		return "client"
	case RoleProbe:
		return "probe"
	case RoleDirect:
		return "direct"
	default:
		return fmt.Sprintf("role %d", uint8(r))
	}
}

func (r Role) isLibrary() bool { return r == RoleClient || r == RoleDirect }

func (r Role) isNode() bool { return r == RoleGateway || r == RoleProbe }

// mayDial reports whether an end in this role can use an acceptor in that one.
func (r Role) mayDial(acceptor Role) bool {
	if r == RoleDirect {
		return acceptor.isLibrary()
	}
	return acceptor == RoleGateway && (r.isNode() || r == RoleClient)
}

// Identity is what an end says about itself. All text in a peer's Identity is
// safe to print.
type Identity struct {
	Role          Role
	Cluster, Node string
	Boot          ident.ID
	Release       string
	// Wire is the versions offered. In a Config, unset means Supported.
	Wire Range
	// Address is where a gateway can be dialled.
	Address string
	// Uptime is how long this boot has run, by its own clock.
	Uptime       time.Duration
	ResumeWindow time.Duration
}

func (id Identity) checkNames() error {
	if id.Cluster != "" || id.Role.isNode() {
		if err := ident.CheckName("cluster", id.Cluster); err != nil {
			return err
		}
	}
	if id.Node != "" || id.Role.isNode() {
		return ident.CheckName("node", id.Node)
	}
	return nil
}

// name is what a refusal calls this end; it must read right at the other too.
func (id Identity) name() string {
	switch {
	case id.Role.isLibrary() && id.Release != "":
		return "a service on library " + id.Release
	case id.Role.isLibrary():
		return "a service"
	case id.Node == "":
		return "an unnamed peer"
	default:
		return "node " + id.Node
	}
}

// boot tells apart two processes that have one name.
func (id Identity) boot() string {
	if id.Address == "" {
		return "boot " + id.Boot.Short()
	}
	return "boot " + id.Boot.Short() + " at " + id.Address
}
