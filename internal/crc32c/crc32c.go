// Package crc32c is hash/crc32 with the Castagnoli polynomial, made faster on processors
// that multiply without carry in 512-bit registers, which Go's own code does not use.
// A forwarded byte is summed up to three times on its way.
//
// It imports no other package of this module.
package crc32c

import "hash/crc32"

var table = crc32.MakeTable(crc32.Castagnoli)

// Update returns crc, continued over p.
func Update(crc uint32, p []byte) uint32 {
	crc, p = updateWide(crc, p)
	return crc32.Update(crc, table, p)
}
