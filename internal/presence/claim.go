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
// any others. It is safe for concurrent use.
type Claim struct {
	file  *File
	name  string
	busy  int64 // the offset of the busy byte
	epoch int64
	alone bool
}

// Take makes one attempt to claim a name. It fails with ErrHeld if another
// instance is in the way, which for Replace lasts only while that one is in Take
// itself. Any other error says that locks cannot be had here.
func Take(dir, name string, mode Mode) (*Claim, error) {
	f, err := join(dir)
	if err != nil {
		return nil, err
	}
	c := &Claim{file: f, name: name, busy: nameOffset(name)}
	if err := c.take(mode); err != nil {
		c.Release()
		return nil, err
	}
	return c, nil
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
	c.epoch, c.alone = highest+1, highest == 0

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

// Alone reports whether the name had no other claim when this one was made.
func (c *Claim) Alone() bool { return c.alone }

// Superseded reports whether there is a claim with a higher epoch. It does not wait.
func (c *Claim) Superseded() bool {
	held, _ := c.file.held(c.busy+c.epoch+1, c.busy+maxEpoch)
	return held != 0
}

// ExpectSuccessor asks gateways to hold new work for the name during window,
// unless the successor is there already.
func (c *Claim) ExpectSuccessor(window time.Duration) error {
	if c.Superseded() {
		return nil
	}
	now := time.Now()
	err := c.file.expect(c.name, now, now.Add(window))
	if c.Superseded() { // it came meanwhile, and may have found nothing to clear
		c.ClearExpected()
		return nil
	}
	return err
}

// ClearExpected notes that the name's successor has come.
func (c *Claim) ClearExpected() { c.file.ClearExpected(c.name) }

// Drop gives up the epoch and stays busy: a Plain claim can follow, and a
// Standby cannot yet. It does not wait.
func (c *Claim) Drop() { c.file.unlock(c.busy+c.epoch, 1) }

// Release gives up everything.
func (c *Claim) Release() { _ = c.file.Close() }
