package membership

import (
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/seamgate/seamgate/internal/ident"
)

// maxBoots bounds the live boots. News of more is refused, and logged.
const maxBoots = 2048

// roster is the other live boots. memberlist's own list cannot be read without
// a data race.
type roster struct {
	mu        sync.Mutex
	byName    map[string]*liveBoot
	atAddress map[netip.AddrPort]int
	// foundAt is when the roster last stopped being empty.
	foundAt time.Time
	// refound says that it has done so more than once.
	refound bool
	// changed is closed, and replaced, when a boot comes or goes.
	changed chan struct{}
}

type liveBoot struct {
	Member
	address netip.AddrPort
	leaving bool
}

func (r *roster) init() {
	r.byName = map[string]*liveBoot{}
	r.atAddress = map[netip.AddrPort]int{}
	r.changed = make(chan struct{})
}

// put records a live boot. It reports whether the boot is one of the first
// found, within window of the very first: those may not have heard of this one.
// again says that this boot has had members before, and lost them all.
func (r *roster) put(member Member, address netip.AddrPort, window time.Duration) (amongFirst, again bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	name := member.gossipName()
	if known := r.byName[name]; known != nil {
		known.Member, known.leaving = member, false
		return false, false
	}
	if len(r.byName) == 0 {
		r.foundAt, r.refound = time.Now(), !r.foundAt.IsZero()
	}
	r.byName[name] = &liveBoot{Member: member, address: address}
	r.atAddress[address]++
	r.signal()
	return time.Since(r.foundAt) < window, r.refound
}

// expectLeave makes the boot's removal count as leaving.
func (r *roster) expectLeave(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.byName[name]; known != nil {
		known.leaving = true
	}
}

// remove returns the boot and how it went, or nil if it was not live.
func (r *roster) remove(name string) (*liveBoot, State) {
	r.mu.Lock()
	defer r.mu.Unlock()
	gone := r.byName[name]
	if gone == nil {
		return nil, ""
	}
	delete(r.byName, name)
	r.atAddress[gone.address]--
	replaced := r.atAddress[gone.address] > 0
	if !replaced {
		delete(r.atAddress, gone.address)
	}
	r.signal()
	if gone.leaving || replaced {
		return gone, Left
	}
	return gone, Dead
}

func (r *roster) signal() {
	close(r.changed)
	r.changed = make(chan struct{})
}

func (r *roster) nextChange() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.changed
}

func (r *roster) isEmpty() bool { return r.size() == 0 }

func (r *roster) size() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.byName)
}

func (r *roster) hasRoomFor(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.byName) < maxBoots || r.byName[name] != nil
}

func (r *roster) hasAddress(address netip.AddrPort) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.atAddress[address] > 0
}

func (r *roster) hasNode(node string) bool {
	return r.has(func(b *liveBoot) bool { return b.Node == node })
}

func (r *roster) hasBoot(boot ident.ID) bool {
	return r.has(func(b *liveBoot) bool { return b.Boot == boot })
}

func (r *roster) has(match func(*liveBoot) bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, boot := range r.byName {
		if match(boot) {
			return true
		}
	}
	return false
}

func (r *roster) addresses() []netip.AddrPort {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.atAddress))
}
