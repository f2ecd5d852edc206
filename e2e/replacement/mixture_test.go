package replacement

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/e2e/internal/journal"
	"github.com/seamgate/seamgate/internal/admin"
)

const oldRelease = "0.1.0"

// mixture says which of a channel's four processes have today's code. The others have oldRelease.
type mixture struct{ caller, near, far, service bool }

func (m mixture) String() string {
	age := map[bool]string{false: "old", true: "new"}
	return fmt.Sprintf("caller=%s,a=%s,b=%s,service=%s", age[m.caller], age[m.near], age[m.far], age[m.service])
}

// mixed is a stage with a caller on a and a service on b.
type mixed struct {
	*stage
	is              mixture
	builds          map[bool]harness.Build
	caller, service *actor
	instances       int
}

func TestLong_EachMixtureWithTheFirstReleaseKeepsWhatItPromises(t *testing.T) {
	t.Parallel()
	releases := harness.Releases(t)
	old := releases[slices.IndexFunc(releases, func(r harness.Release) bool { return r.Name == oldRelease })]
	builds := map[bool]harness.Build{false: old.Build(t), true: harness.Today(t)}
	together := harness.NewTogether(t, 8)
	defer together.Wait()
	for bits := range 16 {
		is := mixture{caller: bits&8 != 0, near: bits&4 != 0, far: bits&2 != 0, service: bits&1 != 0}
		together.Run(is.String(), func(t *testing.T) {
			m := &mixed{stage: newStage(t, endlessWindow), is: is, builds: builds}
			m.a.Build, m.b.Build = builds[is.near], builds[is.far]
			m.start()
			m.caller, m.service = m.attach("caller", m.a, builds[is.caller]), m.another(is.service).serve()
			m.checkReleases()

			// Each step leaves a service of the mixture's library in place for the next.
			for _, step := range []func(){
				m.features, m.gatewayKills, m.closeWithWorkUnderWay, m.closeUnderLoad, m.replaceAndStandBy,
				m.shutdownWithALateSuccessor, m.rivalOfAFrozenHolder, m.reboot, m.deathOfTheService, m.deathOfTheCaller,
			} {
				step()
			}
		})
	}
}

// another attaches an instance on today's library or the old one. It does not serve yet.
func (m *mixed) another(today bool) *actor {
	m.t.Helper()
	a := m.launchAnother(today)
	a.want(journal.Attached)
	return a
}

func (m *mixed) launchAnother(today bool) *actor {
	m.t.Helper()
	m.instances++
	return m.launch(fmt.Sprint("instance", m.instances), m.b, m.builds[today])
}

func (m *mixed) checkReleases() {
	a, b := m.a.Status(), m.b.Status()
	isNew := func(release string) bool { return release != oldRelease }
	if got := (mixture{isNew(a.Clients[0].Release), isNew(a.Release), isNew(b.Release), isNew(b.Clients[0].Release)}); got != m.is {
		m.t.Fatalf("the processes are %v", got)
	}
}

func (m *mixed) wantFeature(name, evidence, sign string, want bool) {
	m.t.Helper()
	if got := strings.Contains(evidence, sign); got != want {
		m.t.Errorf("%s: %q, which should hold %q: %t", name, evidence, sign, want)
	}
}

func (m *mixed) features() {
	is := m.is
	failure := m.caller.run("failure", 1)
	noService, noNode := m.caller.runTo("nobody@b", "calls", 1), m.caller.runTo("store@nowhere", "calls", 1)
	m.awaitVerdicts(1, failure, noService, noNode)
	origin := m.origins[failure]
	m.wantFeature("the caller's node", origin, "node=a", is.service && is.far)
	m.wantFeature("the caller's instance", origin, "instance=true", is.service && is.far && is.caller)
	m.wantFeature("metadata", origin, "metadata=yes", is.service && is.caller)
	m.wantFeature("an error's text", m.failureOf(failure).Detail, "the disk is full", true)
	m.wantFeature("an error's code", m.failureOf(failure).Detail, "code=7", is.service && is.caller)
	for _, lane := range []string{noService, noNode} {
		m.wantFeature("an unknown target", string(m.failureOf(lane).Kind), string(journal.NotDelivered), true)
	}
	m.wantFeature("an unknown service", m.failureOf(noService).Detail, "ErrNoService", is.caller && is.far)
	m.wantFeature("an unknown node", m.failureOf(noNode).Detail, "ErrNoNode", is.caller && is.near)
}

