//go:build lab

package rc

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/e2e/lab"
)

// raw is a rawlink process.
type raw struct {
	s       *scene
	host    *lab.Host
	process *lab.Process
	address string
}

func (s *scene) startRaw(h *lab.Host, retries int) *raw {
	s.Helper()
	r := &raw{s: s, host: h, process: s.start(h, "rawlink")}
	r.address = r.do("open", h.IP, retries)
	return r
}

func (r *raw) try(words ...any) (string, error) {
	r.s.Helper()
	r.process.WriteLine(strings.TrimSpace(fmt.Sprintln(words...)))
	line, err := r.process.ReadLine(r.s.ctx)
	r.s.must(err)
	if result, ok := strings.CutPrefix(line, "ok "); ok {
		return result, nil
	}
	return "", errors.New(line)
}

func (r *raw) do(words ...any) string {
	r.s.Helper()
	result, err := r.try(words...)
	r.s.must(err)
	return result
}

func (r *raw) reopen() {
	r.s.Helper()
	r.s.eventually(func() (err error) {
		r.address, err = r.try("open", r.host.IP, 7)
		return err
	})
}

func TestAFabricLetsGoOfARemovedDeviceAndOpensOnTheNext(t *testing.T) {
	s := newScene(t)
	near, far := s.startRaw(s.a, 7), s.startRaw(s.b, 7)
	near.do("call", near.do("dial", far.address), 10)

	near.process.WriteLine("wait")
	mend := s.removeDevice(s.a) // returns only when no process holds the device
	why, err := near.process.ReadLine(s.ctx)
	s.must(err)
	s.wantText(why, "rxe0 was removed")
	_, err = near.try("open", s.a.IP, 7)
	s.wantText(fmt.Sprint(err), "no RDMA device")

	mend()
	near.reopen()
	near.do("call", near.do("dial", far.address), 10)
	far.do("call", far.do("dial", near.address), 10)
}

// There is no link in this test: once its interface has gone down under one,
// Soft-RoCE may connect no program again.
func TestAFabricEndsWithItsPortAndOpensWhenThatIsBack(t *testing.T) {
	s := newScene(t)
	near := s.startRaw(s.a, 7)
	mend := s.disturb(s.a, "ip link set eth0 down", "ip link set eth0 up")
	s.wantText(near.do("wait"), "rxe0 is down")
	_, err := near.try("open", s.a.IP, 7)
	s.wantText(fmt.Sprint(err), "rxe0 is down")

	mend()
	near.reopen()
	near.do("call", near.do("dial", s.startRaw(s.b, 7).address), 10)
}
