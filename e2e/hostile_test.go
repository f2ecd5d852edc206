package e2e

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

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

func TestRunningOutOfDescriptorsIsSurvived(t *testing.T) {
	t.Parallel()
	s := newSiege(t, harness.Today(t))
	quiet := s.descriptors()
	const limit = 96
	noError(t, unix.Prlimit(s.a.PID(), unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: limit, Max: limit}, nil))

	// Strangers cannot bring it about.
	disperse := s.crowd(s.port, 4*limit, "")
	s.wantService()
	s.a.WaitLog("limit of 12 pending handshakes")
	if strings.Contains(s.a.Log(), "too many open files") {
		t.Fatal("silent strangers used up the descriptors")
	}
	disperse()
	s.waitDescriptors(quiet + 1)

	// Forwarded connections can.
	crowds := []func(){s.crowd(s.forward, 2*limit, "")}
	s.a.WaitLog("a forwarded connection failed", "too many open files")
	for _, d := range s.doors {
		crowds = append(crowds, s.crowd(d, 4, ""))
	}
	s.a.WaitLog("cannot accept", "link.sock", "ulimit -n")
	s.a.WaitLog("cannot accept", "admin.sock", "ulimit -n")
	s.a.WaitLog("cannot accept", s.port.address, "ulimit -n")
	s.load.Progress()

	for _, disperse := range crowds {
		disperse()
	}
	s.waitDescriptors(quiet + 1)
	s.wantService()
	s.finish(30)
}
