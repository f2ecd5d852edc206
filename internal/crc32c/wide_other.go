//go:build !amd64

package crc32c

func updateWide(crc uint32, p []byte) (uint32, []byte) { return crc, p }
