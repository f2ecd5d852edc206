package registry

import (
	"fmt"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/presence"
)

// Locks is the run directory's lock file; see presence.File. ID, Judge and Claimed
// are called under the relay's lock, and must not wait.
type Locks interface {
	// ID is zero if there is no file.
	ID() ident.ID
	// Judge is given a proof that has only a File.
	Judge(instance ident.ID, proof channel.Proof) presence.Verdict
	Claimed(name string) bool
	// Expected returns a test for the names that expect a successor at present.
	Expected() func(name string) bool
	ClearExpected(name string)
}

type noLocks struct{}

func (noLocks) ID() ident.ID                                   { return ident.ID{} }
func (noLocks) Judge(ident.ID, channel.Proof) presence.Verdict { return presence.Unknown }
func (noLocks) Claimed(string) bool                            { return false }
func (noLocks) Expected() func(string) bool                    { return func(string) bool { return false } }
func (noLocks) ClearExpected(string)                           {}

// lockFileOf returns the file in which an instance has its lock, or zero.
func (r *Registry) lockFileOf(instance ident.ID) ident.ID {
	// The second look at the id rules out a file that was replaced meanwhile.
	if file := r.locks.ID(); r.locks.Judge(instance, channel.Proof{}) == presence.Alive && r.locks.ID() == file {
		return file
	}
	return ident.ID{}
}

// judge says whether a library instance lives.
func (r *Registry) judge(instance ident.ID, proof channel.Proof) presence.Verdict {
	verdict := r.locks.Judge(instance, channel.Proof{File: proof.File})
	if verdict == presence.Unknown && r.host.hasRebootedSince(proof.Boot) {
		return presence.Gone
	}
	return verdict
}

func (r *Registry) forwarderProof() channel.Proof {
	return channel.Proof{Forwarder: true, File: r.startFile, Boot: r.host.mark()}
}

// judgeAbsentLocked is judge for an instance of either kind that is not attached.
//
// A takeover keeps the forwarder's instance, and only one gateway at a time can
// have a run directory, or an address. So another forwarder that had either has
// gone. One that had neither may live, in a gateway that shares this node's name.
func (r *Registry) judgeAbsentLocked(instance ident.ID, proof channel.Proof) presence.Verdict {
	switch {
	case !proof.Forwarder:
		return r.judge(instance, proof)
	case r.own == nil:
		return presence.Alive // it may be the one that is about to attach
	case r.host.isAt(proof.Boot), !proof.File.IsZero() && proof.File == r.startFile:
		return presence.Gone
	}
	return presence.Unknown
}

func (r *Registry) goneText() string {
	return fmt.Sprintf("the far endpoint on node %s has closed or died", r.node)
}
