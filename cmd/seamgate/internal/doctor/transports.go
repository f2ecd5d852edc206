package doctor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/fabric/rc"
	"github.com/seamgate/seamgate/fabric/shm"
)

const (
	// minDescriptors is enough for the clients that the default --memory holds, and
	// a few thousand forwarded connections.
	minDescriptors = 4096
	memlockRemedy  = "raise it with ulimit -l, LimitMEMLOCK= under systemd or --ulimit memlock= in a container"
)

// checkDescriptors is skipped if a gateway runs, since its limit may differ from ours.
func (e *exam) checkDescriptors() {
	var limit unix.Rlimit
	switch {
	case e.running != nil || unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil:
	case limit.Max < minDescriptors:
		e.add("descriptors", Warning, fmt.Sprintf("only %d may be open, and each connection needs one", limit.Max), "raise the limit with ulimit -n, or LimitNOFILE= under systemd")
	default:
		e.ok("descriptors", "%d may be open", limit.Max)
	}
}

func (e *exam) checkShm(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, e.timeout)
	defer cancel()
	if err := linkToSelf(ctx); err != nil {
		e.add("shm", Failure, "no service can attach: "+err.Error(), "allow memfd_create, mmap and descriptor passing in this sandbox, and check ulimit -n and -f")
	} else {
		e.ok("shm", "a link can be set up")
	}
}

// linkToSelf makes a real shm link over a socket pair.
func linkToSelf(ctx context.Context) error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	results := make(chan error, len(pair))
	links := make([]fabric.Link, len(pair))
	for i, setUp := range []func(context.Context, *net.UnixConn, shm.Options) (fabric.Link, error){shm.Client, shm.Server} {
		go func() {
			file := os.NewFile(uintptr(pair[i]), "socket pair")
			conn, err := net.FileConn(file)
			_ = file.Close() // conn has a copy
			if unixConn, ok := conn.(*net.UnixConn); ok {
				links[i], err = setUp(ctx, unixConn, shm.Options{})
			}
			results <- err
		}()
	}
	err = errors.Join(<-results, <-results)
	for _, l := range links {
		if l != nil {
			_ = l.Close() // it has carried nothing
			l.Free()
		}
	}
	return err
}

func (e *exam) checkRDMA() {
	if !slices.Contains(e.cfg.Transports, fabric.RC) || e.cfg.RequireEncryption {
		e.ok("rdma", "the settings turn RC off")
		return
	}
	// Without a device, doing without RC is the ordinary case.
	level := Note
	if ports := rdmaPorts("/sys/class/infiniband"); len(ports) > 0 {
		level = Warning
		e.ok("rdma", "this host has %s", strings.Join(ports, ", "))
	}
	if e.running != nil {
		e.reportRunningRC(level)
		return
	}
	config := e.cfg.RC(e.advertised)
	if f, err := rc.Open(config); err != nil {
		e.addMessage("rdma", level, "RC is off: "+err.Error())
	} else {
		e.ok("rdma", "RC can listen on device %s", f.Counters().Device)
		_ = f.Close() // it cannot fail
	}
	e.checkMemlock(level, config.BudgetBytes)
}

func (e *exam) reportRunningRC(level Level) {
	for _, t := range e.running.Transports {
		switch {
		case t.Name != string(fabric.RC) || t.Available:
		case strings.Contains(t.Reason, ": "):
			e.addMessage("rdma", level, "RC is off: "+t.Reason)
		default:
			e.add("rdma", Note, "RC is off: "+t.Reason, "to use it, change the gateway's settings")
		}
	}
	switch s := e.running.RC; {
	case s == nil || s.Address == "":
	case s.Refusal != "":
		e.addMessage("memlock", Warning, s.Refusal)
	default:
		e.ok("rdma", "RC listens on device %s at %s", s.Device, s.Address)
		e.ok("memlock", "RC pins %d of the %d KiB that it may", s.UsedBytes>>10, s.BudgetBytes>>10)
	}
}

func (e *exam) checkMemlock(level Level, budgetBytes int64) {
	var limit unix.Rlimit
	var sets [2]unix.CapUserData
	exempt := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) == nil && sets[0].Effective&(1<<unix.CAP_IPC_LOCK) != 0
	if !exempt && unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) == nil && limit.Cur < uint64(budgetBytes) {
		e.add("memlock", level, fmt.Sprintf("the limit of %d KiB would cut RC's budget of %d KiB", limit.Cur>>10, budgetBytes>>10), memlockRemedy)
	} else {
		e.ok("memlock", "RC's budget of %d KiB can be pinned", budgetBytes>>10)
	}
}

// rdmaPorts describes the ports under sysfs's class directory, even to a build without RC.
func rdmaPorts(classDir string) (ports []string) {
	files, _ := filepath.Glob(filepath.Join(classDir, "*", "ports", "*", "state")) // the pattern is valid
	for _, file := range files {
		text, _ := os.ReadFile(file) // such as "4: ACTIVE"
		_, state, _ := strings.Cut(strings.TrimSpace(string(text)), ": ")
		portDir := filepath.Dir(file)
		device := filepath.Base(filepath.Dir(filepath.Dir(portDir)))
		ports = append(ports, fmt.Sprintf("%s port %s (%s)", device, filepath.Base(portDir), strings.ToLower(state)))
	}
	return ports
}
