package table

import (
	"slices"
	"strings"
	"time"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/listing"
)

const (
	// MaxServices bounds a page, as the registry bounds a node's names.
	MaxServices = 4096
	// serviceBytes is about what a service costs in memory, beside its name.
	serviceBytes = 56
)

// Service is one name on one node.
type Service struct {
	Name string
	// Instance is zero while the service is absent.
	Instance ident.ID
	// State is Fit, Unfit or Absent. The other states are the node's.
	State listing.State
}

// Page is what one boot offers.
type Page struct {
	Node     string
	Boot     ident.ID
	Version  uint64
	Draining bool
	// Starting says that services of the node's last boot may not have attached yet.
	Starting bool
	// Services are sorted by name.
	Services []Service
}

// Update brings a page to a version. If Base is zero it is the whole page.
// Otherwise it has only the services that have changed or been removed since Base,
// and applies to that version or any later one.
type Update struct {
	Page
	Base    uint64
	Removed []string
	// DownFor is how long the boot has been down. Only a takeover carries it.
	DownFor time.Duration
}

// applyTo returns the updated page, or nil if u is not news or does not follow
// from old, which may be nil.
func (u *Update) applyTo(old *Page) *Page {
	page := u.Page
	switch {
	case old != nil && old.Version >= u.Version:
		return nil
	case u.Base == 0:
		return &page
	case old == nil || old.Version < u.Base:
		return nil
	}
	page.Services = make([]Service, 0, len(old.Services)+len(u.Services))
	pairs(old.Services, u.Services, func(before, after *Service) {
		if after != nil {
			page.Services = append(page.Services, *after)
		} else if _, removed := slices.BinarySearch(u.Removed, before.Name); !removed {
			page.Services = append(page.Services, *before)
		}
	})
	return &page
}

func (p *Page) costBytes() (total int) {
	if p == nil {
		return 0
	}
	for i := range p.Services {
		total += serviceBytes + len(p.Services[i].Name)
	}
	return total
}

func find(services []Service, name string) (Service, bool) {
	i, found := slices.BinarySearchFunc(services, name, func(s Service, name string) int { return strings.Compare(s.Name, name) })
	if !found {
		return Service{}, false
	}
	return services[i], true
}

// pairs visits each name of two sorted lists in order, with nil for a list that lacks it.
func pairs(a, b []Service, visit func(inA, inB *Service)) {
	for len(a) > 0 || len(b) > 0 {
		switch {
		case len(b) == 0 || len(a) > 0 && a[0].Name < b[0].Name:
			visit(&a[0], nil)
			a = a[1:]
		case len(a) == 0 || b[0].Name < a[0].Name:
			visit(nil, &b[0])
			b = b[1:]
		default:
			visit(&a[0], &b[0])
			a, b = a[1:], b[1:]
		}
	}
}

// differences visits the names that are not the same in both lists, or all if so asked.
func differences(a, b []Service, all bool, visit func(name string)) {
	if shared := len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]); shared && !all {
		return
	}
	pairs(a, b, func(inA, inB *Service) {
		if inA == nil {
			visit(inB.Name)
		} else if all || inB == nil || *inA != *inB {
			visit(inA.Name)
		}
	})
}
