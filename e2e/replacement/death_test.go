package replacement

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/e2e/internal/journal"
	"github.com/seamgate/seamgate/internal/admin"
)

// fates are what can befall an instance. Each is given a stage whose resume window never ends.
var fates = []struct {
	name string
	test func(*stage)
}{
	{"a frozen service keeps its name and calls through a gateway restart", frozenThroughARestart},
	{"a frozen service keeps its name and calls through a wipe", frozenThroughAWipe},
	{"a frozen service whose name is taken after a wipe is told and keeps its calls", frozenAndReplacedAfterAWipe},
	{"a replacement takes new work while the holder still finishes its own", replacedWhileBusy},
	{"the callers of a killed service hear of it", killedService},
	{"they hear of it also if it died while no gateway ran", killedWithItsGateway},
	{"the service of killed callers hears of it", killedCallers},
	{"a service killed during its shutdown has nothing repeated", killedDuringShutdown},
}

func TestNobodyWaitsForTheDeadAndTheFrozenLive(t *testing.T) {
	t.Parallel()
	runFates(t, false)
}

func TestLong_NobodyWaitsForTheDeadAcrossPIDNamespacesAndUsers(t *testing.T) {
	t.Parallel()
	runFates(t, true)
}

func runFates(t *testing.T, isolated bool) {
	together := harness.NewTogether(t, 4)
	defer together.Wait()
	for _, fate := range fates {
		together.Run(fate.name, func(t *testing.T) {
			s := newStage(t, endlessWindow)
			if isolated {
				s.isolate()
			}
			fate.test(s.start())
		})
	}
}

// busyService returns a service that is in the middle of a call, a stream and a
// burst of messages from each caller.
func (s *stage) busyService() (service *actor, callers []*actor, lanes []string) {
	s.t.Helper()
	service, callers = s.instance("old").work(forever).serve(), s.callers()
	lanes = append(runAll(callers, 1, "calls", "dials"), runAll(callers, 8, "messages")...)
	s.awaitBegun(service, lanes...)
	s.awaitChannels(s.b, "both ends of three channels on the direct link", func(all []admin.Channel) bool {
		return len(slices.DeleteFunc(slices.Clone(all), func(c admin.Channel) bool { return !c.Direct })) >= 6
	})
	return service, callers, lanes
}

// wantServedBy has each caller make new calls and dials, which must all reach instance.
func (s *stage) wantServedBy(instance *actor, callers ...*actor) {
	s.t.Helper()
	const count = 4 // one is a long record
	lanes := runAll(callers, count, "calls", "dials", "messages")
	s.wantSuccess(count, lanes...)
	for _, lane := range lanes {
		if began := s.audit.Lane(lane).Began; began[instance.name] != count {
			s.t.Errorf("%s went to %v, want only to %s", lane, began, instance.name)
		}
	}
}

func (a *actor) thaw() *actor {
	a.Signal(syscall.SIGCONT)
	return a
}

func frozenThroughARestart(s *stage) {
	service, callers, lanes := s.busyService()
	service.Freeze()
	s.b.Restart(syscall.SIGKILL)
	newcomer := s.attach("newcomer", s.a, harness.Today(s.t))
	lanes = append(lanes, runAll(append(callers, newcomer), 1, "calls", "dials")...)
	s.outlastGrace()
	rival := s.instance("rival")
	rival.tell("serve", "plain")
	rival.want(journal.Offered, "ErrNameTaken")
	rival.awaitHolder("standby")

	service.thaw().work("0s")
	s.wantSuccess(1, lanes...)
	s.wantServedBy(service, callers...)
	if service.has(journal.GaveUp) || rival.has(journal.Offered) {
		s.t.Errorf("the name has changed hands: %v", s.news)
	}
}

func frozenThroughAWipe(s *stage) {
	service, callers, lanes := s.busyService()
	service.Freeze()
	s.restartWiped(syscall.SIGKILL)
	s.outlastGrace()

	service.thaw().work("0s")
	s.wantSuccess(1, lanes...)
	s.b.WaitService(serviceName)
	s.wantServedBy(service, callers...)

	// It has locked the new file too: no gateway is needed to keep a rival out.
	rival := s.instance("rival")
	s.b.Stop(syscall.SIGKILL)
	rival.tell("serve", "plain")
	rival.want(journal.Offered, "ErrNameTaken")
}

func frozenAndReplacedAfterAWipe(s *stage) {
	service, callers, lanes := s.busyService()
	service.Freeze()
	s.restartWiped(syscall.SIGKILL)
	successor := s.instance("new").serve()
	s.outlastGrace()

	service.thaw().WaitLog("has taken a name over")
	service.work("0s").want(journal.GaveUp, "ErrReplaced")
	s.wantSuccess(1, lanes...)
	s.wantServedBy(successor, callers...)
	service.shutDown()
}

