package fabric

import (
	"fmt"
	"slices"
)

// Transport names a way to carry links.
type Transport string

// The transports, by the names that flags and status use.
const (
	Shm Transport = "shm"
	RC  Transport = "rc"
	TCP Transport = "tcp"
)

// Transports returns every transport, the preferred one first.
func Transports() []Transport { return []Transport{Shm, RC, TCP} }

// ParseTransport returns the transport of that name.
func ParseTransport(name string) (Transport, error) {
	if t := Transport(name); slices.Contains(Transports(), t) {
		return t, nil
	}
	return "", fmt.Errorf("unknown transport %q: use shm, rc or tcp", name)
}

// Better reports whether t is preferred to other.
func (t Transport) Better(other Transport) bool {
	order := Transports()
	return slices.Index(order, t) < slices.Index(order, other)
}
