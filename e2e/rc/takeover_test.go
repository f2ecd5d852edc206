//go:build lab

package rc

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/e2e/lab"
)

// fio has one connection and never makes another, so its status 0 shows that
// nothing was cut.
func TestNBDOverRCKeepsItsConnectionThroughTakeoversToWire2AndBack(t *testing.T) {
	const serverPort, forward = "17409", "127.0.0.1:17410"
	s := newScene(t)
	// Six gateways and fio start one after another, each slowly in a guest.
	ctx, cancel := context.WithTimeout(context.Background(), 3*patience)
	t.Cleanup(cancel)
	s.ctx = ctx
	for h, program := range map[*lab.Host]string{s.a: "fio", s.b: "nbdkit"} {
		if _, err := h.Run(s.ctx, "sh", "-c", `command -v "$1"`, "sh", program); err != nil {
			lacks(t, fmt.Errorf("%s is not on the PATH of %s: install it, or run `make deps`", program, h.IP))
		}
	}
	c := s.newCluster("--transports", "rc", "--rc-rnr-retries", "0",
		"--expose", "nbd=127.0.0.1:"+serverPort, "--forward", forward+"=nbd@b")
	a, b := c.add(s.a, "a", "--wire", "1"), c.add(s.b, "b", "--wire", "1")
	c.start()
	a.awaitMembers()
	listening := b.dir + ".pid"
	s.start(s.b, "nbdkit", "-f", "-i", "127.0.0.1", "-p", serverPort, "--pidfile", listening, "memory", "8M")
	s.eventually(func() error {
		_, err := s.b.Run(s.ctx, "test", "-e", listening)
		return err
	})
	stopFile := a.dir + ".stop"
	fio := s.start(s.a, "fio", "--name=verify", "--thread", "--ioengine=nbd", "--uri=nbd://"+forward,
		"--rw=randwrite", "--size=8M", "--bs=12k", "--iodepth=2", "--rate_iops=10",
		"--verify=crc32c", "--verify_backlog=2", "--verify_fatal=1", "--verify_state_save=0", "--time_based", "--runtime=20m",
		"--output-format=terse", "--terse-version=3", "--status-interval=500ms", "--trigger-file="+stopFile)
	a.awaitLinks("rc", b)
	s.awaitVerified(fio)

	for _, step := range []struct {
		node  *node
		offer string
		wire  int
	}{{a, "1-2", 1}, {b, "1-2", 2}, {a, "1", 1}, {b, "1", 1}} {
		n, old := step.node, step.node.process
		n.flags = []string{"--wire", step.offer, "--takeover"}
		c.start(n)
		s.wantSuccess(old)
		if l := linkTo(a.awaitLinks("rc", b), b); l.Wire != step.wire {
			t.Errorf("after %s went to --wire %s the link is %+v", n.name, step.offer, l)
		}
		s.awaitVerified(fio)
		n.wantCleanRC()
	}
	s.run(s.a, "touch", stopFile)
	s.wantSuccess(fio)
}

func (s *scene) wantSuccess(p *lab.Process) {
	s.Helper()
	code, err := p.Wait(s.ctx)
	s.must(err)
	if code != 0 {
		s.Fatalf("exit status %d from %v", code, p)
	}
}

// awaitVerified waits until fio has read back more, twice over, since one rise
// could be the late report of old work.
func (s *scene) awaitVerified(fio *lab.Process) {
	s.Helper()
	const errorField, readKiBField = 4, 5
	verifiedKiB := func() string {
		latest := "0"
		for line := range strings.Lines(fio.Stdout()) {
			if fields := strings.Split(line, ";"); fields[0] == "3" && len(fields) > readKiBField+1 {
				if fields[errorField] != "0" {
					s.Fatalf("error %s from %v", fields[errorField], fio)
				}
				latest = fields[readKiBField]
			}
		}
		return latest
	}
	for range 2 {
		before := verifiedKiB()
		s.eventually(func() error {
			if verifiedKiB() == before {
				return fmt.Errorf("fio stands at %s KiB", before)
			}
			return nil
		})
	}
}