// Each kill finds a call, a stream and messages in the service's hands.
func (m *mixed) gatewayKills() {
	for _, g := range []*harness.Gateway{m.a, m.b} {
		const count = 8
		m.service.work(forever)
		lanes := runAll([]*actor{m.caller}, count, "calls", "dials", "messages")
		m.awaitBegun(m.service, lanes...)
		g.Stop(syscall.SIGKILL)
		m.service.work("0s")
		g.Start()
		m.wantSuccess(count, lanes...)
	}
}

// succeed has next take the name, once the service has gone.
func (m *mixed) succeed(next *actor) {
	m.t.Helper()
	m.service.Wait()
	m.awaitWithdrawal()
	m.service = next.serve()
}

// With 0.1.0 alone, Close finishes the calls that run and the messages that have
// arrived, and what is sent after it waits for a successor. The service goes to
// the other library and back.
func (m *mixed) closeWithWorkUnderWay() {
	for _, library := range []bool{!m.is.service, m.is.service} {
		const count = 8
		next := m.another(library)
		m.service.work(forever)
		begun := []string{m.caller.run("messages", count)}
		m.awaitLanes("the messages to be taken", func(l *journal.Lane) bool { return l.Taken == count }, begun...)
		m.awaitBegun(m.service, begun...)
		m.awaitChannels(m.a, "the messages to arrive", func(all []admin.Channel) bool {
			return len(all) > 0 && !slices.ContainsFunc(all, func(c admin.Channel) bool { return c.KeptBytes > 0 })
		})
		begun = append(begun, m.caller.run("calls", 1))
		m.awaitBegun(m.service, begun...)
		m.service.tell("close")
		m.wantSuccess(1, begun...)
		m.service.want(journal.Left)

		// A message that crossed with an old service's farewell would be in doubt.
		m.awaitChannels(m.a, "the caller to hear of the Close", func(all []admin.Channel) bool { return len(all) == 0 })
		later := runAll([]*actor{m.caller}, count, "calls", "messages")
		if library { // the old one refuses a dial between its Handle and its Listen
			later = append(later, m.caller.run("dials", count))
		}
		m.succeed(next)
		m.wantSuccess(count, later...)
	}
}

// An old library at either end may fail what crosses with the Close, as it does
// alone. The audit holds each such error to be true.
func (m *mixed) closeUnderLoad() {
	next := m.another(m.is.service)
	m.service.work("1ms")
	lanes := runAll([]*actor{m.caller}, 0, "calls", "calls", "flood")
	m.awaitBegun(m.service, lanes...)
	m.awaitLanes("a backlog", func(l *journal.Lane) bool { return l.Taken >= l.Latest+backlogMessages }, lanes[2])
	m.service.tell("close")
	m.awaitWithdrawal()
	old := m.service
	m.service = next.serve()
	m.awaitBegun(next, lanes...)
	finish(m.caller)
	old.want(journal.Left)
	if m.is.caller && m.is.service {
		m.wantSuccess(1, lanes...)
	}
}

// Both options work behind either gateway, and wait for a holder that cannot be told to leave.
func (m *mixed) replaceAndStandBy() {
	for _, mode := range []string{"replace", "standby"} {
		holder, next := m.service.work("1ms"), m.another(true).work("1ms")
		lanes := runAll([]*actor{m.caller}, 0, "calls", "messages", "dials")
		m.awaitBegun(holder, lanes...)
		m.audit.Overlap = nil
		if m.is.service && mode == "replace" {
			next.tell("serve", mode)
			holder.want(journal.GaveUp, "ErrReplaced")
		} else {
			next.awaitHolder(mode)
		}
		holder.tell(map[bool]string{false: "close", true: "shutdown"}[m.is.service])
		next.want(journal.Offered)
		m.awaitBegun(next, lanes...)
		finish(m.caller)
		holder.want(journal.Left)
		if m.service = next; m.is.service && m.is.caller {
			m.wantSuccess(1, lanes...)
		}
		if e := m.audit.Overlap; e != nil && (m.is.service && mode == "standby" || !m.is.service && m.is.far) {
			m.t.Errorf("with %s, %s began number %d of %s while the other instance ran a handler", mode, e.Who, e.Last, e.Lane)
		}
		if !m.is.service {
			back := m.another(false)
			next.shutDown()
			m.succeed(back)
		}
	}
}

