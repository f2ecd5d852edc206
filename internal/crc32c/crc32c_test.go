package crc32c

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// The bytes end at a page that cannot be read, so every alignment occurs and a read past the end is fatal.
func TestEveryLengthSumsAsInTheStandardLibrary(t *testing.T) {
	const sizeBytes = 128 << 10
	memory, err := unix.Mmap(-1, 0, sizeBytes+os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(memory) }()
	if err := unix.Mprotect(memory[sizeBytes:], unix.PROT_NONE); err != nil {
		t.Fatal(err)
	}
	random := rand.NewChaCha8([32]byte{})
	_, _ = random.Read(memory[:sizeBytes]) // it cannot fail
	for length := 0; length <= sizeBytes; length += 1 + length/2048*61 {
		p, before := memory[sizeBytes-length:sizeBytes], uint32(random.Uint64())
		if got, want := Update(before, p), crc32.Update(before, table, p); got != want {
			t.Fatalf("%d bytes after %08x sum to %08x, want %08x", length, before, got, want)
		}
	}
}

func BenchmarkUpdate(b *testing.B) {
	for _, sizeBytes := range []int{256, 4 << 10, 64 << 10} {
		p := make([]byte, sizeBytes)
		b.Run(fmt.Sprint("here/", sizeBytes), func(b *testing.B) {
			b.SetBytes(int64(sizeBytes))
			for b.Loop() {
				Update(0, p)
			}
		})
		b.Run(fmt.Sprint("standard/", sizeBytes), func(b *testing.B) {
			b.SetBytes(int64(sizeBytes))
			for b.Loop() {
				crc32.Update(0, table, p)
			}
		})
	}
}
