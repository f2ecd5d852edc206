package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"sync"
)

// A slot in the file is a checksum of the rest, a version and a block.
const (
	versionOffset = 4
	dataOffset    = versionOffset + 8
	slotBytes     = dataOffset + blockBytes
)

type slot [slotBytes]byte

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
func (r *replica) handle(_ context.Context, msg []byte) ([]byte, error) {
	req, err := parseRequest(msg)
	if err != nil {
		return nil, err
	}
	if len(req.data) == 0 {
		return r.read(req.block)
	}
	if err := r.write(req); err != nil {
		return nil, err
	}
	return nil, r.file.Sync()
}

func (r *replica) read(block uint32) ([]byte, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, err := r.load(block)
	if err != nil {
		return nil, err
	}
	if !s.intact() {
		return nil, fmt.Errorf("block %d is damaged: write it again", block)
	}
	return s[dataOffset:], nil
}

func (r *replica) write(req request) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, err := r.load(req.block)
	if err != nil {
		return err
	}
	// A write that ended in ErrOutcomeUnknown may yet arrive, after a newer one.
	if s.intact() && s.version() > req.version {
		return fmt.Errorf("block %d has a newer version than this write", req.block)
	}
	binary.BigEndian.PutUint64(s[versionOffset:], req.version)
	copy(s[dataOffset:], req.data)
	binary.BigEndian.PutUint32(s[:], s.checksum())
	_, err = r.file.WriteAt(s[:], int64(req.block)*slotBytes)
	return err
}

func (r *replica) load(block uint32) (*slot, error) {
	s := new(slot)
	if _, err := r.file.ReadAt(s[:], int64(block)*slotBytes); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return s, nil
}
