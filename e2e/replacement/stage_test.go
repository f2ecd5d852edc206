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

const (
	// The service is always on node b.
	serviceName = "store"
	target      = serviceName + "@b"

	// With this window, whatever ends within a test's patience did not wait for it.
	endlessWindow = "--resume-window=1h"

	// gatewayUser runs the gateways of an isolated stage, and each actor is one of the next users.
	gatewayUser = 61000
)

// stage is two nodes, a and b, and the journal of the actors on them. When the
// test ends, the journal must show no repeat, reordering or false verdict.
type stage struct {
	t       *testing.T
	cluster *harness.Cluster
	a, b    *harness.Gateway
	key     string

	path   string
	reader *journal.Reader
	audit  journal.Audit
	// news holds the events that no await has taken yet. Those of lanes are only in the audit.
	news []journal.Event
	// origins holds, for each lane, what its latest handler learnt of the caller.
	origins map[string]string
	// verdicts names the lanes in the order of their first verdicts.
	verdicts []string

	actors uint32
	// meanwhile, if set, is called over and over during each wait.
	meanwhile func()
}

// newStage does not start the gateways, so that their fields can be changed first.
func newStage(t *testing.T, flags ...string) *stage {
	t.Helper()
	s := &stage{t: t, cluster: harness.NewCluster(t, flags...), origins: map[string]string{}}
	s.key = s.cluster.UseKey()
	s.a, s.b = s.cluster.Add("a", "--transports", "tcp"), s.cluster.Add("b", "--transports", "tcp")
	s.path = filepath.Join(harness.Dir(t), "journal")
	file, err := os.Create(s.path)
	noError(t, err)
	s.reader = journal.NewReader(file)
	t.Cleanup(func() {
		defer file.Close()
		if s.read(); s.audit.Faults() != nil {
			t.Error(s.audit.Faults())
		}
		if t.Failed() {
			t.Logf("the lanes:\n%sthe first failures: %v", &s.audit, s.audit.Failures[:min(len(s.audit.Failures), 10)])
		}
	})
	return s
}

func (s *stage) start() *stage {
	s.t.Helper()
	for _, g := range s.cluster.Gateways {
		g.Start()
	}
	s.cluster.WaitMembers()
	return s
}

// isolate gives each process a PID namespace of its own, and each actor a user
// of its own, who shares only a group with the gateways.
func (s *stage) isolate() *stage {
	s.t.Helper()
	harness.RequireRoot(s.t, "run a process as another user")
	open := func(path string, mode os.FileMode) {
		noError(s.t, errors.Join(os.Chown(path, gatewayUser, gatewayUser), os.Chmod(path, mode)))
	}
	open(filepath.Dir(s.key), 0o700)
	open(s.key, 0o600)
	open(filepath.Dir(s.path), 0o750)
	open(s.path, 0o660)
	for _, g := range s.cluster.Gateways {
		g.User, g.Flags = gatewayUser, append(g.Flags, "--socket-mode", "0660")
		open(filepath.Dir(g.Dir), 0o750)
	}
	return s
}

func (s *stage) read() {
	s.t.Helper()
	events, err := s.reader.More()
	noError(s.t, err)
	for _, e := range events {
		if s.audit.Add(e); e.Lane == "" {
			s.news = append(s.news, e)
		} else if e.Kind == journal.Began {
			s.origins[e.Lane] = e.Detail
		} else if s.audit.Lane(e.Lane).Settled > 0 && !slices.Contains(s.verdicts, e.Lane) {
			s.verdicts = append(s.verdicts, e.Lane)
		}
	}
}

// until reads the journal until check returns nil.
func (s *stage) until(what string, check func() error) {
	s.t.Helper()
	harness.Eventually(s.t, what, func() error {
		if s.meanwhile != nil {
			s.meanwhile()
		}
		s.read()
		return check()
	})
}

// awaitLanes waits until holds does for each of the lanes.
func (s *stage) awaitLanes(what string, holds func(*journal.Lane) bool, lanes ...string) {
	s.t.Helper()
	s.until(what, func() error {
		for _, name := range lanes {
			if !holds(s.audit.Lane(name)) {
				return fmt.Errorf("that is not so for %s", name)
			}
		}
		return nil
	})
}

// awaitBegun waits until an instance has begun an operation of each lane.
func (s *stage) awaitBegun(instance *actor, lanes ...string) {
	s.t.Helper()
	s.awaitLanes(instance.name+" to begin work", func(l *journal.Lane) bool { return l.Began[instance.name] > 0 }, lanes...)
}

// awaitVerdicts waits until the sender of each lane knows the fate of count operations.
func (s *stage) awaitVerdicts(count int, lanes ...string) {
	s.t.Helper()
	s.awaitLanes("the verdicts", func(l *journal.Lane) bool { return l.Settled >= count }, lanes...)
}

// failureOf returns the first failure on a lane, or a zero event.
func (s *stage) failureOf(lane string) journal.Event {
	for _, e := range s.audit.Failures {
		if e.Lane == lane {
			return e
		}
	}
	return journal.Event{}
}

// wantUnknown waits for the first operation of each lane to end with ErrOutcomeUnknown.
func (s *stage) wantUnknown(lanes ...string) {
	s.t.Helper()
	s.awaitVerdicts(1, lanes...)
	for _, lane := range lanes {
		if err := harness.Mentions(s.failureOf(lane).Detail, "ErrOutcomeUnknown"); err != nil {
			s.t.Errorf("%s: %v", lane, err)
		}
	}
}

// wantSuccess waits for count verdicts on each lane, of which none may be a failure.
func (s *stage) wantSuccess(count int, lanes ...string) {
	s.t.Helper()
	s.awaitVerdicts(count, lanes...)
	for _, lane := range lanes {
		if e := s.failureOf(lane); e.Kind != "" {
			s.t.Fatalf("numbers %d to %d of %s: %s: %s", e.First, e.Last, lane, e.Kind, e.Detail)
		}
	}
}

// awaitChannels waits until holds does for the channels of a gateway's clients.
func (s *stage) awaitChannels(g *harness.Gateway, what string, holds func([]admin.Channel) bool) {
	s.t.Helper()
	harness.Eventually(s.t, what, func() error {
		status, err := admin.Remote{Dir: g.Dir}.StatusWithChannels(harness.Context(s.t))
		silent := slices.ContainsFunc(status.Clients, func(c admin.Client) bool { return c.Silent })
		if err == nil && (silent || !holds(status.Channels)) {
			err = fmt.Errorf("the channels are %+v", status.Channels)
		}
		return err
	})
}

// outlastGrace returns once b's gateway has stopped waiting for services that it
// does not know, as it does for a while after its start.
func (s *stage) outlastGrace() {
	s.t.Helper()
	c := s.a.Attach()
	defer c.Close()
	if _, err := c.Call(harness.Context(s.t), "nobody@b", nil); !errors.Is(err, client.ErrNotDelivered) {
		s.t.Fatalf("a call to an unknown service gave %v", err)
	}
}

// restartWiped has b's gateway come back with an empty run directory, as a new pod does.
func (s *stage) restartWiped(signal syscall.Signal) {
	s.t.Helper()
	s.b.Stop(signal)
	noError(s.t, os.RemoveAll(s.b.Dir))
	s.b.Start()
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
