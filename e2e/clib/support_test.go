package clib

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

var built struct {
	sync.Once
	err error
}

// program returns the path of a file that `make lib-tests` writes under bin.
func program(t *testing.T, name string) string {
	t.Helper()
	harness.Require(t, "make", "gcc", "clang", "clang++")
	root := harness.Root(t)
	built.Do(func() {
		// Go's test cache knows only of the files that the test itself has looked at.
		sources, _ := filepath.Glob(root + "/libseamgate/*/*")
		for _, source := range sources {
			_, _ = os.Stat(source)
		}
		if out, err := exec.Command("make", "-s", "-C", root, "-j", strconv.Itoa(runtime.NumCPU()), "lib-tests").CombinedOutput(); err != nil {
			built.err = fmt.Errorf("make lib-tests: %w:\n%s", err, out)
		}
	})
	noError(t, built.err)
	return filepath.Join(root, "bin", name)
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pair(t *testing.T) (a, b *harness.Gateway) {
	t.Helper()
	cluster := harness.NewCluster(t)
	cluster.UseKey()
	a, b = cluster.Start("a"), cluster.Start("b")
	cluster.WaitMembers()
	return a, b
}

func seamgateC(t *testing.T, g *harness.Gateway, args ...string) *exec.Cmd {
	t.Helper()
	return exec.Command(program(t, "test/seamgate-c"), append(args, "--dir", g.Dir)...)
}

func release010(t *testing.T) harness.Build {
	t.Helper()
	for _, r := range harness.Releases(t) {
		if r.Name == "0.1.0" {
			return r.Build(t)
		}
	}
	t.Fatal("releases.txt does not list 0.1.0")
	return harness.Build{}
}

func wantCleanExit(t *testing.T, p *harness.Process) {
	t.Helper()
	if state := p.Wait(); !state.Success() {
		t.Fatalf("%v:\n%s", state, p.Log())
	}
}
