package harness

import (
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/seamgate/seamgate/internal/admin"
)

// StartKeeper starts today's keeper in the gateway's directory, and does not wait for it.
func (g *Gateway) StartKeeper() {
	g.t.Helper()
	build := Today(g.t)
	build.race = build.race && g.Build.race
	g.Keeper = Start(g.t, "keeper-"+g.Node, g.Host.Command(build.Seamgate(g.t), "keep", "--dir", g.Dir))
}

// WaitKeeper waits until the latest keeper holds all that the gateway has.
func (g *Gateway) WaitKeeper() {
	g.t.Helper()
	// Until then, the status may speak of an earlier keeper.
	g.Keeper.WaitLog("a gateway has attached")
	g.WaitStatus("the keeper to hold everything", func(s admin.Status) error {
		if !s.Keeper.Attached {
			return fmt.Errorf("the keeper is %+v", s.Keeper)
		}
		return nil
	})
}

// Crash ends the process as a panic does, with a traceback and no clean-up. That
// traceback does not fail the test.
func (p *Process) Crash() {
	p.t.Helper()
	scopeOf(p.t).crashesOnPurpose.Store(true)
	p.Signal(syscall.SIGQUIT)
	if state := p.Wait(); state.Success() {
		p.t.Fatalf("%s was sent SIGQUIT and ended with %v", p.name, state)
	}
}

// Descriptors returns the paths under /proc of the process's descriptors whose
// link begins with prefix, such as "socket:".
func (p *Process) Descriptors(prefix string) (paths []string) {
	p.t.Helper()
	dir := fmt.Sprintf("/proc/%d/fd/", p.PID())
	entries, err := os.ReadDir(dir)
	must(p.t, err)
	for _, entry := range entries {
		if link, err := os.Readlink(dir + entry.Name()); err == nil && strings.HasPrefix(link, prefix) {
			paths = append(paths, dir+entry.Name())
		}
	}
	return paths
}

// PrivateBytes returns the resident memory that is the process's own: no file backs it.
func (p *Process) PrivateBytes() int64 {
	p.t.Helper()
	return p.statusBytes("RssAnon")
}
