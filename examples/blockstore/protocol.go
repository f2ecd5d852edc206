package main

import (
	"encoding/binary"
	"fmt"
)

const (
	service    = "blocks"
	blockBytes = 4096
	maxBlocks  = 1 << 16
	// headerBytes is a block's number and a version.
	headerBytes = 4 + 8
)

// A request with data is a write, and one without is a read.
type request struct {
	block   uint32
	version uint64
	data    []byte
}

func (r request) encode() []byte {
	msg := make([]byte, 0, headerBytes+len(r.data))
	msg = binary.BigEndian.AppendUint32(msg, r.block)
	msg = binary.BigEndian.AppendUint64(msg, r.version)
	return append(msg, r.data...)
}

func parseRequest(msg []byte) (request, error) {
	if len(msg) != headerBytes && len(msg) != headerBytes+blockBytes {
		return request{}, fmt.Errorf("a request of %d bytes is neither a read nor a write", len(msg))
	}
	r := request{block: binary.BigEndian.Uint32(msg), version: binary.BigEndian.Uint64(msg[4:]), data: msg[headerBytes:]}
	if r.block >= maxBlocks {
		return request{}, fmt.Errorf("there is no block %d: the last is %d", r.block, maxBlocks-1)
	}
	return r, nil
}
