package sim

import (
	"math"
	"slices"
	"time"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/presence"
	"github.com/seamgate/seamgate/internal/record"
)

const never = time.Duration(math.MaxInt64)

// service is a name, which one process after another serves.
type service struct {
	target  ident.Target
	machine *machine
	// unannouncedAt is from when a gateway may know nothing of the name, after a Close or a wipe.
	unannouncedAt time.Duration
	// inDoubt says that an instance could not tell every sender where it stopped, so nothing is promised.
	inDoubt bool
}

// heirs returns the processes that have the name, or want it.
func (w *world) heirs(s *service) []*process {
	return slices.DeleteFunc(slices.Clone(w.processes), func(p *process) bool { return p.service != s || p.name.leaving != 0 })
}

// supervise starts a service again some time after one of its processes has ended, unless it has another.
func (w *world) supervise(s *service) {
	gap := pick(w, 0, 0, 0, 100*time.Millisecond, 100*time.Millisecond, time.Second, 10*time.Second)
	w.after(gap, func() {
		if len(w.heirs(s)) == 0 {
			if gap > graceTime {
				w.seen.happened[lateSuccessor]++
			}
			w.spawn(s, presence.Plain)
		}
	})
}

// serviceFault does to processes what links and gateways cannot.
func (w *world) serviceFault() {
	p := pick(w, w.processes...)
	switch roll := w.intN(16); {
	case roll < 8:
		w.replace(p)
	case roll < 10:
		w.seen.happened[frozenProcess]++
		w.logf("%v freezes", p)
		p.thawAt = w.now + w.upTo(pick(w, 200*time.Millisecond, 5*time.Second))
	case roll < 11:
		if w.wipe(p.service.machine); w.oneIn(3) {
			w.spawn(p.service, presence.Plain) // whichever locks the new file first has the name
		}
	case roll < 12:
		w.lull()
	case !w.harsh:
	case roll < 15:
		if i := slices.IndexFunc(w.processes, func(p *process) bool { return p.name.leaving != 0 }); i >= 0 {
			p = w.processes[i]
			w.seen.happened[killedWhileLeaving]++
		}
		w.seen.happened[killedProcess]++
		p.die()
	default:
		w.reboot(p.service.machine)
	}
}

func (w *world) replace(old *process) {
	s := old.service
	if !old.awake() || !slices.Equal(w.heirs(s), []*process{old}) {
		return
	}
	way := pick(w, byReplace, byStandby, byRestart, byClose, byWipe)
	w.seen.happened[way]++
	w.logf("%v is to be %s", old, way)
	switch way {
	case byReplace:
		if next := w.spawn(s, presence.Replace); !old.lockless && !next.lockless {
			return // the locks or the gateway tell the old one
		}
	case byStandby:
		w.spawn(s, presence.Standby)
	case byClose:
		old.leave(record.Closing)
		return
	case byWipe:
		old.afterClose = func() {
			if w.oneIn(2) && !slices.ContainsFunc(w.processes, func(p *process) bool { return p.service.machine == s.machine }) {
				w.reboot(s.machine)
			} else {
				w.wipe(s.machine)
			}
		}
	default:
	}
	old.leave(record.HandingOver)
}

// wipe gives a node an empty run directory and a new gateway. Its processes live on.
func (w *world) wipe(m *machine) {
	w.seen.happened[wipedDirectory]++
	w.logf("the directory of %s is wiped", m.node)
	m.file = w.newLockFile()
	for _, s := range w.services {
		if s.machine == m {
			s.unannouncedAt = min(s.unannouncedAt, w.now)
		}
	}
	w.restart(m.gateway, w.oneIn(4))
}

func (w *world) reboot(m *machine) {
	w.seen.happened[rebootedNode]++
	for _, p := range slices.Clone(w.processes) {
		if p.service.machine == m {
			p.die()
		}
	}
	m.kernel = w.newID()
	w.wipe(m)
}

// lull lets everything run for some seconds with no new work, so that faults also come late in a handover.
func (w *world) lull() {
	for range w.intN(20) {
		w.quiesce()
		w.pass(250 * time.Millisecond)
	}
}
