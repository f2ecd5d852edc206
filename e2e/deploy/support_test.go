package deploy

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

const nobody = 65534

// distDir holds what `make dist` has built for this test process.
var distDir string

func TestMain(m *testing.M) {
	var err error
	if distDir, err = os.MkdirTemp("", "seamgate-dist"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(distDir)
	m.Run()
}

var dists sync.Map

// dist returns the package and the tarball of a release; "" is make's default.
func dist(t *testing.T, release string) (deb, tarball string) {
	t.Helper()
	return distOf(t, harness.Root(t), release)
}

// distOf is dist for any source. No two may be given the same release.
func distOf(t *testing.T, source, release string) (deb, tarball string) {
	t.Helper()
	harness.Require(t, "make", "dpkg-deb", "tar", "gcc")
	if exec.Command("gcc", "-E", "-include", "infiniband/verbs.h", "-include", "rdma/rdma_cma.h", "-x", "c", os.DevNull).Run() != nil {
		harness.Lacking(t, "the RDMA headers are missing: install libibverbs-dev and librdmacm-dev, or run `make deps`")
	}
	dir := filepath.Join(distDir, "release"+release)
	cmd := exec.Command("make", "-C", source, "dist", "RELEASE="+release, "DIST="+dir)
	once, _ := dists.LoadOrStore(release, sync.OnceValue(func() error { return compile(cmd) }))
	noError(t, once.(func() error)())
	return onlyFile(t, dir+"/*.deb"), onlyFile(t, dir+"/*.tar.gz")
}

// compile has no limit of its own: with empty caches a build outlasts harness.Patience.
func compile(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w:\n%s", cmd, err, out)
	}
	return nil
}

func onlyFile(t *testing.T, pattern string) string {
	t.Helper()
	found, _ := filepath.Glob(pattern)
	if len(found) != 1 {
		t.Fatalf("%s matches %q, want one file", pattern, found)
	}
	return found[0]
}

func source(t *testing.T, path string) string { return filepath.Join(harness.Root(t), path) }

// publicDir returns a directory that every user may write to.
func publicDir(t *testing.T) string {
	dir := harness.Dir(t)
	noError(t, os.Chmod(dir, 0o777|os.ModeSticky))
	return dir
}

// asOrdinaryUser runs a program away from the checkout, with no privilege and no Go on its PATH.
func asOrdinaryUser(t *testing.T, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = publicDir(t)
	cmd.Env = []string{"HOME=" + cmd.Dir, "TMPDIR=" + cmd.Dir, "PATH=/nonexistent"}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return harness.Output(t, cmd)
}

func wantCleanDemo(t *testing.T, seamgate string) {
	t.Helper()
	out := asOrdinaryUser(t, seamgate, "demo")
	if !regexp.MustCompile(`sent +[1-9]\d* .*\n(.*\n)*errors +0\nlost +0\nrepeated +0\nreordered +0\ncorrupt +0\n`).MatchString(out) {
		t.Errorf("the demo's counts are not clean:\n%s", out)
	}
}

// version is what `seamgate version --json` prints.
type version struct {
	Release    string
	Transports []string
}

func decode[T version | admin.Status](t *testing.T, text string) (value T) {
	t.Helper()
	noError(t, json.Unmarshal([]byte(text), &value))
	return value
}

func writeScript(t *testing.T, path, body string) string {
	t.Helper()
	// A fork by another test would inherit the open file, and make it busy.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	noError(t, os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o755))
	return path
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	noError(t, err)
	return string(content)
}

func wantFailure(t *testing.T, result harness.Result, code int, parts ...string) {
	t.Helper()
	if err := harness.Mentions(result.Stderr, parts...); err != nil || result.Code != code {
		t.Fatalf("status %d, want %d; %v:\n%s%s", result.Code, code, err, result.Stdout, result.Stderr)
	}
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
