package presence

import (
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
)

// Verdict is what the locks say of an instance.
type Verdict int

const (
	// Unknown says that nothing is proved: the instance took no lock, or took it in another file.
	Unknown Verdict = iota
	// Alive says that its process exists, though it may be frozen or detached.
	Alive
	// Gone says that it has closed or died, and will never attach again.
	Gone
)

func (v Verdict) String() string { return [...]string{"unknown", "alive", "gone"}[v] }

// Judge says whether an instance of this node lives. proof is what the instance
// said of its lock, and may be zero. It does not wait.
func (f *File) Judge(instance ident.ID, proof channel.Proof) Verdict {
	if f == nil {
		return Unknown
	}
	offset := instanceOffset(instance)
	switch held, err := f.held(offset, offset); {
	case err != nil:
		return Unknown
	case held != 0:
		return Alive
	case proof.File == f.id:
		return Gone
	case !proof.Boot.IsZero() && !f.boot.IsZero() && proof.Boot != f.boot:
		return Gone
	default:
		return Unknown
	}
}

// Claimed reports whether an instance has a claim to the name. It does not wait.
func (f *File) Claimed(name string) bool {
	if f == nil {
		return false
	}
	busy := nameOffset(name)
	held, _ := f.held(busy+1, busy+maxEpoch)
	return held != 0
}

func (f *File) busy(name string) bool {
	held, _ := f.held(nameOffset(name), nameOffset(name))
	return held != 0
}
