package journal

import "encoding/binary"

// The header. Its first 16 bytes mean the same in every version.
const (
	magic   = "SGJL"
	version = 1

	atVersion    = 4
	atValid      = 8  // 1 while the journal describes its sockets
	atRecoveries = 16 // how many processes have begun to read it
	atOwner      = 64 // a record: the instance, then the node's name

	// The system call that is under way.
	atCall      = 1024 // checked: the entry's number and the callKind
	atCallFrom  = 1032 // checked: the stream's offset before it
	atCallLimit = 1040 // checked: the most that it can move
	// atCallCount is the msg_len of an mmsghdr, which ends there. The kernel writes it.
	atCallCount = 1152
	noCount     = 1<<32 - 1

	pageBytes = 4 << 10

	atEndings   = pageBytes
	endingBytes = 32
	maxEndings  = 8192

	headerBytes = 512 << 10
)

// Segments follow the header. Each has an area of entries and one of each size of
// block, so an address says what lies there. The file is sparse.
const segmentBytes = 8 << 20

// area is a part of every segment, divided into slots of one size.
type area struct{ at, bytes, slotBytes uint64 }

const (
	entryArea = iota
	firstBlockArea
)

var areas = [...]area{
	entryArea: {0, 256 << 10, entryBytes},
	{256 << 10, 768 << 10, 512},
	{1 << 20, 1 << 20, 4 << 10},
	{2 << 20, 2 << 20, 16 << 10},
	{4 << 20, 4 << 20, 64 << 10},
}

// address returns the place in the file of the area's slot with that number.
func (a area) address(number uint64) uint64 {
	perSegment := a.bytes / a.slotBytes
	return headerBytes + number/perSegment*segmentBytes + a.at + number%perSegment*a.slotBytes
}

// blockBytesAt returns the size of the block that starts at address, or zero if none does.
func blockBytesAt(address uint64) uint64 {
	within := (address - headerBytes) % segmentBytes
	for _, a := range areas[firstBlockArea:] {
		if address >= headerBytes && within-a.at < a.bytes && (within-a.at)%a.slotBytes == 0 {
			return a.slotBytes
		}
	}
	return 0
}

// An entry is one connection.
const (
	entryBytes = 128

	atRecord = 0 // the address of its record's block; zero if the entry is free
	atID     = 8
	atFate   = 16 // checked
	atFlags  = 24 // checked
	atOut    = 32
	atIn     = 64

	// A stream, from atOut or atIn. Its offsets are checked, and so have only their low 32 bits.
	atEpoch = 0 // checked: a recent offset without its low epochShift bits
	atStart = 8
	atEnd   = 16
	atHead  = 24 // the address of a block that begins no later than start

	epochShift = 28
)

// A block of a stream. One of a record has only a sum, at its start.
const (
	atSum    = 0 // the length and the CRC of what it holds
	atNext   = 8
	atOrigin = 16 // the stream's offset at the first byte

	recordHeaderBytes = 8
	blockHeaderBytes  = 24
)

type callKind uint32

const (
	noCall callKind = iota
	readCall
	writeCall
	errorCall

	callKindBits = 2
)

var order = binary.NativeEndian

// mix is the finalizer of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// checked returns a word with value in its low half and a check in its high one, so
// that one store changes both. salt ties it to its connection and its field.
func checked(value uint32, salt uint64) uint64 {
	return mix(mix(salt)+uint64(value)+1)&^(1<<32-1) | uint64(value)
}

// sumSeed starts the CRC of a block, so that it passes nowhere else.
func sumSeed(salt, origin uint64) uint32 { return uint32(mix(mix(salt) + origin)) }

func sumWord(length int, crc uint32) uint64 { return uint64(crc)<<32 | uint64(length) }
