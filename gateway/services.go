package gateway

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/seamgate/seamgate/internal/ident"
)

// maxServices bounds the names on one node. An offer past it is refused.
const maxServices = 4096

// services is the table of local endpoints. The gateway's lock guards it.
type services struct {
	byName     map[string]*local
	byInstance map[ident.ID]*local
	// departed holds the names whose client detached within graceTime.
	departed map[string]time.Time
}

func newServices() services {
	return services{byName: make(map[string]*local), byInstance: make(map[ident.ID]*local), departed: make(map[string]time.Time)}
}

// offer routes name to e, or returns why not.
func (s *services) offer(e *local, name, node string) string {
	holder := s.byName[name]
	switch {
	case holder == e:
	case holder != nil && holder.link == nil:
		return fmt.Sprintf("service %s on node %s is taken by --expose: choose another name", name, node)
	case holder != nil:
		return fmt.Sprintf("service %s on node %s is taken by another client (process %d): stop it, or choose another name", name, node, holder.pid)
	case len(s.byName) >= maxServices:
		return fmt.Sprintf("node %s is at its limit of %d services", node, maxServices)
	}
	s.byName[name] = e
	delete(s.departed, name)
	return ""
}

func (s *services) withdraw(e *local, name string) {
	if s.byName[name] != e {
		return
	}
	delete(s.byName, name)
	if len(s.departed) < maxServices {
		s.departed[name] = time.Now()
	}
}

func (s *services) remove(e *local) {
	for _, name := range s.namesOf(e) {
		s.withdraw(e, name)
	}
	if s.byInstance[e.instance] == e {
		delete(s.byInstance, e.instance)
	}
}

func (s *services) namesOf(e *local) []string {
	var names []string
	for name, holder := range s.byName {
		if holder == e {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (s *services) forgetDeparted() {
	maps.DeleteFunc(s.departed, func(_ string, at time.Time) bool { return time.Since(at) > graceTime })
}
