package journal

import (
	"slices"
	"sort"

	"github.com/seamgate/seamgate/internal/crc32c"
)

// Stream is the bytes of one direction that must not be lost, in a chain of blocks.
// It implements buffer.Store.
type Stream struct {
	journal *Journal
	words   []byte // its part of the entry
	salt    uint64
	lends   bool

	// It holds the offsets from start to end. Recovery finds those up to sealed.
	start, sealed, end uint64
	epoch              uint32
	blocks             []block
}

type block struct {
	slot
	memory []byte
	origin uint64
	// crc covers the first summedBytes of data.
	summedBytes int
	crc         uint32
}

func (b *block) data() []byte  { return b.memory[blockHeaderBytes:] }
func (b *block) limit() uint64 { return b.origin + uint64(len(b.memory)-blockHeaderBytes) }

func (s *Stream) init(j *Journal, words []byte, salt, offset uint64) {
	*s = Stream{journal: j, words: words, salt: salt, start: offset, sealed: offset, end: offset, epoch: uint32(offset >> epochShift)}
	s.put(atEpoch, s.epoch)
	s.put(atStart, uint32(offset))
	s.put(atEnd, uint32(offset))
}

func (s *Stream) put(at int, value uint32) { store(s.words, at, checked(value, s.salt+uint64(at))) }

// addBlock sizes the block by the bytes expected, so that a short stream stays
// small and a long one has few pieces.
func (s *Stream) addBlock(expectedBytes int) *block {
	b := block{slot: s.journal.take(areaWithin(expectedBytes)), origin: s.end}
	b.memory = s.journal.memory(b.slot)
	link, at := s.words, atHead
	if n := len(s.blocks); n > 0 {
		link, at, b.origin = s.blocks[n-1].memory, atNext, s.blocks[n-1].limit()
	}
	b.crc = sumSeed(s.salt, b.origin)
	order.PutUint64(b.memory[atSum:], sumWord(0, b.crc))
	order.PutUint64(b.memory[atOrigin:], b.origin)
	store(link, at, b.address())
	s.blocks = append(s.blocks, b)
	return &s.blocks[len(s.blocks)-1]
}

// room returns the free part of the last block.
func (s *Stream) room() []byte {
	if len(s.blocks) == 0 {
		return nil
	}
	b := &s.blocks[len(s.blocks)-1]
	return b.data()[s.end-b.origin:]
}

// Append copies p to the back. It is not recovered before Seal.
func (s *Stream) Append(p []byte) {
	for len(p) > 0 {
		room := s.room()
		if len(room) == 0 {
			room = s.addBlock(max(len(p), int(s.end-s.start)/2)).data()
		}
		n := copy(room, p)
		s.end, p = s.end+uint64(n), p[n:]
	}
}

// Seal makes all that has been appended part of what is recovered. Most bytes for a
// socket are dropped before that, and cost no checksum.
func (s *Stream) Seal() {
	if s.sealed >= s.end {
		return
	}
	for i := s.find(max(s.sealed, s.start)); i < len(s.blocks) && s.blocks[i].origin < s.end; i++ {
		b := &s.blocks[i]
		usedBytes := int(min(s.end, b.limit()) - b.origin)
		b.crc, b.summedBytes = crc32c.Update(b.crc, b.data()[b.summedBytes:usedBytes]), usedBytes
		store(b.memory, atSum, sumWord(usedBytes, b.crc))
	}
	s.sealed = s.end
	s.put(atEnd, uint32(s.end))
}

// find returns the index of the block that has offset.
func (s *Stream) find(offset uint64) int {
	return sort.Search(len(s.blocks), func(i int) bool { return s.blocks[i].limit() > offset })
}

// Peek returns the bytes that lie together, from offset bytes after the first on.
func (s *Stream) Peek(offset int) []byte {
	from := s.start + uint64(offset)
	b := &s.blocks[s.find(from)]
	return b.data()[from-b.origin : min(s.end, b.limit())-b.origin]
}

// Drop removes the first n bytes. In an empty stream, it passes over n that never had to be kept.
func (s *Stream) Drop(n int) {
	if n == 0 {
		return
	}
	s.start += uint64(n)
	s.end = max(s.end, s.start)
	s.put(atStart, uint32(s.start))
	if epoch := uint32(s.start >> epochShift); epoch != s.epoch {
		// An end that has fallen behind the start must not get out of the epoch's reach.
		s.sealed, s.epoch = max(s.sealed, s.start), epoch
		s.put(atEnd, uint32(s.sealed))
		s.put(atEpoch, epoch)
	}
	if s.start == s.end {
		s.sealed = s.end
		s.release(0, len(s.blocks))
	} else if first := s.find(s.start); first > 0 {
		store(s.words, atHead, s.blocks[first].address())
		s.release(0, first)
	}
}

// release frees blocks so that they are next taken in the same order.
func (s *Stream) release(from, to int) {
	for i := to - 1; i >= from; i-- {
		if b := &s.blocks[i]; s.lends && b.summedBytes > 0 {
			s.journal.giveAfterLoans(b.slot)
		} else {
			s.journal.give(b.slot)
		}
	}
	s.blocks = slices.Delete(s.blocks, from, to)
	if len(s.blocks) == 0 && cap(s.blocks) > MaxChunks {
		s.blocks = nil
	}
}
