package presence

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
)

const childVariable = "PRESENCE_TEST_CHILD"

// childID is the instance of every child. Each test has a directory of its own.
var childID = ident.ID{1, 2, 3, 4, 5, 6, 7, 8}

func TestMain(m *testing.M) {
	if dir := os.Getenv(childVariable); dir != "" {
		holdAsChild(dir)
		return
	}
	os.Exit(m.Run())
}

// holdAsChild locks an instance and the name blocks, prints its file's id or its
// error, and stays until its input ends.
func holdAsChild(dir string) {
	instance := NewInstance(dir, childID)
	proof, err := instance.Lock()
	var claim *Claim
	if err == nil {
		claim, err = instance.Take("blocks", Plain)
	}
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(proof.File)
	_, _ = io.Copy(io.Discard, os.Stdin)
	claim.Release()
	instance.Close()
}

type child struct {
	*exec.Cmd
	said string
}

// startChild returns once the child has its locks, or has said why not.
func startChild(t *testing.T, dir string, attributes *syscall.SysProcAttr) child {
	t.Helper()
	// Another user could not reach the test binary by its name.
	cmd := exec.Command("/proc/self/exe")
	cmd.Env, cmd.SysProcAttr, cmd.Stderr = []string{childVariable + "=" + dir}, attributes, os.Stderr
	_, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	if err := cmd.Start(); attributes != nil && errors.Is(err, syscall.EPERM) {
		lacking(t, "only root can start a process as another user or in a namespace: run this test as root")
	} else {
		must(t, err)
	}
	c := child{Cmd: cmd}
	t.Cleanup(c.kill)
	line, err := bufio.NewReader(out).ReadString('\n')
	must(t, err)
	c.said = strings.TrimSpace(line)
	return c
}

func (c child) kill() {
	_ = c.Process.Kill() // it may have ended
	_ = c.Wait()
}

func (c child) proof(t *testing.T) channel.Proof {
	t.Helper()
	id, err := ident.Parse(c.said)
	if err != nil {
		t.Fatalf("the child has no locks: %s", c.said)
	}
	return channel.Proof{File: id}
}

func lacking(t *testing.T, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// runDir returns a directory that every user can enter.
func runDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "presence")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	must(t, os.Chmod(dir, 0o755))
	return dir
}

// startGateway opens the file as a gateway does.
func startGateway(t *testing.T, dir string) *File {
	t.Helper()
	f, err := Create(dir, 0o600)
	must(t, err)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

// wipe empties the directory, and starts a gateway in it.
func wipe(t *testing.T, dir string) *File {
	t.Helper()
	must(t, os.RemoveAll(dir))
	must(t, os.Mkdir(dir, 0o755))
	return startGateway(t, dir)
}

func attach(t *testing.T, dir string) (*Instance, channel.Proof) {
	t.Helper()
	i := NewInstance(dir, ident.New())
	t.Cleanup(i.Close)
	proof, err := i.Lock()
	must(t, err)
	return i, proof
}

// claim takes the name blocks for a new instance.
func claim(t *testing.T, dir string, mode Mode) *Claim {
	t.Helper()
	i, _ := attach(t, dir)
	c, err := i.Take("blocks", mode)
	must(t, err)
	t.Cleanup(c.Release)
	return c
}

// wantHeld checks that i cannot take the name blocks in any of the modes.
func wantHeld(t *testing.T, i *Instance, modes ...Mode) {
	t.Helper()
	for _, mode := range modes {
		if _, err := i.Take("blocks", mode); !errors.Is(err, ErrHeld) {
			t.Fatalf("mode %d got %v, want %v", mode, err, ErrHeld)
		}
	}
}

func wantVerdict(t *testing.T, f *File, instance ident.ID, proof channel.Proof, want Verdict) {
	t.Helper()
	if got := f.Judge(instance, proof); got != want {
		t.Fatalf("the instance is %v, want %v", got, want)
	}
}
