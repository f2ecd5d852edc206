package presence

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"
)

// slot says that a successor is expected for a name. Zero is a free slot.
type slot struct {
	hash           uint64
	deadlineMillis int64 // Unix time
}

func parseSlot(b []byte) slot {
	return slot{binary.LittleEndian.Uint64(b), int64(binary.LittleEndian.Uint64(b[8:]))}
}

func (s slot) encode() []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, s.hash), uint64(s.deadlineMillis))
}

// Expectations are the names for which a successor was expected at one moment.
// The zero value has none.
type Expectations struct{ hashes []uint64 }

// Has reports whether a successor is expected for the name.
func (e Expectations) Has(name string) bool {
	return len(e.hashes) > 0 && slices.Contains(e.hashes, nameHash(name))
}

// Expected reads which names expect a successor. It may wait for the file system.
func (f *File) Expected(now time.Time) Expectations {
	var e Expectations
	if f == nil {
		return e
	}
	for _, s := range f.readSlots() {
		if s.deadlineMillis > now.UnixMilli() {
			e.hashes = append(e.hashes, s.hash)
		}
	}
	return e
}

// ClearExpected notes that the name's successor has come. It may wait for the
// file system. If it fails, the expectation lasts until its deadline.
func (f *File) ClearExpected(name string) {
	if f != nil {
		f.clearExpected(name)
	}
}

func (f *File) clearExpected(name string) (found bool) {
	hash := nameHash(name)
	for i, s := range f.readSlots() {
		if s.hash == hash {
			found = true
			_ = f.swapSlot(i, s, slot{})
		}
	}
	return found
}

// expectUnless notes that a successor is expected, unless it has arrived.
func (f *File) expectUnless(name string, window time.Duration, arrived func() bool) error {
	if arrived() {
		return nil
	}
	now := time.Now()
	err := f.expect(name, now, now.Add(window))
	if arrived() { // it came meanwhile, and may have found nothing to clear
		f.clearExpected(name)
		return nil
	}
	return err
}

// expect uses the name's own slot if it has one, and else one that has expired.
func (f *File) expect(name string, now, deadline time.Time) error {
	wanted, slots := slot{nameHash(name), deadline.UnixMilli()}, f.readSlots()
	err := fmt.Errorf("all %d slots are in use; shut down fewer names at a time", slotCount)
	for _, usable := range []func(slot) bool{
		func(s slot) bool { return s.hash == wanted.hash },
		func(s slot) bool { return s.deadlineMillis <= now.UnixMilli() },
	} {
		for i, s := range slots {
			if usable(s) {
				if err = f.swapSlot(i, s, wanted); err == nil {
					return nil
				}
			}
		}
	}
	return fmt.Errorf("cannot note in %s that service %s expects a successor: %w", f.file.Name(), name, err)
}

// readSlots takes what cannot be read as free.
func (f *File) readSlots() (slots [slotCount]slot) {
	var b [slotCount * slotBytes]byte
	_, _ = f.file.ReadAt(b[:], headerBytes)
	for i := range slots {
		slots[i] = parseSlot(b[i*slotBytes:])
	}
	return slots
}

// swapSlot writes a slot, unless another writer has it or has changed it.
func (f *File) swapSlot(index int, from, to slot) error {
	f.slots.Lock()
	defer f.slots.Unlock()
	offset := int64(headerBytes + index*slotBytes)
	if err := f.lock(exclusive, offset); err != nil {
		return err
	}
	defer f.unlock(offset, 1)
	if f.readSlots()[index] != from {
		return ErrHeld
	}
	_, err := f.file.WriteAt(to.encode(), offset)
	return err
}
