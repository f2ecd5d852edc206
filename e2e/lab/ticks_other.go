//go:build !amd64

package lab

// tickKHz is unknown here, where Missing allows no guests.
func tickKHz() uint64 { return 0 }
