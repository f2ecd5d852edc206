package peers

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/rundir"
	"github.com/seamgate/seamgate/membership"
	"github.com/seamgate/seamgate/negotiate"
)

// TestScenarios runs the scripts in testdata. Each command is an event, and below
// it is what the table must answer. `go test -rewrite` writes those answers anew.
//
// A boot is its node's letter and a digit, such as b2. It may be described, once
// or again, with at=ADDRESS, transports=(shm,rc,tcp), release=0.1.0 and uptime=1s.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := &script{boots: make(map[string]*scriptBoot), activity: make(map[LinkID]Activity)}
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			s.t, s.command = t, d
			s.out.Reset()
			s.run()
			s.printActions()
			return s.out.String()
		})
	})
}

// script is the owner of a table, as far as a scenario needs one.
type script struct {
	t       *testing.T
	command *datadriven.TestData
	out     strings.Builder

	table    *Table
	now      time.Duration
	wakes    []Wake
	boots    map[string]*scriptBoot
	activity map[LinkID]Activity
}

type scriptBoot struct {
	membership.Member
	uptime time.Duration
}

func (s *script) run() {
	t := s.table
	switch s.command.Cmd {
	case "start": // BOOT [keys=(...)]
		s.table = New(Self{Member: s.boot(0).Member, Cluster: "test", ResumeWindow: time.Minute})
	case "gossip": // BOOT STATE
		t.Gossip(s.now, membership.Event{Member: s.boot(0).Member, State: membership.State(s.word(1))})
	case "inherit": // BOOT STATE [linked]
		t.Inherit(s.boot(0).Member, membership.State(s.word(1)), s.command.HasArg("linked"))
	case "route": // NODE
		s.printRoute(t.Route(s.now, s.word(0)))
	case "claim": // BOOT TRANSPORT [dial=N]
		dial := DialID(s.number(s.option("dial", "0")))
		s.printf("claim %d", t.Claim(s.now, s.identity(0), fabric.Transport(s.word(1)), dial))
	case "withdraw": // CLAIM
		t.Withdraw(ClaimID(s.id()))
	case "probe-answered": // PROBE BOOT
		t.ProbeEnded(s.now, ProbeID(s.id()), s.identity(1), nil)
	case "probe-failed": // PROBE
		t.ProbeEnded(s.now, ProbeID(s.id()), negotiate.Identity{}, errors.New("timed out"))
	case "link-up": // BOOT TRANSPORT dialler=NODE [dial=N] [key=KEY]
		s.linkUp()
	case "link-down": // LINK
		t.LinkDown(s.now, LinkID(s.id()), errors.New("connection reset"))
	case "dial-failed": // DIAL
		t.DialEnded(s.now, DialID(s.id()), errors.New("connection refused"))
	case "dial-refused": // DIAL BOOT [unproven]
		t.DialEnded(s.now, DialID(s.id()), s.refusal(1))
	case "refused": // BOOT [forged] [unproven]
		t.Refused(s.now, s.refusal(0))
	case "traffic": // LINK
		s.activity[LinkID(s.id())] = Activity{Batches: s.activity[LinkID(s.id())].Batches + 1}
	case "beat":
		t.Beat(s.now, time.Second, func(id LinkID) Activity { return s.activity[id] })
	case "pong": // LINK NUMBER
		t.Pong(s.now, LinkID(s.id()), s.number(s.word(1)))
	case "reload": // keys=(...) [narrowed=NODE]
		t.Reconfigure(s.now, negotiate.Policy{}, s.list("keys", nil), func(node string) bool { return node == s.option("narrowed", "") })
	case "pass": // DURATION
		s.pass(s.duration(s.word(0)))
	case "status":
		s.printStatus()
	default:
		s.command.Fatalf(s.t, "unknown command %s", s.command.Cmd)
	}
}

func (s *script) linkUp() {
	b := s.boot(0)
	s.printf("link %d", s.table.LinkUp(s.now, Link{
		Node: b.Node, Boot: b.Boot, Release: b.Release, Transport: fabric.Transport(s.word(1)), Dialler: s.option("dialler", ""), Key: s.option("key", ""),
	}))
	if dial := s.number(s.option("dial", "0")); dial != 0 {
		s.table.DialEnded(s.now, DialID(dial), nil)
	}
}

// pass gives the table its ticks, and the wakes that it has asked for.
func (s *script) pass(d time.Duration) {
	for until := s.now + d; s.now < until; {
		s.now += time.Millisecond
		for _, w := range slices.Clone(s.wakes) {
			if w.At == s.now {
				s.table.Wake(s.now, w.Node)
			}
		}
		if s.now%TickInterval == 0 {
			s.table.Tick(s.now)
		}
		s.printActions()
	}
}

func (s *script) boot(position int) *scriptBoot {
	name := s.word(position)
	b := s.boots[name]
	if b == nil {
		var id ident.ID
		if _, err := hex.Decode(id[:], []byte(name)); err != nil {
			s.command.Fatalf(s.t, "%s is no boot: %v", name, err)
		}
		b = &scriptBoot{Member: membership.Member{
			Node: name[:1], Boot: id, Address: "host-" + name[:1], Release: "0.1.0", WireMin: 1, WireMax: 2, Transports: []string{"tcp"},
		}}
		s.boots[name] = b
	}
	b.Address, b.Release = s.option("at", b.Address), s.option("release", b.Release)
	b.Transports, b.KeyFingerprints = s.list("transports", b.Transports), s.list("keys", b.KeyFingerprints)
	b.ShmPath, b.RCAddress = rundir.LinkSocket("/run/"+b.Address), b.Address
	b.uptime = s.duration(s.option("uptime", b.uptime.String()))
	return b
}

func (s *script) identity(position int) negotiate.Identity {
	b := s.boot(position)
	return (&Self{Member: b.Member, Cluster: "test"}).Identity(b.uptime, negotiate.RoleGateway)
}

func (s *script) refusal(position int) *negotiate.Refusal {
	return &negotiate.Refusal{
		Cause: negotiate.CauseWire, Peer: s.identity(position), Authentic: !s.command.HasArg("forged"), Unproven: s.command.HasArg("unproven"),
		Text: fmt.Sprintf("%s speaks another wire", s.word(position)),
	}
}

func (s *script) word(position int) string {
	if position >= len(s.command.CmdArgs) {
		s.command.Fatalf(s.t, "%s needs more arguments", s.command.Cmd)
	}
	return s.command.CmdArgs[position].Key
}

func (s *script) list(key string, otherwise []string) []string {
	if arg, given := s.command.Arg(key); given {
		return arg.Vals
	}
	return otherwise
}

func (s *script) option(key, otherwise string) string { return s.list(key, []string{otherwise})[0] }

func (s *script) id() uint64 { return s.number(s.word(0)) }

func (s *script) number(text string) uint64 {
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		s.command.Fatalf(s.t, "%v", err)
	}
	return n
}

func (s *script) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	if err != nil {
		s.command.Fatalf(s.t, "%v", err)
	}
	return d
}
