package channel

import (
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/tagged"
)

// Proof says how the gateway of an instance's node can tell that the instance
// has gone. The zero value allows no such verdict.
type Proof struct {
	// File is the id of the lock file in which the instance holds its lock.
	File ident.ID
	// Boot is the boot id of the kernel that it runs on.
	Boot ident.ID
	// Forwarder marks a gateway's own endpoint, which has gone if that gateway does not have it.
	Forwarder bool
}

// IsZero reports whether p proves nothing.
func (p Proof) IsZero() bool { return p == Proof{} }

const (
	tagProofFile tagged.Tag = iota + 1
	tagProofBoot
	tagProofForwarder
)

// appendProof adds p as one field that holds a list of its own, unless p is zero.
func appendProof(list []byte, tag tagged.Tag, p Proof) []byte {
	if p.IsZero() {
		return list
	}
	var scratch [48]byte
	inner := tagged.ID(tagged.ID(scratch[:0], tagProofFile, p.File), tagProofBoot, p.Boot)
	return tagged.Bytes(list, tag, tagged.Flag(inner, tagProofForwarder, p.Forwarder))
}

// parseProof returns the zero Proof, which is always safe, for a malformed one.
func parseProof(list []byte) (p Proof) {
	r := tagged.NewReader(list)
	for r.Next() {
		switch r.Tag() {
		case tagProofFile:
			p.File = r.ID()
		case tagProofBoot:
			p.Boot = r.ID()
		case tagProofForwarder:
			p.Forwarder = r.Flag()
		}
	}
	if r.Err() != nil {
		return Proof{}
	}
	return p
}

// SetProof gives this end's proof to the far end, from the next path on. It
// changes when the run directory has been wiped.
func (c *Channel) SetProof(p Proof) {
	if c.opener {
		c.terms.OpenerProof = p
	} else {
		c.terms.InstanceProof = p
	}
}

// NoteProof takes the far end's present proof from its terms. One that gives
// none, as after a takeover by an older release, keeps its last.
func (c *Channel) NoteProof(theirs *Terms) {
	switch {
	case c.opener && !theirs.InstanceProof.IsZero():
		c.terms.InstanceProof = theirs.InstanceProof
	case !c.opener && !theirs.OpenerProof.IsZero():
		c.terms.Opener, c.terms.OpenerProof = theirs.Opener, theirs.OpenerProof
	}
}
