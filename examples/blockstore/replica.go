package main

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"sync"

	"github.com/seamgate/seamgate/client"
)

// A slot in the file is a checksum of the rest, a version and a block.
const (
	versionOffset = 4
	dataOffset    = versionOffset + 8
	slotBytes     = dataOffset + blockBytes
)

type slot [slotBytes]byte

var slots = sync.Pool{New: func() any { return new(slot) }}

func (s *slot) version() uint64  { return binary.BigEndian.Uint64(s[versionOffset:]) }
func (s *slot) checksum() uint32 { return crc32.ChecksumIEEE(s[versionOffset:]) }

// intact holds for a slot that was never written too: it reads as zeros.
func (s *slot) intact() bool { return binary.BigEndian.Uint32(s[:]) == s.checksum() || *s == slot{} }

// A replica keeps one copy of every block.
type replica struct {
	// The library handles calls concurrently.
	mu   sync.Mutex
	file *os.File
}

// handle is the service's client.Handler. Its error reaches the caller as a
// *client.RemoteError.
func (r *replica) handle(ctx context.Context, msg []byte) ([]byte, error) {
	req, err := parseRequest(msg)
	if err != nil {
		return nil, err
	}
	s := slots.Get().(*slot)
	if len(req.data) == 0 {
		// The reply lies in the slot, and is read after the handler has returned.
		client.AfterReply(ctx, func() { slots.Put(s) })
		return r.read(req.block, s)
	}
	defer slots.Put(s)
	if err := r.write(req, s); err != nil {
		return nil, err
	}
	return nil, r.file.Sync()
}

func (r *replica) read(block uint32, s *slot) ([]byte, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.load(block, s); err != nil {
		return nil, err
	}
	if !s.intact() {
		return nil, client.Errorf(codeDamaged, "block %d is damaged: write it again", block)
	}
	return s[dataOffset:], nil
}

func (r *replica) write(req request, s *slot) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.load(req.block, s); err != nil {
		return err
	}
	// A write that ended in ErrOutcomeUnknown may yet arrive, after a newer one.
	if s.intact() && s.version() > req.version {
		return client.Errorf(codeStaleWrite, "block %d has a newer version than this write", req.block)
	}
	binary.BigEndian.PutUint64(s[versionOffset:], req.version)
	copy(s[dataOffset:], req.data)
	binary.BigEndian.PutUint32(s[:], s.checksum())
	_, err := r.file.WriteAt(s[:], int64(req.block)*slotBytes)
	return err
}

func (r *replica) load(block uint32, s *slot) error {
	n, err := r.file.ReadAt(s[:], int64(block)*slotBytes)
	clear(s[n:]) // past the file's end, and left from the slot's last use
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
