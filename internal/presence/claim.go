package presence

import (
	"errors"
	"fmt"
	"time"

	"github.com/seamgate/seamgate/internal/ident"
)

// Mode says what a claim does about a name that is held.
type Mode int

const (
	// Plain fails while there is another claim.
	Plain Mode = iota
	// Standby fails while there is another claim, or an earlier holder is busy.
	Standby
	// Replace supersedes the other claims.
	Replace
)

// Claim is one instance's locks on a name: the busy byte, which says that its
// handlers may be running, and the byte of its epoch. Of the claims to a name,
// the one with the highest epoch gets new work.
//
// Each Claim opens the file for itself, so two in one process are rivals like
// any others. One goroutine at a time may use it.
type Claim struct {
	dir   string
	name  string
	file  *File
	busy  int64 // the offset of the busy byte
	epoch int64 // zero after Drop
	// earlier holds the locks in files that have been wiped, the newest last. A
	// standby that knew such a file still looks there.
	earlier []*File
}

func take(dir, name string, mode Mode) (*Claim, error) {
	f, err := open(dir)
	if err != nil {
		return nil, unusable(dir, err)
	}
	c := &Claim{dir: dir, name: name, file: f, busy: nameOffset(name)}
	if err := c.take(mode); err != nil {
		c.Release()
		return nil, err
	}
	return c, nil
}

// Renew locks the name again if the directory has another file now, and reports
// whether it did. It fails with ErrHeld if the name has gone to another in either
// file. After Drop it locks only the busy byte. On failure the claim is as it was.
func (c *Claim) Renew() (bool, error) {
	if c.file.current() {
		return false, nil
	}
	// Epochs of two files do not compare, so the old file's ranking is applied first.
	if c.Superseded() {
		return false, ErrHeld
	}
	f, err := open(c.dir)
	if err != nil {
		return false, unusable(c.dir, err)
	}
	next := Claim{dir: c.dir, name: c.name, file: f, busy: c.busy}
	if c.epoch == 0 {
		err = f.lock(shared, c.busy)
	} else {
		err = next.take(Plain)
	}
	if err != nil {
		next.Release()
		return false, err
	}
	if next.earlier = append(c.earlier, c.file); len(next.earlier) >= maxFiles {
		_ = next.earlier[0].Close()
		next.earlier = next.earlier[1:]
	}
	*c = next
	return true, nil
}

// ErrEpochsSpent says that Replace found the last epoch taken.
var ErrEpochsSpent = errors.New("no epoch is left")

func (c *Claim) take(mode Mode) error {
	highest, err := c.highest()
	switch {
	case err != nil:
		return err
	case highest > 0 && mode != Replace:
		return ErrHeld
	case highest == maxEpoch:
		return fmt.Errorf("service %s has been replaced %d times without ever being free, and %w: stop it once, or use a standby", c.name, maxEpoch-1, ErrEpochsSpent)
	}
	c.epoch = highest + 1

	// The busy byte comes first and goes last, so whoever has it exclusively has no rival.
	kind := int16(shared)
	if mode == Standby {
		kind = exclusive
	}
	if err := c.file.lock(kind, c.busy); err != nil {
		return err
	}
	if err := c.file.lock(exclusive, c.busy+c.epoch); err != nil {
		return err
	}
	if c.Superseded() {
		return ErrHeld
	}
	return c.file.lock(shared, c.busy)
}

// highest returns the highest epoch that another has claimed, or 0. The kernel
// names any one lock in a range, so it asks until there is none above.
func (c *Claim) highest() (int64, error) {
	for epoch := int64(0); ; {
		held, err := c.file.held(c.busy+epoch+1, c.busy+maxEpoch)
		if held == 0 {
			return epoch, err
		}
		epoch = held - c.busy
	}
}

// File returns the id of the file that holds the locks.
func (c *Claim) File() ident.ID { return c.file.id }

// Epoch returns the claim's rank, from 1 up.
func (c *Claim) Epoch() uint64 { return uint64(c.epoch) }

// Supersedes reports whether there is a claim with a lower epoch. It does not wait.
func (c *Claim) Supersedes() bool {
	held, _ := c.file.held(c.busy+1, c.busy+c.epoch-1)
	return held != 0
}

// Superseded reports whether there is a claim with a higher epoch; never after
// Drop. It does not wait.
func (c *Claim) Superseded() bool {
	if c.epoch == 0 {
		return false
	}
	held, _ := c.file.held(c.busy+c.epoch+1, c.busy+maxEpoch)
	return held != 0
}

// Followed reports, after Drop, whether another has claimed the name. It does not wait.
func (c *Claim) Followed() bool { return c.file.Claimed(c.name) }

// ExpectSuccessor asks gateways to hold new work for the name during window,
// unless the successor is there already. It comes before Drop.
func (c *Claim) ExpectSuccessor(window time.Duration) error {
	return c.file.expectUnless(c.name, window, c.Superseded)
}

// ClearExpected notes that the name's successor has come, and reports whether one was expected.
func (c *Claim) ClearExpected() bool { return c.file.clearExpected(c.name) }

// Drop gives up the epoch and stays busy: a Plain claim can follow, and a
// Standby cannot yet. It does not wait.
func (c *Claim) Drop() {
	for _, f := range c.earlier {
		f.unlock(c.busy+1, maxEpoch)
	}
	c.file.unlock(c.busy+1, maxEpoch)
	c.epoch = 0
}

// Release gives up everything.
func (c *Claim) Release() {
	for _, f := range c.earlier {
		_ = f.Close()
	}
	_ = c.file.Close()
}
