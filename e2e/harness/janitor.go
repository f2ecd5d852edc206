package harness

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// janitorScript reads names of network namespaces until its input ends, which
// happens however the test process dies.
const janitorScript = `
while read -r name; do names="$names $name"; done
for name in $names; do ip netns delete "$name"; done
rm -rf "$1"
kill -KILL 0`

// A janitor removes a directory and some namespaces, then kills the process
// group that it leads. A group also catches the children of our children, such
// as the successor that a gateway starts for an upgrade.
type janitor struct {
	dir   string
	cmd   *exec.Cmd
	input io.WriteCloser
}

func startJanitor() (*janitor, error) {
	// Not TMPDIR: the path of a Unix socket holds only 107 bytes.
	dir, err := os.MkdirTemp("/tmp", "sg")
	if err != nil {
		return nil, err
	}
	j := &janitor{dir: dir, cmd: exec.Command("sh", "-c", janitorScript, "janitor", dir)}
	j.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// Processes that run as another user must be able to reach their files.
	if err = os.Chmod(dir, 0o755); err == nil {
		j.input, err = j.cmd.StdinPipe()
	}
	if err == nil {
		err = j.cmd.Start()
	}
	if err != nil {
		_ = os.Remove(dir)
		return nil, fmt.Errorf("start the process that cleans up: %w", err)
	}
	return j, nil
}

func (j *janitor) group() int { return j.cmd.Process.Pid }

func (j *janitor) adoptNamespace(name string) error {
	_, err := fmt.Fprintln(j.input, name)
	return err
}

func (j *janitor) sweep() {
	_ = j.input.Close()
	_ = j.cmd.Wait() // it always ends by killing itself
}