// The successor comes after a gateway would have stopped waiting for one. So the
// caller must have been told of it, or the service's gateway must know.
func (m *mixed) shutdownWithALateSuccessor() {
	if !m.is.service {
		return
	}
	m.wantServedBy(m.service, m.caller)
	next := m.another(true)
	m.service.shutDown()
	m.b.Restart(syscall.SIGKILL)
	lanes := runAll([]*actor{m.caller}, 1, "calls", "dials", "messages")
	m.outlastGrace()
	m.succeed(next)
	m.awaitVerdicts(1, lanes...)
	if m.is.caller || m.is.far {
		m.wantSuccess(1, lanes...)
	}
}

// A holder's lock keeps out a rival that looks at it, or whose gateway does.
func (m *mixed) rivalOfAFrozenHolder() {
	if !m.is.service {
		return
	}
	rivals := []*actor{m.another(true)}
	m.service.Freeze()
	m.b.Restart(syscall.SIGKILL)
	if m.is.far {
		rivals = append(rivals, m.another(false))
	}
	for _, rival := range rivals {
		rival.tell("serve", "plain")
		rival.want(journal.Offered, "is taken")
		rival.Stop(syscall.SIGKILL)
	}
	m.wantServedBy(m.service.thaw(), m.caller)
}

// An old caller's first call waits until the new gateway has stopped expecting
// the old instance. Today's is answered while that gateway still waits for others.
// On a busy machine that wait may be over before any call, so it has several tries.
func (m *mixed) reboot() {
	harness.Eventually(m.t, "a first call that does not wait for the old instance", func() error {
		if prompt := m.rebootOnce(); m.is.caller && !prompt {
			return errors.New("a call to an unknown service was always refused sooner")
		}
		return nil
	})
}

func (m *mixed) rebootOnce() (prompt bool) {
	m.wantServedBy(m.service, m.caller)
	m.b.Stop(syscall.SIGKILL)
	m.service.Stop(syscall.SIGKILL)
	noError(m.t, os.RemoveAll(m.b.Dir))
	m.a.WaitStatus("the caller to miss its path", func(s admin.Status) error {
		if len(s.Links) > 0 || s.Resuming < 3 { // of short calls, long calls and messages
			return errors.New("it has not")
		}
		return nil
	})
	m.service = m.launchAnother(m.is.service)
	m.b.Start()
	m.service.serve()
	unknown := m.caller.runTo("nobody@b", "calls", 1)
	lanes := runAll([]*actor{m.caller}, 1, "calls", "messages")
	m.wantSuccess(1, lanes...)
	m.awaitVerdicts(1, unknown)
	return m.verdicts[len(m.verdicts)-1] == unknown
}

// With no proof of the death, the news comes with a successor, as in 0.1.0.
func (m *mixed) deathOfTheService() {
	next := m.another(m.is.service)
	m.service.work(forever)
	lanes := runAll([]*actor{m.caller}, 1, "calls", "dials", "messages")
	m.awaitBegun(m.service, lanes...)
	m.service.Stop(syscall.SIGKILL)
	// An old caller mostly hears at once too, but not if the lock outlives the socket by a moment.
	if m.is.service && m.is.far && m.is.caller {
		m.wantUnknown(lanes...)
	}
	m.succeed(next)
	m.wantUnknown(lanes...)
	m.wantServedBy(m.service, m.caller)
}

func (m *mixed) deathOfTheCaller() {
	if m.is.caller && m.is.near {
		m.awaitBegun(m.service.work(forever), m.caller.run("calls", 1))
		m.caller.Stop(syscall.SIGKILL)
		m.awaitIdle(m.service)
	}
}
