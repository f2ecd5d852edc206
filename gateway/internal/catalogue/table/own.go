package table

import (
	"slices"
	"time"

	"github.com/seamgate/seamgate/internal/listing"
)

const (
	// startTime is how long after a boot's start its services have to attach.
	startTime = 3 * time.Second
	// maxHistory bounds the changes that are remembered. A member that is further
	// behind gets the whole page.
	maxHistory = 256
)

// own is the page that this boot writes.
type own struct {
	page *Page
	// offered is the last word of the registry.
	offered []Service
	// carried is what the predecessor in a takeover listed, for services that have
	// not attached since. They stay listed so until startTime.
	carried map[string]Service
	// history has every change after version floor, oldest first.
	history []change
	floor   uint64
}

type change struct {
	version uint64
	name    string
}

// write makes a new version if anything has changed, and reports whether it did.
func (o *own) write(now time.Duration, draining bool) bool {
	next := *o.page
	next.Version++
	next.Draining, next.Starting, next.Services = draining, now < startTime, o.offered
	if !next.Starting {
		o.carried = nil
	}
	if len(o.carried) > 0 {
		next.Services = slices.Clone(o.offered)
		for i, s := range next.Services {
			if was, carried := o.carried[s.Name]; carried && s.State == listing.Absent {
				next.Services[i] = was
			} else {
				delete(o.carried, s.Name)
			}
		}
	}
	remembered := len(o.history)
	differences(o.page.Services, next.Services, false, func(name string) { o.history = append(o.history, change{next.Version, name}) })
	if len(o.history) == remembered && next.Draining == o.page.Draining && next.Starting == o.page.Starting {
		return false
	}
	if over := len(o.history) - maxHistory; over > 0 {
		o.floor, o.history = o.history[over-1].version, slices.Clone(o.history[over:])
	}
	o.page = &next
	return true
}

// since returns the update for a member that holds version base.
func (o *own) since(base uint64) Update {
	u := Update{Page: *o.page}
	if base == 0 || base < o.floor {
		return u
	}
	var names []string
	for _, c := range o.history {
		if c.version > base {
			names = append(names, c.name)
		}
	}
	slices.Sort(names)
	u.Base, u.Services = base, nil
	for _, name := range slices.Compact(names) {
		if s, offered := find(o.page.Services, name); offered {
			u.Services = append(u.Services, s)
		} else {
			u.Removed = append(u.Removed, name)
		}
	}
	return u
}

// broadcast returns the latest change with as many before it as fit in a packet,
// since a later broadcast replaces one that is still on its way. It is empty if
// not even the latest fits.
func (o *own) broadcast() []byte {
	version := o.page.Version
	for _, back := range []uint64{version, 16, 4, 1} {
		if list := EncodeWithin([]Update{o.since(version - min(back, version))}, PacketBytes); len(list) > 0 {
			return list
		}
	}
	return nil
}
