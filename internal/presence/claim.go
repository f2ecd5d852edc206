package presence

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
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
	// earlier are the locks in files that have been wiped, the newest last. A
	// standby that knew such a file still looks there.
	earlier []*Claim
}

func take(dir, name string, mode Mode) (*Claim, error) {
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

// Renew returns c if the directory still has its file. Otherwise it claims the
// name in the new file, as Take does, and the result stands for both claims.
func (c *Claim) Renew(mode Mode) (*Claim, error) {
	if c.file.current() {
		return c, nil
	}
	next, err := take(filepath.Dir(c.file.file.Name()), c.name, mode)
	if err != nil {
		return nil, err
	}
	next.earlier = append(slices.Clone(c.earlier), &Claim{file: c.file, name: c.name, busy: c.busy, epoch: c.epoch})
	if len(next.earlier) >= maxFiles {
		next.earlier[0].Release()
		next.earlier = next.earlier[1:]
	}
	return next, nil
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
func (c *Claim) Drop() {
	for _, earlier := range c.earlier {
		earlier.Drop()
	}
	c.file.unlock(c.busy+c.epoch, 1)
}

// Release gives up everything.
func (c *Claim) Release() {
	for _, earlier := range c.earlier {
		earlier.Release()
	}
	_ = c.file.Close()
}
