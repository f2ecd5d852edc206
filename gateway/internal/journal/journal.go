package journal

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/crc32c"
	"github.com/seamgate/seamgate/internal/ident"
)

// Journal is the writing side.
type Journal struct {
	fd       int
	header   []byte
	segments [][]byte
	pools    [len(areas)]pool
	// residentBytes is what the pools have touched and not given back. Past limitBytes,
	// a pool takes no fresh memory while another has some to spare.
	residentBytes, limitBytes int

	loans Loans // nil if nothing is lent
	lent  []lentSlot

	vector  vector
	endings int // how many have been noted
	problem error
}

// New returns an empty journal for the forwarder with that instance, on that node.
func New(instance ident.ID, node string, limitBytes int) (*Journal, error) {
	fd, err := unix.MemfdCreate("seamgate-journal", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, fmt.Errorf("create the forwarder's journal: %w", err)
	}
	j := &Journal{fd: fd, limitBytes: limitBytes}
	// Whoever has a copy cannot then take mapped memory away.
	if _, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK); err != nil {
		return nil, errors.Join(fmt.Errorf("create the forwarder's journal: %w", err), unix.Close(fd))
	}
	j.header = j.extend(0, headerBytes)
	// A dying process takes no page fault for the kernel's count. If locking is not
	// allowed, the page has still been written to just before each call.
	_ = unix.Mlock(j.header[:pageBytes])
	copy(j.header, magic)
	order.PutUint32(j.header[atVersion:], version)
	putRecord(j.header[atOwner:atCall], 0, slices.Concat(instance[:], []byte(node)))
	j.endCall()
	j.SetValid(true)
	return j, nil
}

// extend goes on in private memory if the file cannot grow. Connections then
// lose their protection, and nothing else.
func (j *Journal) extend(at int64, sizeBytes int) []byte {
	memory, err := j.mapNew(at, sizeBytes)
	if err == nil {
		return memory
	}
	if j.problem = fmt.Errorf("the journal cannot grow: %w", err); j.header != nil {
		j.SetValid(false)
	}
	return make([]byte, sizeBytes)
}

func (j *Journal) mapNew(at int64, sizeBytes int) ([]byte, error) {
	if err := unix.Ftruncate(j.fd, at+int64(sizeBytes)); err != nil {
		return nil, fmt.Errorf("%w: lift the gateway's limit on the size of files (ulimit -f, LimitFSIZE)", err)
	}
	return unix.Mmap(j.fd, at, sizeBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}

func (j *Journal) addSegment() {
	j.segments = append(j.segments, j.extend(headerBytes+int64(len(j.segments))*segmentBytes, segmentBytes))
}

// FD returns the memfd, which is open until Close.
func (j *Journal) FD() int { return j.fd }

// Problem says why nothing could be recovered from the journal, or is nil.
func (j *Journal) Problem() error { return j.problem }

// SetValid says whether the journal describes its sockets. It stops doing so before
// another process uses them.
func (j *Journal) SetValid(valid bool) {
	var word uint64
	if valid && j.problem == nil {
		word = 1
	}
	store(j.header, atValid, word)
}

// SetRecoveries carries on the count of the journal that this one was restored from, or clears it.
func (j *Journal) SetRecoveries(count uint64) { store(j.header, atRecoveries, count) }

// Void is SetValid(false) for another process's journal, of any version.
func Void(file *os.File) error {
	_, err := file.WriteAt(make([]byte, 8), atValid)
	return err
}

// Ending is how an accepted channel ended, for an opener that has missed it.
type Ending struct {
	Channel ident.ID
	Code    uint64
}

// NoteEnding replaces the oldest, once there are maxEndings. One that is torn fails its check.
func (j *Journal) NoteEnding(e Ending) {
	var body [endingBytes - recordHeaderBytes]byte
	order.PutUint64(body[copy(body[:], e.Channel[:]):], e.Code)
	putRecord(j.header[atEndings+j.endings%maxEndings*endingBytes:], 0, body[:])
	j.endings++
}

func putRecord(memory []byte, salt uint64, record []byte) {
	body := memory[recordHeaderBytes:][:len(record)]
	copy(body, record)
	store(memory, atSum, sumWord(len(body), crc32c.Update(sumSeed(salt, 0), body)))
}

// Close leaves the file as it is for those who have a copy. No entry may be used afterwards.
func (j *Journal) Close() {
	if j.header == nil {
		return
	}
	for _, memory := range append(j.segments, j.header) {
		_ = unix.Munmap(memory) // refuses private memory
	}
	j.segments, j.header = nil, nil
	_ = unix.Close(j.fd)
}
