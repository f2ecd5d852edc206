package deploy

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

// sweepCgroup kills what is in a cgroup and removes it when its input ends,
// which happens however the test process dies.
const sweepCgroup = `read -r _
echo 1 >"$1/cgroup.kill"
for try in $(seq 600); do find "$1" -depth -type d -delete 2>/dev/null && exit; sleep 0.1; done
exit 1`

// A machine is a real systemd as PID 1, in namespaces and a cgroup of its own.
type machine struct {
	t    *testing.T
	host *harness.Host
	pid  int
}

// bootMachine starts one that has the packages in /packages, not yet installed.
func bootMachine(t *testing.T, packages ...string) *machine {
	harness.Require(t, "systemctl", "journalctl", "dpkg", "unshare", "nsenter", "setpriv", "pivot_root", "findmnt")
	m := &machine{t: t, host: harness.NewNetwork(t).AddHost()}
	cmd := m.host.Command("unshare", append([]string{"--pid", "--mount", "--cgroup", "--uts", "--ipc", "--kill-child",
		source(t, "e2e/deploy/testdata/boot.sh"), harness.Dir(t)}, packages...)...)
	cgroup := newCgroup(t)
	defer cgroup.Close()
	cmd.SysProcAttr = &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(cgroup.Fd())}
	process := harness.Start(t, "systemd", cmd)
	harness.Eventually(t, "systemd to boot", func() error {
		if process.Exited() {
			t.Fatalf("it ended with %v", process.Wait())
		}
		child, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", process.PID()))
		if _, err := fmt.Sscan(string(child), &m.pid); err != nil {
			return fmt.Errorf("unshare has no child: %w", err)
		}
		// Until the root has changed, a command would reach the real machine's systemd.
		if _, err := os.Stat(m.path("/packages/" + filepath.Base(packages[0]))); err != nil {
			return err
		}
		result := m.run("systemctl is-active multi-user.target systemd-journald.service")
		return harness.Mentions("\n"+result.Stdout+result.Stderr, "\nactive\nactive\n")
	})
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(m.run("journalctl --no-pager --lines 60").Stdout)
		}
	})
	return m
}

func newCgroup(t *testing.T) *os.File {
	mount, _, _ := strings.Cut(harness.Run(t, exec.Command("findmnt", "-n", "-t", "cgroup2", "-o", "TARGET")).Stdout, "\n")
	own := regexp.MustCompile(`(?m)^0::(.*)$`).FindStringSubmatch(readFile(t, "/proc/self/cgroup"))
	if mount == "" || own == nil {
		harness.Lacking(t, "systemd needs cgroup2, which is not mounted")
	}
	dir, err := os.MkdirTemp(filepath.Join(mount, own[1]), "seamgate-test-")
	if err != nil {
		harness.Lacking(t, "systemd needs a cgroup of its own: "+err.Error())
	}
	sweeper := exec.Command("sh", "-c", sweepCgroup, "sweeper", dir)
	sweeper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := sweeper.StdinPipe()
	noError(t, err)
	noError(t, sweeper.Start())
	t.Cleanup(func() {
		_ = input.Close()
		if err := sweeper.Wait(); err != nil {
			t.Errorf("%s is left behind: %v", dir, err)
		}
	})
	noError(t, os.Chmod(dir, 0o755))
	cgroup, err := os.Open(dir)
	noError(t, err)
	return cgroup
}

// path returns the name by which the test reaches a file of the machine.
func (m *machine) path(path string) string { return fmt.Sprintf("/proc/%d/root%s", m.pid, path) }

// shell returns the words to which a script is added to run it on the machine.
func (m *machine) shell() []string {
	return []string{"nsenter", "--all", "--target", strconv.Itoa(m.pid), "env", "-i", "PATH=/usr/sbin:/usr/bin", "sh", "-ec"}
}

func (m *machine) command(script string) *exec.Cmd {
	words := append(m.shell(), script)
	return exec.Command(words[0], words[1:]...)
}

func (m *machine) run(script string) harness.Result {
	m.t.Helper()
	return harness.Run(m.t, m.command(script))
}

// output runs a script that must succeed.
func (m *machine) output(script string) string {
	m.t.Helper()
	return strings.TrimSpace(harness.Output(m.t, m.command(script)))
}
