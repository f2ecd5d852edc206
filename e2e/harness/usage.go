package harness

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// ResidentBytes returns the memory that the process occupies now, with its
// program text and the shared memory that it has touched.
func (p *Process) ResidentBytes() int64 {
	p.t.Helper()
	return p.statusBytes("VmRSS")
}

// PeakResidentBytes returns the most that ResidentBytes has ever been.
func (p *Process) PeakResidentBytes() int64 {
	p.t.Helper()
	return p.statusBytes("VmHWM")
}

func (p *Process) statusBytes(field string) int64 {
	p.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	must(p.t, err)
	_, rest, _ := strings.Cut(string(status), "\n"+field+":")
	var kibibytes int64
	if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
		p.t.Fatalf("read %s of %s: %v", field, p.name, err)
	}
	return kibibytes << 10
}

// CPUTime returns the processor time that all threads of the process have used.
// It is exact, where /proc counts in ticks of 10 ms.
func (p *Process) CPUTime() time.Duration {
	p.t.Helper()
	const schedulerClock = 2 // as clock_getcpuclockid(3) builds the id
	var used unix.Timespec
	must(p.t, unix.ClockGettime(int32(^p.PID()<<3|schedulerClock), &used))
	return time.Duration(used.Nano())
}
