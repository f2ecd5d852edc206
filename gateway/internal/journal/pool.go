package journal

import "golang.org/x/sys/unix"

// trimSlots bounds the system calls of one Trim.
const trimSlots = 1024

// slot is an entry or a block.
type slot struct {
	area, number uint32
}

// pool hands out the slots of one area, the last one freed first.
type pool struct {
	// warm slots are free and resident; cold ones have gone back to the kernel.
	warm, cold []uint32
	// fresh is the first that has never been used.
	fresh uint32
	// idle is how many of the first warm ones have lain there since the last Trim.
	idle int
}

func (s slot) address() uint64 { return areas[s.area].address(uint64(s.number)) }

func (j *Journal) memory(s slot) []byte {
	at := s.address() - headerBytes
	sizeBytes := areas[s.area].slotBytes
	return j.segments[at/segmentBytes][at%segmentBytes:][:sizeBytes:sizeBytes]
}

func (j *Journal) take(area uint32) slot {
	j.collectLoans()
	p := &j.pools[area]
	if last := len(p.warm) - 1; last >= 0 {
		s := slot{area, p.warm[last]}
		p.warm, p.idle = p.warm[:last], min(p.idle, last)
		return s
	}
	j.residentBytes += int(areas[area].slotBytes)
	for other := range uint32(len(areas)) {
		for j.residentBytes > j.limitBytes && j.cool(other) {
		}
	}
	if last := len(p.cold) - 1; last >= 0 {
		s := slot{area, p.cold[last]}
		p.cold = p.cold[:last]
		return s
	}
	s := slot{area, p.fresh}
	p.fresh++
	if s.address() >= headerBytes+uint64(len(j.segments))*segmentBytes {
		j.addSegment()
	}
	return s
}

func (j *Journal) give(s slot) {
	p := &j.pools[s.area]
	p.warm = append(p.warm, s.number)
}

// cool gives the memory of an area's longest unused slot to the kernel, and reports
// whether there was one. Slots that share a page stay.
func (j *Journal) cool(area uint32) bool {
	p := &j.pools[area]
	if len(p.warm) == 0 || areas[area].slotBytes < uint64(unix.Getpagesize()) {
		return false
	}
	s := slot{area, p.warm[0]}
	p.warm, p.cold, p.idle = p.warm[1:], append(p.cold, s.number), max(p.idle-1, 0)
	_ = unix.Madvise(j.memory(s), unix.MADV_REMOVE) // otherwise it stays resident
	j.residentBytes -= int(areas[area].slotBytes)
	return true
}

// Trim gives back the memory that has not been used since the last call.
func (j *Journal) Trim() {
	j.collectLoans()
	budget := trimSlots
	for area := len(areas) - 1; area >= 0; area-- {
		p := &j.pools[area]
		for ; budget > 0 && p.idle > 0 && j.cool(uint32(area)); budget-- {
		}
		p.idle = len(p.warm)
	}
}

// ResidentBytes returns the most memory that entries and blocks can be occupying.
func (j *Journal) ResidentBytes() int { return j.residentBytes }

// areaHolding returns that of the smallest block of at least sizeBytes. There must be one.
func areaHolding(sizeBytes int) uint32 {
	area := uint32(firstBlockArea)
	for int(areas[area].slotBytes) < sizeBytes {
		area++
	}
	return area
}

// areaWithin returns that of the largest block of at most sizeBytes, or else of the smallest.
func areaWithin(sizeBytes int) uint32 {
	area := uint32(len(areas) - 1)
	for area > firstBlockArea && int(areas[area].slotBytes) > sizeBytes {
		area--
	}
	return area
}
