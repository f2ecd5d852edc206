package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

const agentPackage = "github.com/seamgate/seamgate/e2e/lab/agent"

// Lab is two hosts that can reach each other over RDMA.
type Lab struct {
	A, B *Host
	dir  string
}

// Program is something to build and put on the hosts' PATH.
type Program struct {
	Name string
	// Go holds the arguments of the go command that builds it, less -o.
	Go []string
}

// Missing says what this machine lacks to run a lab, or is nil.
func Missing() error {
	needs := [][2]string{{"/usr/include/infiniband/verbs.h", "libibverbs-dev"}, {"/usr/include/rdma/rdma_cma.h", "librdmacm-dev"}}
	if os.Getenv(HostsVariable) != "" {
		needs = append(needs, [2]string{findProgram("ssh"), "openssh-client"})
	} else {
		if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
			return errors.New("the guests run this machine's programs, so the RC lab needs Debian on amd64")
		}
		needs = append(needs, [][2]string{
			{findProgram("apt-get"), "apt"}, {findProgram("qemu-system-x86_64"), "qemu-system-x86"},
			{findProgram("busybox"), "busybox-static"}, {findProgram("cpio"), "cpio"},
			{findProgram("depmod"), "kmod"}, {findProgram("xz"), "xz-utils"}, {findProgram("rdma"), "iproute2"},
			{"/etc/libibverbs.d/rxe.driver", "ibverbs-providers"},
		}...)
	}
	var packages []string
	for _, need := range needs {
		if _, err := os.Stat(need[0]); err != nil {
			packages = append(packages, need[1])
		}
	}
	if packages != nil {
		return fmt.Errorf("the RC lab needs: apt-get install %s", strings.Join(packages, " "))
	}
	return nil
}

// Start builds the programs, and returns once both hosts are up.
func Start(ctx context.Context, programs ...Program) (*Lab, error) {
	dir, err := os.MkdirTemp("", "seamgate-lab-")
	if err != nil {
		return nil, err
	}
	l := &Lab{dir: dir}
	if err := l.start(ctx, programs); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Lab) start(ctx context.Context, programs []Program) error {
	for _, p := range append(programs, Program{"agent", []string{"build", agentPackage}}) {
		argv := append([]string{"go", p.Go[0], "-o", filepath.Join(l.dir, "bin", p.Name)}, p.Go[1:]...)
		if _, err := run(ctx, "", nil, argv...); err != nil {
			return err
		}
	}
	var err error
	if list := os.Getenv(HostsVariable); list != "" {
		err = l.reachHosts(ctx, list)
	} else {
		err = l.makeGuests(ctx)
	}
	if err != nil {
		return err
	}
	bootB := make(chan error)
	go func() { bootB <- l.B.Boot(ctx) }()
	return errors.Join(l.A.Boot(ctx), <-bootB)
}

// Close ends the guests, or whatever was started on real hosts.
func (l *Lab) Close() error {
	for _, h := range []*Host{l.A, l.B} {
		switch {
		case h == nil || h.session == nil:
		case h.IsGuest():
			h.PowerCut()
		default:
			h.session.finish()
		}
	}
	return os.RemoveAll(l.dir)
}
