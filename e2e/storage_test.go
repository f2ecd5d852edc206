package e2e

import (
	"cmp"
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
)

var storageTransports = []string{"tcp", "shm"}

func TestLong_StorageServersKeepEveryConnectionThroughTakeoversToWire2AndBack(t *testing.T) {
	for _, transport := range storageTransports {
		t.Run(transport, func(t *testing.T) { takeStorageOverAndBack(t, transport, harness.Today(t)) })
	}
}

func TestLong_StorageServersKeepEveryConnectionThroughTakeoversBetweenReleases(t *testing.T) {
	for _, old := range buildsWithTakeover(t) {
		for _, transport := range storageTransports {
			t.Run(old.Name+"/"+transport, func(t *testing.T) { takeStorageOverAndBack(t, transport, old) })
		}
	}
}

func TestLong_StorageServersKeepEveryConnectionThroughKillsWithKeepers(t *testing.T) {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("SEAMGATE_SEED"), fmt.Sprint(rand.Uint32())), 10, 64)
	noError(t, err)
	t.Logf("SEAMGATE_SEED=%d", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	// etcd bears 5 s of silence, which starts under the race detector could use up.
	r := startStorageRig(t, "shm", harness.Today(t).WithoutRace())
	gateways := slices.Clone(r.cluster.Gateways)
	for _, g := range gateways {
		g.StartKeeper()
	}
	for _, g := range gateways {
		g.WaitKeeper()
	}
	kills := 0
	for _, step := range []struct{ wire, transports string }{{"1", "tcp"}, {"1-2", "tcp"}, {"2", "shm,tcp"}, {"1-2", "shm,tcp"}, {"1", "shm,tcp"}} {
		random.Shuffle(len(gateways), func(i, j int) { gateways[i], gateways[j] = gateways[j], gateways[i] })
		// One, two or all three die at once, until each has.
		for group := range slices.Chunk(gateways, 1+random.IntN(len(gateways))) {
			time.Sleep(time.Duration(random.Int64N(int64(20 * time.Millisecond)))) // picks the instant
			for _, g := range group {
				g.Stop(syscall.SIGKILL)
				kills++
			}
			for _, g := range group {
				g.Start("--wire", step.wire, "--transports", step.transports)
			}
			r.progress()
		}
		r.transport, _, _ = strings.Cut(step.transports, ",")
		r.waitLinks()
	}
	for _, s := range r.systems {
		s.finish()
	}
	t.Logf("%d gateways were killed", kills)
}

// The control, with no keeper: each check that the takeovers and the kills pass can fail.
func TestLong_StorageServersNoticeGatewaysThatStopAndStart(t *testing.T) {
	for transport, signal := range map[string]syscall.Signal{"tcp": syscall.SIGTERM, "shm": syscall.SIGKILL} {
		t.Run(transport, func(t *testing.T) {
			r := startStorageRig(t, transport, harness.Today(t))
			for _, g := range r.cluster.Gateways {
				g.Stop(signal)
				g.Start("--wire", "1-2")
			}
			for _, s := range r.systems {
				harness.Eventually(t, s.name()+" to show the cut", func() error {
					evidence := s.cut()
					if evidence == nil {
						return errors.New("it shows none")
					}
					t.Logf("%s: %v", s.name(), evidence)
					return nil
				})
			}
		})
	}
}

// takeStorageOverAndBack goes from old on wire 1 to today's build on wire 1-2,
// and back, one node at a time.
func takeStorageOverAndBack(t *testing.T, transport string, old harness.Build) {
	harness.Today(t).Seamgate(t) // compiled now, and not under the load
	r := startStorageRig(t, transport, old)
	for _, to := range []struct {
		build harness.Build
		wire  string
	}{{harness.Today(t), "1-2"}, {old, "1"}} {
		for _, g := range r.cluster.Gateways {
			before, changed := g.Status(), g.Build != to.build
			g.Build = to.build
			takeOverByHand(t, g, "--wire", to.wire)
			if now := g.Status(); now.Wire == before.Wire || (now.Release != before.Release) != changed {
				t.Fatalf("%s went from release %s on wire %v to %s on %v", g.Node, before.Release, before.Wire, now.Release, now.Wire)
			}
			r.waitLinks()
			r.progress()
		}
	}
	for _, s := range r.systems {
		s.finish()
	}
}

// buildsWithTakeover returns the earlier releases that can hand a gateway over.
func buildsWithTakeover(t *testing.T) (builds []harness.Build) {
	t.Helper()
	for _, release := range harness.Releases(t) {
		if build := release.Build(t); strings.Contains(harness.Output(t, build.Command(t, "run", "--help")), "--takeover") {
			builds = append(builds, build)
		}
	}
	if len(builds) == 0 {
		t.Fatal("releases.txt lists no release that has --takeover")
	}
	return builds
}
