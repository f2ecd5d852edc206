package sim

import (
	"slices"
	"time"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/presence"
)

// machine is what outlasts a node's gateway: its kernel and its run directory.
type machine struct {
	node    string
	kernel  ident.ID
	file    *lockFile
	gateway *gateway
}

// lockFile stands for the kernel's locks in one file. It implements registry.Locks.
type lockFile struct {
	clock     *clock
	id        ident.ID
	instances []ident.ID
	claims    []*claim
	expected  map[string]time.Duration // until when
}

// claim is one instance's locks for a name.
type claim struct {
	file  *lockFile
	name  string
	epoch uint64 // zero once it is given up
	busy  bool
}

func (w *world) newLockFile() *lockFile {
	return &lockFile{clock: &w.clock, id: w.newID(), expected: make(map[string]time.Duration)}
}

func (f *lockFile) ID() ident.ID { return f.id }

func (f *lockFile) Judge(instance ident.ID, proof channel.Proof) presence.Verdict {
	switch {
	case slices.Contains(f.instances, instance):
		return presence.Alive
	case proof.File == f.id:
		return presence.Gone
	}
	return presence.Unknown
}

func (f *lockFile) Claimed(name string) bool { return f.highestEpoch(name) > 0 }

func (f *lockFile) Expected() func(string) bool {
	var names []string
	for name, until := range f.expected {
		if f.clock.now < until {
			names = append(names, name)
		}
	}
	return func(name string) bool { return slices.Contains(names, name) }
}

func (f *lockFile) ClearExpected(name string) { delete(f.expected, name) }

func (f *lockFile) highestEpoch(name string) (epoch uint64) {
	for _, c := range f.claims {
		if c.name == name {
			epoch = max(epoch, c.epoch)
		}
	}
	return epoch
}

// take returns nil if the name is held.
func (f *lockFile) take(name string, mode presence.Mode) *claim {
	busy := slices.ContainsFunc(f.claims, func(c *claim) bool { return c.name == name && c.busy })
	if mode != presence.Replace && f.Claimed(name) || mode == presence.Standby && busy {
		return nil
	}
	c := &claim{file: f, name: name, epoch: f.highestEpoch(name) + 1, busy: true}
	f.claims = append(f.claims, c)
	return c
}

func (c *claim) superseded() bool { return c.epoch != 0 && c.file.highestEpoch(c.name) > c.epoch }

// lock has the process lock its instance in the file that its directory has now.
func (p *process) lock() channel.Proof {
	if p.lockless {
		return channel.Proof{}
	}
	m := p.service.machine
	if !slices.Contains(p.files, m.file) {
		p.files, m.file.instances = append(p.files, m.file), append(m.file.instances, p.endpoint.Instance())
	}
	return channel.Proof{File: m.file.id, Boot: m.kernel}
}

func (p *process) unlock() {
	for _, f := range p.files {
		f.instances = slices.DeleteFunc(f.instances, func(id ident.ID) bool { return id == p.endpoint.Instance() })
	}
	for _, c := range p.name.claims {
		c.epoch, c.busy = 0, false
	}
}
