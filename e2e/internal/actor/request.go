package main

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
)

// request is a line that names an operation, and then filler.
type request struct {
	sort, lane string
	number     int
}

func (r request) encode(fillerBytes int) []byte {
	filler := make([]byte, fillerBytes)
	_, _ = rand.NewChaCha8([32]byte{byte(r.number), byte(r.number >> 8)}).Read(filler)
	return append(fmt.Appendln(nil, r.sort, r.lane, r.number, crc32.ChecksumIEEE(filler)), filler...)
}

func decode(msg []byte) (r request, err error) {
	line, filler, _ := bytes.Cut(msg, []byte("\n"))
	var checksum uint32
	if _, err = fmt.Sscan(string(line), &r.sort, &r.lane, &r.number, &checksum); err != nil || checksum != crc32.ChecksumIEEE(filler) {
		return r, fmt.Errorf("a request of %d bytes is corrupt; it starts with %.60q", len(msg), msg)
	}
	return r, nil
}

// mixedBytes is mostly small. Every fourth is a long record, which has a channel
// of its own if it is a call, and can be cut short by a handover.
func mixedBytes(number int) int {
	if number%4 == 0 {
		return 70 << 10
	}
	return number % 200
}
