package replacement

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/e2e/internal/journal"
	"github.com/seamgate/seamgate/internal/admin"
)

// handover is one replacement of a service, under callers that never try again.
type handover struct {
	way way
	// work is how long a handler takes.
	work string
	// messages is the sort of the callers' one-way lanes.
	messages     string
	killGateways bool
	isolated     bool
	// then are the ways of further replacements, each as soon as the last successor has work.
	then []way
}

// way is how a successor comes to have the name.
type way struct {
	name    string
	replace func(s *stage, old *actor, launchSuccessor func() *actor) *actor
	// overlaps says that both instances may run handlers at once.
	overlaps bool
	// onlyTold says that nobody but the old instance's callers knows of a successor.
	// A forward's new connection does not.
	onlyTold bool
}

var (
	byReplace  = way{name: "Replace", replace: replace, overlaps: true}
	byStandby  = way{name: "Standby", replace: standby}
	byRestart  = way{name: "restart", replace: restartLater}
	byWipe     = way{name: "wipe", replace: restartNode}
	byLateWipe = way{name: "late-wipe", replace: restartNodeSlowly, onlyTold: true}
)

const (
	restartGap = 10 * time.Second
	// backlogMessages of a flood have been taken and not handled when the old instance leaves.
	backlogMessages = 1000
)

func TestAServiceIsReplacedWithNoFailedCall(t *testing.T) {
	t.Parallel()
	runHandovers(t, []handover{
		{way: byReplace, work: "1ms", messages: "flood"},
		{way: byStandby, work: "1ms", messages: "messages", killGateways: true},
		{way: byWipe, work: "1ms", messages: "messages"},
	})
}

func TestLong_AServiceIsReplacedInEachWayWithNoFailedCall(t *testing.T) {
	t.Parallel()
	var all []handover
	for _, w := range []way{byRestart, byLateWipe, byWipe, byStandby, byReplace} {
		for _, kill := range []bool{false, true} {
			all = append(all,
				handover{way: w, work: "5s", messages: "messages", killGateways: kill},
				handover{way: w, work: "1ms", messages: "flood", killGateways: kill})
		}
		all = append(all, handover{way: w, work: "1ms", messages: "messages", killGateways: true, isolated: true})
	}
	// What callers remember of one departure must not confuse the next.
	series := slices.Repeat([]way{byStandby, byReplace, byWipe}, 3)
	runHandovers(t, append(all,
		handover{way: byReplace, then: series, work: "1ms", messages: "flood"},
		handover{way: byReplace, then: series, work: "1ms", messages: "messages", killGateways: true}))
}

func runHandovers(t *testing.T, all []handover) {
	together := harness.NewTogether(t, 4)
	defer together.Wait()
	for _, h := range all {
		name := h.way.name + "," + h.work + "," + h.messages
		if h.killGateways {
			name += ",kills"
		}
		if h.isolated {
			name += ",isolated"
		}
		if len(h.then) > 0 {
			name += ",series"
		}
		together.Run(name, h.run)
	}
}

func (h handover) run(t *testing.T) {
	s := newStage(t)
	// A forwarded socket does not outlive its own gateway, so that one is never killed.
	forward := harness.Address(t)
	s.cluster.Add("c", "--forward", forward+"="+target)
	if h.isolated {
		s.isolate()
	}
	holder := s.start().instance("old").work(h.work).serve()
	callers := s.callers()
	lanes := runAll(callers, 0, "calls", "calls", h.messages, "dials")
	if !h.way.onlyTold {
		lanes = append(lanes, callers[0].runTo(forward, "sockets", 0))
	}
	s.awaitBegun(holder, lanes...)
	s.awaitDirectLink()
	floods := slices.DeleteFunc(slices.Clone(lanes), func(lane string) bool { return !strings.HasSuffix(lane, "flood") })
	s.awaitLanes("a backlog", func(l *journal.Lane) bool { return l.Taken >= l.Latest+backlogMessages }, floods...)

	for i, w := range append([]way{h.way}, h.then...) {
		var kills killer
		if h.killGateways {
			kills.start(s)
		}
		s.audit.Overlap = nil
		holder = w.replace(s, holder, func() *actor {
			a := s.launch(fmt.Sprint("successor", i+1), s.b, harness.Today(t))
			a.tell("work", h.work)
			return a
		})
		holder.want(journal.Obeyed)
		s.awaitBegun(holder, lanes...)
		if e := s.audit.Overlap; e != nil && !w.overlaps {
			t.Errorf("%s began number %d of %s while another instance ran a handler", e.Who, e.Last, e.Lane)
		}
		if h.killGateways && kills.count < 2 {
			t.Errorf("only %d gateways were killed", kills.count)
		}
	}
	for _, caller := range callers {
		caller.tell("finish")
	}
	holder.work("0s") // or the backlog would take minutes
	s.meanwhile = nil
	for _, caller := range callers {
		caller.want(journal.Finished)
	}

	s.wantSuccess(1, lanes...)
	for _, lane := range lanes {
		if isRecords := !strings.HasSuffix(lane, "dials") && !strings.HasSuffix(lane, "sockets"); isRecords {
			noError(t, harness.Mentions(s.origins[lane], "instance=true", "metadata=yes"))
		}
	}
}

