//go:build lab

package rc

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"

	"github.com/seamgate/seamgate/e2e/lab"
)

// helper is a rawlink or labclient process, which answers each line with one.
type helper struct {
	s       *scene
	process *lab.Process
}

func (h *helper) tell(words ...any) { // any: as for fmt
	h.process.WriteLine(strings.TrimSpace(fmt.Sprintln(words...)))
}

func (h *helper) hear() (string, error) {
	h.s.Helper()
	line, err := h.process.ReadLine(h.s.ctx)
	h.s.must(err)
	if result, ok := strings.CutPrefix(line, "ok "); ok {
		return result, nil
	}
	return "", errors.New(line)
}

func (h *helper) result() string {
	h.s.Helper()
	result, err := h.hear()
	h.s.must(err)
	return result
}

func (h *helper) try(words ...any) (string, error) {
	h.s.Helper()
	h.tell(words...)
	return h.hear()
}

func (h *helper) do(words ...any) string {
	h.s.Helper()
	h.tell(words...)
	return h.result()
}

func (h *helper) number(words ...any) int64 {
	h.s.Helper()
	n, err := strconv.ParseInt(h.do(words...), 10, 64)
	h.s.must(err)
	return n
}

// raw is a rawlink process with an open fabric.
type raw struct {
	helper
	host    *lab.Host
	address string
}

func (s *scene) startRaw(h *lab.Host, retries int) *raw {
	s.Helper()
	r := &raw{helper: helper{s, s.start(h, "rawlink")}, host: h}
	r.address = r.do("open", h.IP, retries)
	return r
}

func (r *raw) reopen() {
	r.s.Helper()
	r.s.eventually(func() (err error) {
		r.address, err = r.try("open", r.host.IP, 7)
		return err
	})
}

// inspector returns a process that reads statuses on h. In a guest, starting
// `seamgate status` each time would take more time than the gateways get.
func (s *scene) inspector(h *lab.Host) *helper {
	if s.inspectors[h] == nil {
		p := h.Start("labclient")
		s.Cleanup(func() { p.Signal(syscall.SIGKILL) })
		s.inspectors[h] = &helper{s, p}
	}
	return s.inspectors[h]
}

func (s *scene) powerCut(h *lab.Host) {
	h.PowerCut()
	delete(s.inspectors, h)
}

// startClient returns a labclient that has attached to the nodes, all of one host.
func (s *scene) startClient(nodes ...*node) *helper {
	s.Helper()
	argv := []string{"labclient"}
	for _, n := range nodes {
		argv = append(argv, n.dir)
	}
	h := &helper{s, s.start(nodes[0].host, argv...)}
	h.do("count")
	return h
}
