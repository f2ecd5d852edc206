package channel

import (
	"encoding/binary"
	"net/netip"

	"github.com/seamgate/seamgate/internal/tagged"
)

const portBytes = 2

// appendAddress writes the 4 or 16 bytes of an IP address and then the port, in
// network order. It writes nothing for the zero address.
func appendAddress(list []byte, tag tagged.Tag, address netip.AddrPort) []byte {
	if !address.IsValid() {
		return list
	}
	return tagged.Bytes(list, tag, binary.BigEndian.AppendUint16(address.Addr().AsSlice(), address.Port()))
}

// parseAddress ignores a field of another length, which is left for other kinds of address.
func parseAddress(field []byte) netip.AddrPort {
	split := max(len(field)-portBytes, 0)
	ip, ok := netip.AddrFromSlice(field[:split])
	if !ok {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(ip, binary.BigEndian.Uint16(field[split:]))
}
