package presence

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"

	"github.com/seamgate/seamgate/internal/ident"
)

// What the file stores. Integers are little-endian.
const (
	magic   = "SGLOCKS\n"
	version = 1

	versionOffset = 8
	idOffset      = 16
	bootOffset    = 32
	headerBytes   = 64

	slotBytes = 16
	slotCount = 256
	fileBytes = headerBytes + slotCount*slotBytes
)

// Where its locks are. They lie far beyond its end, and take no space.
const (
	instancesOffset = 1 << 61
	namesOffset     = 1 << 62
	nameBytes       = 1 << 20
	nameBits        = 42
	// maxEpoch leaves out a name's last byte, so that no range reaches the
	// largest offset, which the kernel reports in another form.
	maxEpoch = nameBytes - 2
)

// errBlank is what a power cut can leave of a file that was just made.
var errBlank = errors.New("it is blank")

type header struct {
	id   ident.ID // random
	boot ident.ID // the kernel's, as the last gateway to start saw it
}

// encode returns the contents of a new file.
func (h header) encode() []byte {
	b := make([]byte, fileBytes)
	copy(b, magic)
	binary.LittleEndian.PutUint32(b[versionOffset:], version)
	copy(b[idOffset:], h.id[:])
	copy(b[bootOffset:], h.boot[:])
	return b
}

func parseHeader(b []byte) (header, error) {
	switch {
	case len(bytes.TrimLeft(b, "\x00")) == 0:
		return header{}, errBlank
	case !bytes.HasPrefix(b, []byte(magic)):
		return header{}, errors.New("it is not a Seamgate lock file")
	case len(b) < headerBytes:
		return header{}, fmt.Errorf("it is cut short, at %d bytes", len(b))
	}
	if v := binary.LittleEndian.Uint32(b[versionOffset:]); v != version {
		return header{}, fmt.Errorf("it has format %d, and this release reads format %d", v, version)
	}
	return header{id: ident.ID(b[idOffset:]), boot: ident.ID(b[bootOffset:])}, nil
}

// fileID tells a file from a copy of it, which has the header but not the locks.
func (h header) fileID(inode, device uint64) ident.ID {
	le, id := binary.LittleEndian, h.id
	le.PutUint64(id[:8], le.Uint64(id[:8])^inode)
	le.PutUint64(id[8:], le.Uint64(id[8:])^device)
	return id
}

func instanceOffset(instance ident.ID) int64 {
	return instancesOffset + int64(binary.LittleEndian.Uint64(instance[:])>>3)
}

func nameHash(name string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(name)) // documented never to fail
	return h.Sum64()
}

// nameOffset is the name's busy byte. The claim of epoch n is n bytes further.
func nameOffset(name string) int64 {
	h := nameHash(name)
	return namesOffset + int64((h>>nameBits^h)&(1<<nameBits-1))*nameBytes
}
