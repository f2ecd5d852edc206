package peers

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/rundir"
)

// transports has the preferred one first.
var transports = fabric.Transports()

// ErrOtherHost is why shm does not reach a peer whose socket is not on this host.
var ErrOtherHost = errors.New("other host")

// obstacle says why no link to b is tried over a transport, or is empty.
func (t *Table) obstacle(transport fabric.Transport, b *boot) string {
	switch unavailable := t.self.Unavailable(transport); {
	case unavailable != "":
		return unavailable
	case !b.gossiped && transport != fabric.TCP:
		return "gossip has not brought the peer's address yet"
	case b.gossiped && !slices.Contains(b.Transports, string(transport)):
		return fmt.Sprintf("not in --transports of node %s", b.Node)
	case transport == fabric.RC && b.RCAddress == "":
		return fmt.Sprintf("off on node %s: `seamgate status` there says why", b.Node)
	case transport != fabric.Shm:
		return ""
	case b.ShmPath == "" || b.ShmPath != rundir.LinkSocket(filepath.Dir(b.ShmPath)):
		// Otherwise a peer could make this gateway connect to any local socket.
		return "the peer advertises no socket"
	case b.ShmPath == t.self.ShmPath:
		return ErrOtherHost.Error()
	}
	return ""
}

// reasons says, for each transport better than inUse, why p is not linked over
// it. With an empty inUse it speaks of all.
func (t *Table) reasons(p *peer, inUse fabric.Transport) string {
	var parts []string
	for _, transport := range transports {
		if transport == inUse {
			break
		}
		parts = append(parts, string(transport)+": "+cmp.Or(t.obstacle(transport, p.current), p.schedules[transport].failure, "being dialled"))
	}
	return strings.Join(parts, "; ")
}

// noTransport says why no transport can even be tried toward p, as when only RC
// is allowed and a device is missing, or is empty.
func (t *Table) noTransport(p *peer) string {
	usable := func(transport fabric.Transport) bool { return t.obstacle(transport, p.current) == "" }
	if p.node == t.self.Node || p.active != nil || !p.current.gossiped || slices.ContainsFunc(transports, usable) {
		return ""
	}
	return t.reasons(p, "")
}
