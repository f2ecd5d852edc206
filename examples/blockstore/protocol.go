package main

import (
	"encoding/binary"

	"github.com/seamgate/seamgate/client"
)

const (
	service    = "blocks"
	blockBytes = 4096
	maxBlocks  = 1 << 16
	// headerBytes is a block's number and a version.
	headerBytes = 4 + 8
)

// The codes of a replica's errors, which callers find in client.RemoteError.
const (
	codeBadRequest = iota + 1
	codeStaleWrite
	codeDamaged
)

// A request with data is a write, and one without is a read.
type request struct {
	block   uint32
	version uint64
	data    []byte
}

// parts returns the request for CallV or StartV, which spare it a copy of the data.
func (r request) parts() [][]byte {
	header := binary.BigEndian.AppendUint32(make([]byte, 0, headerBytes), r.block)
	return [][]byte{binary.BigEndian.AppendUint64(header, r.version), r.data}
}

func parseRequest(msg []byte) (request, error) {
	if len(msg) != headerBytes && len(msg) != headerBytes+blockBytes {
		return request{}, client.Errorf(codeBadRequest, "a request of %d bytes is neither a read nor a write", len(msg))
	}
	r := request{block: binary.BigEndian.Uint32(msg), version: binary.BigEndian.Uint64(msg[4:]), data: msg[headerBytes:]}
	if r.block >= maxBlocks {
		return request{}, client.Errorf(codeBadRequest, "there is no block %d: the last is %d", r.block, maxBlocks-1)
	}
	return r, nil
}
