package table

import (
	"slices"
	"time"
)

// Snapshot returns the pages for a boot that takes this one over, its own first.
func (t *Table) Snapshot(now time.Duration) []Update {
	updates := []Update{{Page: *t.own.page}}
	for _, n := range t.nodes {
		page := n.page
		if page == nil {
			page = n.former
		}
		if page == nil || n.noRoom {
			continue
		}
		u := Update{Page: *page}
		if n.Down {
			u.DownFor = max(now-n.downAt, time.Millisecond)
		}
		updates = append(updates, u)
	}
	return updates
}

// Restore takes the predecessor's Snapshot, and returns the services that it offered
// itself. It comes before any other input.
func (t *Table) Restore(now time.Duration, updates []Update) (offered []Service) {
	for i := range updates {
		u := &updates[i]
		at, known := t.search(u.Node)
		switch {
		case known || u.Base != 0:
		case u.Node == t.cfg.Node:
			offered, t.own.carried = u.Services, make(map[string]Service)
			for _, s := range offered {
				t.own.carried[s.Name] = s
			}
		default:
			n := &node{Member: Member{Node: u.Node, Boot: u.Boot, Down: u.DownFor > 0}, downAt: now - u.DownFor}
			t.nodes = slices.Insert(t.nodes, at, n)
			t.apply(now, n, u)
		}
	}
	return offered
}
