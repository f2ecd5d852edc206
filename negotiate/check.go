package negotiate

import (
	"cmp"
	"strings"

	"github.com/seamgate/seamgate/fabric"
)

// Check returns the *Refusal that a handshake between the two would give self
// for their clusters, wire ranges or releases, or nil. Keys, transports and
// Config.Admit need a link, and are not considered. An unset role counts as a
// gateway; for a client, give the gateway's local range as its Wire.
func Check(self, peer Identity, selfPolicy, peerPolicy Policy) error {
	self.Role, peer.Role = cmp.Or(self.Role, RoleGateway), cmp.Or(peer.Role, RoleGateway)
	r := cmp.Or(
		checkCluster(self, peer),
		checkWire(self, peer, self.Wire.Overlaps(peer.Wire)),
		checkRelease(self, peer, selfPolicy),
	)
	if r == nil {
		if r = checkRelease(peer, self, peerPolicy); r == nil {
			return nil
		}
		r.ByPeer = true
	}
	r.Peer, r.Authentic = peer, true
	return r
}

func checkRoles(dialler, acceptor Identity, transport fabric.Transport) *Refusal {
	switch {
	case !dialler.Role.mayDial(acceptor.Role):
		return refuse(CauseRole, "%s (%s) cannot dial %s (%s): check the address, or run the same release at both ends",
			dialler.name(), dialler.Role, acceptor.name(), acceptor.Role)
	case dialler.Role.isLibrary() && transport != fabric.Shm:
		return refuse(CauseRole, "%s reached %s over %s, but services attach only over shm: use the run directory of a gateway on the service's own host",
			dialler.name(), acceptor.name(), transport)
	case dialler.Role == RoleGateway && !dialler.Boot.IsZero() && dialler.Boot == acceptor.Boot:
		return refuse(CauseRole, "%s dialled a peer and reached itself: give each node an --advertise address of its own", dialler.name())
	}
	return nil
}

func checkCluster(a, b Identity) *Refusal {
	if a.Role.isLibrary() || b.Role.isLibrary() || a.Cluster == b.Cluster {
		return nil
	}
	if a.Cluster > b.Cluster { // so that both ends write the same text
		a, b = b, a
	}
	return refuse(CauseCluster, "%s is in cluster %s, %s is in cluster %s: give both the same --cluster, or correct the --join that leads from one to the other",
		a.name(), a.Cluster, b.name(), b.Cluster)
}

func checkWire(a, b Identity, shared bool) *Refusal {
	if shared || a.Role == RoleProbe || b.Role == RoleProbe {
		return nil
	}
	older, newer := a, b
	if cmp.Or(cmp.Compare(a.Wire.Max, b.Wire.Max), cmp.Compare(a.Wire.Min, b.Wire.Min)) > 0 {
		older, newer = b, a
	}
	flag := " with --wire "
	if a.Role.isLibrary() || b.Role.isLibrary() {
		flag = " with --local-wire "
	}
	raise := "upgrade " + older.Node + " and run it" + flag + Range{older.Wire.Min, max(older.Wire.Max, newer.Wire.Min)}.String()
	if older.Role.isLibrary() {
		raise = "let the service offer wire " + newer.Wire.String() + ", on a newer library if need be"
	}
	lower := "run " + newer.Node + flag + Range{older.Wire.Max, newer.Wire.Max}.String()
	if newer.Role.isLibrary() {
		lower = "let the service offer wire " + older.Wire.String()
	}
	return refuse(CauseWire, "%s speaks wire %s, %s speaks wire %s: %s, or %s",
		older.name(), older.Wire, newer.name(), newer.Wire, raise, lower)
}

// checkRelease applies the policy of judge to peer.
func checkRelease(judge, peer Identity, policy Policy) *Refusal {
	if judge.Role != RoleGateway || peer.Role != RoleGateway || policy.Admits(peer.Release) {
		return nil
	}
	return refuse(CauseRelease, "%s runs release %q, %s admits only releases %q: run such a release on %s, or change --peer-releases on %s",
		peer.name(), peer.Release, judge.name(), policy, peer.Node, judge.Node)
}

// checkKeys refuses two ends that cannot agree on a key or on having none.
func checkKeys(dialler, acceptor *preamble) *Refusal {
	with, without := dialler, acceptor
	if len(with.fingerprints) == 0 {
		with, without = without, with
	}
	switch {
	case len(with.fingerprints) == 0 || sharedKey(dialler, acceptor) != "":
		return nil
	case len(without.fingerprints) == 0:
		return refuse(CauseKey, "%s has a cluster key, %s has none: run %s with a copy of the --key-file of %s",
			with.name(), without.name(), without.Node, with.Node)
	default:
		return refuse(CauseKey, "%s holds keys [%s], %s holds keys [%s]: give both the same --key-file; to rotate, add the new key on every node before removing the old one on any",
			dialler.name(), strings.Join(dialler.fingerprints, " "), acceptor.name(), strings.Join(acceptor.fingerprints, " "))
	}
}
