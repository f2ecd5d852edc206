package registry

import (
	"fmt"
	"slices"
)

// Reservation is a change of the forwarder's names that can no longer fail. There
// is at most one at a time.
type Reservation struct {
	registry       *Registry
	added, dropped []string
}

// ReserveExposed keeps clients from taking any of names until Release. It fails if
// one has it already, also one that is not attached at present.
func (r *Registry) ReserveExposed(names []string) (*Reservation, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	v := &Reservation{registry: r}
	v.dropped = slices.DeleteFunc(r.namesLocked(r.own), func(name string) bool { return slices.Contains(names, name) })
	for _, name := range names {
		switch h, held := r.holders[name]; {
		case h.Endpoint == r.own:
		case held:
			return nil, fmt.Errorf("--expose: service %s on node %s %s", name, r.node, h.Conflict())
		case r.locks.Claimed(name):
			return nil, fmt.Errorf("--expose: service %s on node %s is taken by a client that is not attached, or is finishing: stop it, or choose another name", name, r.node)
		default:
			v.added = append(v.added, name)
		}
	}
	if len(v.added) > len(v.dropped) && len(r.holders)+len(v.added)-len(v.dropped) > maxServices {
		return nil, fmt.Errorf("--expose: node %s would pass its limit of %d services", r.node, maxServices)
	}
	r.reserved = v.added
	return v, nil
}

// Withdraw takes from the forwarder the names that it no longer has. Its open
// channels still resume, since they name its instance.
func (v *Reservation) Withdraw() {
	r := v.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range v.dropped {
		r.releaseLocked(name)
	}
}

// Grant routes the new names to the forwarder.
func (v *Reservation) Grant() {
	r := v.registry
	for _, name := range v.added {
		r.locks.ClearExpected(name)
	}
	r.update(func() {
		for _, name := range v.added {
			r.holders[name] = holder{Endpoint: r.own}
			delete(r.departed, name)
			delete(r.awaited, name)
		}
		r.changed()
	})
}

// Release ends the reservation, after Grant or in place of it.
func (v *Reservation) Release() {
	r := v.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reserved = nil
}
