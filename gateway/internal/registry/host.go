package registry

import (
	"crypto/sha256"
	"slices"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
)

// Host tells a reboot of this host from another host that has the same node name.
// A kernel boot id alone cannot: both have another. So the proofs that leave this
// node carry a mark in its place, half of it from the gateway's address.
//
// The zero Host proves nothing.
type Host struct{ address, kernel half }

type half [len(ident.ID{}) / 2]byte

// NewHost takes the address that the gateway advertises, and the kernel's boot
// id, which is zero if it is not known.
func NewHost(address string, kernelBoot ident.ID) Host {
	digest := sha256.Sum256([]byte(address))
	return Host{address: half(digest[:]), kernel: half(kernelBoot[:])}
}

func (h Host) mark() ident.ID { return ident.ID(slices.Concat(h.address[:], h.kernel[:])) }

// isAt reports whether a gateway at this one's address made the mark.
func (h Host) isAt(mark ident.ID) bool { return h.address != half{} && half(mark[:]) == h.address }

func (h Host) hasRebootedSince(mark ident.ID) bool {
	kernel := half(mark[len(half{}):])
	return h.isAt(mark) && kernel != h.kernel && kernel != half{} && h.kernel != half{}
}

// runsKernelOf reports whether the mark was made since this host's last boot, at any address.
func (h Host) runsKernelOf(mark ident.ID) bool {
	return h.kernel != half{} && half(mark[len(half{}):]) == h.kernel
}

// bind returns a client's terms with the mark in place of its own kernel boot id.
// Terms that it leaves as they are prove no reboot, which is safe.
func (h Host) bind(kind compat.Kind, list []byte) []byte {
	terms, err := channel.ParseTerms(list)
	// The last of a field counts, so only the one proof is appended.
	var change channel.Terms
	given, marked := terms.OpenerProof, &change.OpenerProof
	if kind == compat.Accept {
		given, marked = terms.InstanceProof, &change.InstanceProof
	}
	if err != nil || given.Boot.IsZero() || half(given.Boot[:]) != h.kernel {
		return list
	}
	*marked = channel.Proof{File: given.File, Boot: h.mark()}
	if bound := change.Append(slices.Clip(list)); len(bound) <= compat.MaxControlBytes {
		return bound
	}
	return list
}
