package membership

import (
	"errors"
	"net"
	"sync"
	"time"
)

// repairBurst is how many repairs may start at once. After that, one may start for
// each tuning.repair.
const repairBurst = 8

// repairBudget bounds the joins that slowness alone can cause: those of a boot that
// is missing, but may be running. Each costs both ends a full exchange, and
// memberlist counts each suspicion in it as confirmed, which hastens a false death.
type repairBudget struct {
	period time.Duration

	mu sync.Mutex
	// fullAt is when the whole burst will be there again.
	fullAt time.Time
}

func (b *repairBudget) take(now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.fullAt.Before(now) {
		b.fullAt = now
	}
	if b.fullAt.Sub(now) > (repairBurst-1)*b.period {
		return false
	}
	b.fullAt = b.fullAt.Add(b.period)
	return true
}

func (b *repairBudget) refund() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fullAt = b.fullAt.Add(-b.period)
}

// errPutOff is the outcome of a join for which the budget had no room.
var errPutOff = errors.New("it is slow to answer, and waits its turn: check that the hosts have CPU to spare")

// attempts is the repeated joining of one address. It belongs to one goroutine.
type attempts struct {
	// occupied says that a boot may be running there, so that a join is a repair.
	// Joins of a vacant address are free: they find a restart, and burden nobody.
	occupied bool
}

// try runs join, unless that is a repair for which the budget has no room.
func (a *attempts) try(c *Cluster, join func() error) error {
	charged, start := a.occupied, time.Now()
	if charged && !c.repairs.take(start) {
		return errPutOff
	}
	err := join()
	failed, _ := errors.AsType[*net.OpError](err)
	unreached := failed != nil && failed.Op == "dial"
	if unreached && failed.Timeout() && !c.roster.isEmpty() {
		// A dial that timed out during a stall says nothing of the address.
		unreached = !c.stalls.stalledWithin(time.Now(), time.Since(start))
	}
	turnedAway := err != nil && (failed == nil || !failed.Timeout()) && time.Since(start) < c.tuning.step/2
	if a.occupied = !unreached && !turnedAway; charged && !a.occupied {
		c.repairs.refund()
	}
	return err
}