func replace(_ *stage, old *actor, launchSuccessor func() *actor) *actor {
	successor := launchSuccessor()
	successor.tell("serve", "replace")
	successor.want(journal.Offered)
	old.want(journal.GaveUp, "ErrReplaced")
	old.shutDown()
	return successor
}

func standby(s *stage, old *actor, launchSuccessor func() *actor) *actor {
	successor := launchSuccessor()
	successor.awaitHolder("standby")
	if s.read(); successor.has(journal.Offered) {
		s.t.Fatal("the standby has the name while its holder serves")
	}
	old.shutDown()
	successor.want(journal.Offered)
	return successor
}

func restartLater(s *stage, old *actor, launchSuccessor func() *actor) *actor {
	old.shutDown()
	due := time.Now().Add(restartGap)
	s.until("the gap to pass", func() error {
		if time.Now().Before(due) {
			return errors.New("it has not")
		}
		return nil
	})
	return launchSuccessor().serve()
}

// As in a pod, the successor starts beside its gateway.
func restartNode(s *stage, old *actor, launchSuccessor func() *actor) *actor {
	old.shutDown()
	s.b.Stop(syscall.SIGTERM)
	noError(s.t, os.RemoveAll(s.b.Dir))
	successor := launchSuccessor()
	successor.tell("serve", "plain")
	s.b.Start()
	successor.want(journal.Offered)
	return successor
}

func restartNodeSlowly(s *stage, old *actor, launchSuccessor func() *actor) *actor {
	old.shutDown()
	s.restartWiped(syscall.SIGTERM)
	s.outlastGrace()
	return launchSuccessor().serve()
}

// awaitHolder asks for the name, and returns once the actor has found it held and waits for it.
func (a *actor) awaitHolder(mode string) {
	a.stage.t.Helper()
	a.tell("serve", mode)
	a.WaitLog("waiting for the holder")
}

// shutDown waits for a Shutdown that leaves nothing unfinished, and for the exit.
func (a *actor) shutDown() {
	a.stage.t.Helper()
	a.tell("shutdown")
	a.want(journal.Left)
	a.Wait()
}

// awaitDirectLink waits until the service has a channel on a direct link, to one caller alone.
func (s *stage) awaitDirectLink() {
	s.t.Helper()
	s.b.WaitStatus("a channel on a direct link", func(status admin.Status) error {
		for _, c := range status.Clients {
			if slices.Contains(c.Services, serviceName) && len(c.Direct) == 1 && c.Direct[0].Channels > 0 {
				return nil
			}
		}
		return errors.New("the service has none")
	})
}

// killer kills and restarts the gateways of a and b by turns, whenever the test waits.
type killer struct {
	stage   *stage
	random  *rand.Rand
	victims []*harness.Gateway
	count   int
	// due is zero from a kill until the two have a link again. Without that wait, a
	// busy machine would give the callers no path for a whole resume window.
	killedAt, due time.Time
}

func (k *killer) start(s *stage) {
	seed := rand.Uint64()
	if text := os.Getenv("SEED"); text != "" {
		var err error
		seed, err = strconv.ParseUint(text, 10, 64)
		noError(s.t, err)
	}
	s.t.Logf("SEED=%d", seed)
	k.stage, k.random, s.meanwhile = s, rand.New(rand.NewPCG(seed, 0)), k.step
	if k.victims = []*harness.Gateway{s.a, s.b}; k.random.IntN(2) == 0 {
		slices.Reverse(k.victims)
	}
}

func (k *killer) step() {
	s := k.stage
	switch {
	case k.count < 2: // both fall into even the quickest handover
	case k.due.IsZero():
		if slices.ContainsFunc(harness.Links(s.b.Status(), "a"), func(l admin.Link) bool { return l.Boot == s.a.Status().Boot }) {
			// The pauses grow, so that the work gets through however slow the machine is.
			k.due = time.Now().Add(time.Duration(k.random.Float64() * float64(k.count) * float64(time.Since(k.killedAt))))
		}
		return
	case time.Now().Before(k.due):
		return
	}
	k.killedAt, k.due = time.Now(), time.Time{}
	k.victims[k.count%2].Restart(syscall.SIGKILL)
	k.count++
}
