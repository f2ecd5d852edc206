package e2e

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/harness"
)

func TestLong_JunkAndSilentConnectionsOnEverySocketFailNoCall(t *testing.T) {
	t.Parallel()
	s := newSiege(t, harness.Today(t))
	s.round(1)
	s.a.WaitLog("limit of 256 pending handshakes from the network", "127.0.0.1")
	s.a.WaitLog("limit of 256 pending handshakes in the run directory")
	s.a.WaitLog("limit of 128 admin connections")
	s.finish(50)
}

func TestLong_JunkAndSilentConnectionsLeaveNoMemoryBehind(t *testing.T) {
	t.Parallel()
	s := newSiege(t, harness.Today(t).WithoutRace())
	s.round(1)
	first := s.a.PeakResidentBytes()
	s.round(2)
	last := s.a.PeakResidentBytes()
	t.Logf("the peak was %d MiB after one round and %d MiB after two", first>>20, last>>20)
	if last > first+first/4 || last > 64<<20 {
		t.Error("the gateway grows")
	}
	s.finish(100)
}

func (s *siege) limitDescriptors(soft, hard uint64) {
	s.t.Helper()
	noError(s.t, unix.Prlimit(s.a.PID(), unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: soft, Max: hard}, nil))
}

func TestNoCrowdTakesTheDescriptorsThatOthersNeed(t *testing.T) {
	t.Parallel()
	s := newSiege(t, harness.Today(t))
	const limit = 256
	s.limitDescriptors(limit, limit)
	open := s.dial(s.forward)
	defer open.Close()
	wantMirrored(t, open)

	// The forward that wantService uses is spared.
	for _, d := range append(s.doors, door{"tcp", s.a.Status().HTTP}) {
		if d != s.forward {
			defer s.crowd(d, limit, "")()
		}
	}
	s.a.WaitLog("a forwarded connection failed", "no descriptor to spare for mirror@b", "ulimit -n")
	s.a.WaitLog("limit of 16 pending handshakes from the network")
	s.a.WaitLog("limit of 16 connections to --http")
	s.wantService()

	// Local clients take all that they may, too.
	for attached := 0; ; attached++ {
		c, err := client.Attach(harness.Context(t), s.a.Dir)
		if err != nil {
			noError(t, harness.Mentions(err.Error(), "no descriptor to spare for a link", "ulimit -n"))
			break
		}
		defer c.Close()
		if attached == limit {
			t.Fatal("clients are not bounded")
		}
	}
	for _, g := range []*harness.Gateway{s.b, s.a} {
		upgradeTo(t, g, harness.Today(t).Seamgate(t))
		wantMirrored(t, open)
	}
	if strings.Contains(s.a.Log(), "too many open files") {
		t.Error("the gateway ran out of descriptors")
	}
}

func TestRunningOutOfDescriptorsIsSurvived(t *testing.T) {
	t.Parallel()
	s := newSiege(t, harness.Today(t))
	quiet := s.descriptors()
	const limit = 256

	// No connection can bring it about, but a limit that is lowered can.
	s.limitDescriptors(3, limit)
	var crowds []func()
	for _, d := range s.doors {
		crowds = append(crowds, s.crowd(d, 4, ""))
	}
	s.a.WaitLog("a forwarded connection failed", "ulimit -n")
	s.a.WaitLog("cannot accept", "link.sock", "ulimit -n")
	s.a.WaitLog("cannot accept", "admin.sock", "ulimit -n")
	s.a.WaitLog("cannot accept", s.port.address, "ulimit -n")
	s.load.Progress()

	s.limitDescriptors(limit, limit)
	for _, disperse := range crowds {
		disperse()
	}
	s.waitDescriptors(quiet + 1)
	s.wantService()
	s.finish(30)
}
