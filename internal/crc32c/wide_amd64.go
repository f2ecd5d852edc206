package crc32c

import (
	"hash/crc32"

	"golang.org/x/sys/cpu"
)

const (
	registerBytes = 64
	// A round fills four registers, which hides the time that a multiplication takes.
	roundBytes = 4 * registerBytes
)

var (
	hasWide = cpu.X86.HasAVX512F && cpu.X86.HasAVX512VPCLMULQDQ && cpu.X86.HasSSE42

	byRound, byRegister = factorsFor(roundBytes), factorsFor(registerBytes)
)

// factors move the two halves of 16 bytes some distance ahead: added to the bytes
// there, the products leave the same remainder as the halves did where they stood.
type factors [2]uint64

// factorsFor takes 33 off each power, since a product of mirrored numbers of 64 and
// 32 bits lies that far from the end of its 128.
func factorsFor(distanceBytes int) factors {
	return factors{power(8*distanceBytes + 64 - 33), power(8*distanceBytes - 33)}
}

// power returns x to the n, modulo the polynomial, with its bits mirrored as a CRC has them.
func power(n int) uint64 {
	remainder := uint64(1) << 31
	for range n {
		remainder = remainder>>1 ^ remainder&1*crc32.Castagnoli
	}
	return remainder
}

// updateWide continues crc over the front of p, and returns the rest.
func updateWide(crc uint32, p []byte) (uint32, []byte) {
	if len(p) < roundBytes || !hasWide {
		return crc, p
	}
	whole := len(p) - len(p)%registerBytes
	return ^fold(^crc, p[:whole], &byRound, &byRegister), p[whole:]
}

// fold continues a remainder over p, which is whole registers and at least one round.
//
//go:noescape
func fold(remainder uint32, p []byte, round, register *factors) uint32
