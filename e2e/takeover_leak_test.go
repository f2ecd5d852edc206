package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

// footprint is what a gateway's process holds.
type footprint struct {
	descriptors, rings, children int
	residentBytes                int64
}

// Each process is the child of the last, so that whatever is inherited adds up.
// The peer lives throughout, and meets a new boot each time.
func TestLong_FiftyTakeoversLeakNoDescriptorMemoryOrProcess(t *testing.T) {
	const (
		warmUps, takeovers = 5, 50
		// slackBytes covers the swing of Go's heap between two collections.
		slackBytes = 8 << 20
	)
	b := newTakeoverBed(t, "shm")
	routes := []*streamRoute{newStreamRoute(b, "tcp"), newStreamRoute(b, "unix")}
	// The node that is taken over has backends too.
	b.address = carryService(t, "back", b.address, b.near, b.far)
	for _, g := range b.cluster.Gateways {
		g.Build = g.Build.WithoutRace()
	}
	b.start()
	flow := b.flow()
	var streams []*heldStream
	for _, r := range routes {
		streams = append(append(streams, r.open("that is idle")), r.halfClosedStreams()...)
	}
	upgrade := func(times int) {
		for range times {
			if result := upgradeTo(t, b.near, b.near.Build.Seamgate(t)); result.Sockets != len(streams)+2 {
				t.Fatalf("the upgrade reports %+v", result)
			}
			flow.progress()
			b.near.WaitLink(b.far, "shm", b.near.Status().Wire.Max)
		}
		harness.Eventually(t, "the old processes to end", func() error {
			if got, want := processesIn(b.near.Dir), []string{fmt.Sprint(b.near.Status().PID)}; !slices.Equal(got, want) {
				return fmt.Errorf("%v run, and not only %v", got, want)
			}
			return nil
		})
	}

	upgrade(warmUps)
	before := []footprint{footprintOf(t, b.near), footprintOf(t, b.far)}
	upgrade(takeovers)
	for i, g := range b.cluster.Gateways {
		harness.Eventually(t, fmt.Sprintf("node %s to hold no more than %+v", g.Node, before[i]), func() error {
			was, now := before[i], footprintOf(t, g)
			if now.descriptors > was.descriptors || now.rings > was.rings || now.children > 0 || now.residentBytes > was.residentBytes+slackBytes {
				return fmt.Errorf("it holds %+v", now)
			}
			t.Logf("node %s went from %+v to %+v", g.Node, was, now)
			return nil
		})
		if members := g.Status().Members; len(members) != len(b.cluster.Gateways) {
			t.Errorf("node %s has the members %+v", g.Node, members)
		}
	}
	for _, s := range streams {
		s.finish()
	}
	b.finish(flow)
}

// processesIn returns the live processes that have dir among their arguments.
func processesIn(dir string) (pids []string) {
	all, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range all {
		if arguments, _ := os.ReadFile(path); bytes.Contains(arguments, []byte("\x00"+dir+"\x00")) {
			pids = append(pids, filepath.Base(filepath.Dir(path)))
		}
	}
	return pids
}

func footprintOf(t *testing.T, g *harness.Gateway) (f footprint) {
	t.Helper()
	pid := g.Status().PID
	read := func(name string) string {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
		noError(t, err)
		return string(text)
	}
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	noError(t, err)
	f.descriptors, f.rings = len(descriptors), strings.Count(read("maps"), "/memfd:")

	var sizePages, residentPages int64
	_, err = fmt.Sscan(read("statm"), &sizePages, &residentPages)
	noError(t, err)
	f.residentBytes = residentPages * int64(os.Getpagesize())

	all, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range all {
		if status, _ := os.ReadFile(path); bytes.Contains(status, fmt.Appendf(nil, "\nPPid:\t%d\n", pid)) {
			f.children++
		}
	}
	return f
}
