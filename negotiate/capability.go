package negotiate

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/seamgate/seamgate/compat"
)

// Capability is something that not every release or link can do. All of them
// are listed in capability_table.go. The zero Capability is in no set.
type Capability struct{ mask uint64 }

// String returns the capability's name.
func (c Capability) String() string { return CapabilitySet(c).String() }

// Capabilities is a set of them. The zero value is empty.
type Capabilities struct{ mask uint64 }

// CapabilitySet returns the set of those capabilities.
func CapabilitySet(members ...Capability) Capabilities {
	var s Capabilities
	for _, c := range members {
		s.mask |= c.mask
	}
	return s
}

// AllCapabilities returns every capability of this build.
func AllCapabilities() Capabilities {
	return selectCapabilities(func(capabilityRow) bool { return true })
}

// Has reports whether c is in the set.
func (s Capabilities) Has(c Capability) bool { return s.mask&c.mask != 0 }

// Names returns the names of the set's members, in the order of the table.
func (s Capabilities) Names() []string {
	var names []string
	for _, row := range capabilityTable {
		if s.Has(row.Capability) {
			names = append(names, row.name)
		}
	}
	return names
}

// String returns the names with commas between them, or "none".
func (s Capabilities) String() string {
	if s.mask == 0 {
		return "none"
	}
	return strings.Join(s.Names(), ", ")
}

type capabilityRow struct {
	Capability
	name string
	// inCodec is nil for a capability that is announced in the preamble.
	inCodec func(compat.Codec) bool
}

// capabilityTable is written only while the package is initialised.
var capabilityTable []capabilityRow

// define adds a row to the table. With no inCodec, a link has the capability if
// both preambles announce that bit. Otherwise the wire version's hellos settle
// it: it is never announced, and inCodec asks the link's codec for the outcome.
func define(bit uint, name string, inCodec func(compat.Codec) bool) Capability {
	c := Capability{1 << bit}
	if c.mask == 0 || AllCapabilities().Has(c) {
		panic(fmt.Sprintf("negotiate: bit %d of capability %s is taken, or above 63", bit, name))
	}
	capabilityTable = append(capabilityTable, capabilityRow{c, name, inCodec})
	return c
}

func selectCapabilities(wanted func(capabilityRow) bool) Capabilities {
	var s Capabilities
	for _, row := range capabilityTable {
		if wanted(row) {
			s.mask |= row.mask
		}
	}
	return s
}

// announcedCapabilities returns what this end puts in its preamble.
func announcedCapabilities(withheld Capabilities) Capabilities {
	return selectCapabilities(func(row capabilityRow) bool { return row.inCodec == nil && !withheld.Has(row.Capability) })
}

// sharedCapabilities returns what both ends can do. codec is nil on a probe's link.
func sharedCapabilities(self, peer Capabilities, codec compat.Codec) Capabilities {
	return selectCapabilities(func(row capabilityRow) bool {
		if row.inCodec != nil {
			return codec != nil && row.inCodec(codec)
		}
		return self.Has(row.Capability) && peer.Has(row.Capability)
	})
}

// encode returns the value of the preamble's field, which is empty for an empty set.
func (s Capabilities) encode() []byte {
	return bytes.TrimRight(binary.LittleEndian.AppendUint64(nil, s.mask), "\x00")
}

// parseCapabilities takes a field of any length: a later release may have more bits.
func parseCapabilities(field []byte) Capabilities {
	var known [8]byte
	copy(known[:], field)
	return Capabilities{binary.LittleEndian.Uint64(known[:])}
}
