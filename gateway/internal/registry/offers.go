package registry

import (
	"maps"
	"slices"
	"strings"

	"github.com/seamgate/seamgate/internal/ident"
)

// Offer is a name that this node serves, or expects to serve again.
type Offer struct {
	Name string
	// Instance holds the name. It is zero while the name is waited for.
	Instance ident.ID
	// Exposed says that the holder is the forwarder.
	Exposed bool
}

// OnChange has changed called whenever Offers may have changed. It is called under
// the registry's lock, and must not wait. OnChange must come before any endpoint.
func (r *Registry) OnChange(changed func()) { r.changed = changed }

// Await makes names that the last gateway served known, for as long as a request
// for them would wait.
func (r *Registry) Await(names []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range names {
		r.awaitLocked(name)
	}
}

func (r *Registry) awaitLocked(name string) {
	if len(r.awaited) < maxServices {
		r.awaited[name] = struct{}{}
	}
	r.changed()
}

// Offers returns at most maxServices names, in order. Those that are only waited
// for are left out first.
func (r *Registry) Offers() []Offer {
	r.mu.Lock()
	offers := make([]Offer, 0, len(r.holders)+len(r.awaited))
	for name, h := range r.holders {
		offers = append(offers, Offer{Name: name, Instance: h.Instance(), Exposed: !h.OutlivesGateway()})
	}
	awaited := slices.DeleteFunc(slices.Collect(maps.Keys(r.awaited)), r.heldLocked)
	r.mu.Unlock()
	slices.Sort(awaited)
	for _, name := range awaited[:min(len(awaited), max(maxServices-len(offers), 0))] {
		offers = append(offers, Offer{Name: name})
	}
	slices.SortFunc(offers, func(a, b Offer) int { return strings.Compare(a.Name, b.Name) })
	return offers
}

func (r *Registry) heldLocked(name string) bool {
	_, held := r.holders[name]
	return held
}

// forgetAbandoned drops the awaited names for which a request would no longer wait.
// It takes the lock for one at a time, since each may cost a look at the lock file.
func (r *Registry) forgetAbandoned() {
	r.mu.Lock()
	names := slices.Collect(maps.Keys(r.awaited))
	r.mu.Unlock()
	for _, name := range names {
		r.mu.Lock()
		if !r.routeByNameLocked(name).Wait {
			delete(r.awaited, name)
			r.changed()
		}
		r.mu.Unlock()
	}
}