func replacedWhileBusy(s *stage) {
	service, callers, lanes := s.busyService()
	successor := s.instance("new")
	successor.tell("serve", "replace")
	successor.want(journal.Offered)
	service.WaitLog("has taken a name over")
	s.wantSuccess(1, runAll(callers, 1, "calls", "dials")...)
	if s.audit.Overlap == nil || service.has(journal.GaveUp) {
		s.t.Errorf("the holder was not busy meanwhile: %v", s.news)
	}

	service.work("0s").want(journal.GaveUp, "ErrReplaced")
	s.wantSuccess(1, lanes...)
	service.shutDown()
}

func killedService(s *stage) {
	service, callers, lanes := s.busyService()
	service.Stop(syscall.SIGKILL)
	s.wantUnknown(lanes...)
	s.wantServedBy(s.instance("new").serve(), callers...)
}

func killedWithItsGateway(s *stage) {
	service, callers, lanes := s.busyService()
	s.b.Stop(syscall.SIGKILL)
	service.Stop(syscall.SIGKILL)
	s.b.Start()
	s.wantUnknown(lanes...)
	s.wantServedBy(s.instance("new").serve(), callers...)
}

// The far caller dies while its gateway is down, so only the service's asking can bring the news.
func killedCallers(s *stage) {
	service, callers := s.instance("old").work(forever).serve(), s.callers()
	s.awaitBegun(service, runAll(callers, 1, "calls")...)
	s.awaitDirectLink()
	s.a.Stop(syscall.SIGKILL)
	for _, caller := range callers {
		caller.Stop(syscall.SIGKILL)
	}
	s.a.Start()
	s.awaitIdle(service)
	service.shutDown()
}

// awaitIdle waits until all the handlers of an instance have returned.
func (s *stage) awaitIdle(instance *actor) {
	s.t.Helper()
	s.until("the handlers' contexts to end", func() error {
		if running := s.audit.Running(instance.name); running > 0 {
			return fmt.Errorf("%d still run", running)
		}
		return nil
	})
}

// The calls' channels have had their marks by then, and the messages' have not.
func killedDuringShutdown(s *stage) {
	service, callers, begun := s.busyService()
	successor := s.instance("new")
	successor.awaitHolder("standby")
	service.tell("shutdown")
	s.awaitWithdrawal()
	later := runAll(callers, 1, "calls", "dials")
	if s.read(); successor.has(journal.Offered) || service.has(journal.Left) {
		s.t.Fatalf("the shutdown did not wait for its handlers: %v", s.news)
	}
	service.Stop(syscall.SIGKILL)

	successor.want(journal.Offered)
	s.wantUnknown(begun...)
	s.awaitVerdicts(1, later...)
	s.wantServedBy(successor, callers...)
	for _, lane := range begun {
		if began := s.audit.Lane(lane).Began[successor.name]; began > 0 {
			s.t.Errorf("the successor was given %d operations of %s, which were in doubt", began, lane)
		}
	}
}

// awaitWithdrawal waits until b's gateway knows that the holder has given the name up.
func (s *stage) awaitWithdrawal() {
	s.t.Helper()
	s.b.WaitStatus("the name to be withdrawn", func(status admin.Status) error {
		if slices.Contains(status.Services, serviceName) {
			return errors.New("it is still offered")
		}
		return nil
	})
}

// A service sets room aside for a request as soon as it has the header, and
// eight of the largest are more than it has.
func TestCallersKilledInMidRequestDoNotHoldUpOthers(t *testing.T) {
	t.Parallel()
	const callerCount = 8
	s := newStage(t, endlessWindow)
	// The race detector would multiply the memory of these requests.
	s.a.Build, s.b.Build = harness.Today(t).WithoutRace(), harness.Today(t).WithoutRace()
	proxies := []*harness.Proxy{s.a.Proxy(), s.b.Proxy()}
	s.start().b.Echo("echo")
	throttle := func(bytesPerSecond int) {
		for _, p := range proxies {
			p.Throttle(bytesPerSecond)
		}
	}
	throttle(4 << 20)
	request := filepath.Join(harness.Dir(t), "request")
	noError(t, errors.Join(os.WriteFile(request, nil, 0o600), os.Truncate(request, client.MaxMessageBytes)))
	var callers []*harness.Process
	for range callerCount {
		input, err := os.Open(request)
		noError(t, err)
		cmd := s.a.Command("call", "echo@b", "--timeout", "1h")
		cmd.Stdin = input
		callers = append(callers, harness.Start(t, "caller", cmd))
		noError(t, input.Close())
	}
	s.awaitChannels(s.b, "the service to have no room for a request", func(all []admin.Channel) bool {
		return slices.ContainsFunc(all, func(c admin.Channel) bool { return c.UnreadBytes > 0 })
	})
	for _, caller := range callers {
		caller.Stop(syscall.SIGKILL)
	}
	throttle(0)

	reply, err := s.b.Attach().Call(harness.Context(t), "echo", make([]byte, client.MaxMessageBytes))
	if noError(t, err); len(reply) != client.MaxMessageBytes {
		t.Errorf("the reply has %d bytes", len(reply))
	}
}
