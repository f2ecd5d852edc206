package lab

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

// Host is one end of the lab. Boot and PowerCut must not run beside its other
// methods.
type Host struct {
	Name string
	// IP is the address of its RDMA interface.
	IP string
	// TempDir is a directory on the host that goes away with the lab.
	TempDir string

	command func() *exec.Cmd
	console string
	session *session
}

// Boot starts the host's agent, and for a guest the machine around it. It does
// nothing for a host that is up.
func (h *Host) Boot(ctx context.Context) error {
	if h.session != nil {
		select {
		case <-h.session.ended:
		default:
			return nil
		}
	}
	s, err := startSession(h.command())
	if err != nil {
		return err
	}
	h.session = s
	select {
	case <-s.ready:
		return nil
	case <-s.ended:
	case <-ctx.Done():
		s.kill()
	}
	return fmt.Errorf("%s did not come up: %s%s", h.Name, &s.stderr, h.Console())
}

// Start runs a program in the background.
func (h *Host) Start(argv ...string) *Process {
	return h.session.start(h.Name+": "+strings.Join(argv, " "), argv)
}

// Run returns a program's standard output, and an error unless it exits with 0.
func (h *Host) Run(ctx context.Context, argv ...string) (string, error) {
	p := h.Start(argv...)
	code, err := p.Wait(ctx)
	if err != nil {
		p.Signal(syscall.SIGKILL)
	} else if code != 0 {
		err = fmt.Errorf("exit status %d from %v", code, p)
	}
	return p.Stdout(), err
}

// DeviceCounters returns the sums of the counters that the host's RDMA devices
// keep themselves, by their names in sysfs.
func (h *Host) DeviceCounters(ctx context.Context) (map[string]int64, error) {
	out, err := h.Run(ctx, "sh", "-c", `grep -Hs . /sys/class/infiniband/*/ports/*/*counters/*; true`)
	counters := map[string]int64{}
	for line := range strings.Lines(out) {
		name, value, _ := strings.Cut(strings.TrimSpace(line[strings.LastIndex(line, "/")+1:]), ":")
		if n, err := strconv.ParseInt(value, 10, 64); err == nil {
			counters[name] += n
		}
	}
	return counters, err
}
