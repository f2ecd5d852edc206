package deploy

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
)

// oldBinary is release 0.1.0's.
const oldBinary = "/packages/seamgate"

// bootWithGateway returns a machine whose unit runs, and the path there of its package.
func bootWithGateway(t *testing.T) (m *machine, deb string) {
	harness.RequireRoot(t, "run systemd in namespaces")
	deb, _ = dist(t, "")
	old := harness.Released(t, "0.1.0")
	m = bootMachine(t, deb, firstPackage(t), old.Build(t).WithoutRace().Seamgate(t))
	deb = "/packages/" + filepath.Base(deb)
	m.output("dpkg --install " + deb + "; systemctl enable --now seamgate seamgate-keeper")
	return m, deb
}

func (m *machine) restarts() int {
	m.t.Helper()
	count, err := strconv.Atoi(m.property("NRestarts"))
	noError(m.t, err)
	return count
}

// crash signals the gateway, and waits for systemd to start the next.
func (m *machine) crash(signal string) {
	m.t.Helper()
	before := m.restarts()
	m.output(fmt.Sprint("kill -", signal, " ", m.waitMain().PID))
	harness.Eventually(m.t, "a restart after SIG"+signal, func() error {
		if count, state := m.restarts(), m.property("ActiveState"); count != before+1 || state != "active" {
			return fmt.Errorf("the unit is %s, after %d restarts", state, count-before)
		}
		return nil
	})
	m.waitMain()
}

func TestLong_SystemdRestartsTheGatewayAfterAnythingButAMistake(t *testing.T) {
	t.Parallel()
	m, _ := bootWithGateway(t)

	t.Log("crashes, more of them than systemd allows by default")
	for _, signal := range []string{"QUIT", "SEGV", "ABRT", "KILL", "QUIT", "QUIT"} {
		m.crash(signal)
	}
	harness.Eventually(t, "the traces", func() error {
		return harness.Mentions(m.output("journalctl --unit seamgate --output cat | grep ^SIG || true"), "SIGQUIT: quit", "SIGSEGV: segmentation")
	})

	t.Log("a crash of a successor, of today and of 0.1.0")
	m.output("seamgate upgrade")
	m.crash("QUIT")
	m.output("seamgate upgrade --binary " + oldBinary)
	m.crash("QUIT")

	t.Log("a mistake leaves the unit failed, and the journal names it")
	before := m.restarts()
	m.output(fmt.Sprint("echo 'hartbeat: 1s' >>", configFile, "; kill -QUIT ", m.status().PID))
	harness.Eventually(t, "the unit to fail", func() error {
		return harness.Mentions(m.output("systemctl show seamgate; journalctl --unit seamgate --lines 20"), "ActiveState=failed", "ExecMainStatus=2", "hartbeat")
	})
	if count := m.restarts() - before; count != 1 {
		t.Errorf("it was started %d times with the mistake", count)
	}

	t.Log("a port that is busy for 20 s")
	var holder net.Listener
	noError(t, m.host.Do(func() (err error) { holder, err = net.Listen("tcp", "127.0.0.1:7470"); return err }))
	defer holder.Close()
	began := time.Now()
	m.output("sed -i /hartbeat/d " + configFile + "; systemctl reset-failed seamgate; systemctl start --no-block seamgate")
	// The length of the fault is the test's input.
	<-time.After(20 * time.Second)
	noError(t, harness.Mentions(m.output("journalctl --unit seamgate --lines 20"), "address already in use"))
	if count := m.restarts(); count == 0 || count > int(time.Since(began).Seconds()) {
		t.Errorf("there were %d tries in %v, want at most one a second", count, time.Since(began))
	}
	noError(t, holder.Close())
	m.output("seamgate wait")
	m.waitMain()
}

func TestLong_NeitherAHandNorThePackageGoesBehindSystemdsBack(t *testing.T) {
	t.Parallel()
	m, deb := bootWithGateway(t)
	wantSame := func(boot string) {
		t.Helper()
		if now := m.waitMain().Boot; now != boot {
			t.Fatalf("boot %s has replaced %s", now, boot)
		}
	}

	t.Log("a downgrade to 0.1.0 stops the keeper, and the upgrade from it starts one that is enabled")
	m.wantDowngradeWithoutKeeper("/packages/"+filepath.Base(firstPackage(t)), deb)

	t.Log("a takeover from a shell is refused, whichever of the two is of 0.1.0")
	const asGateway = "setpriv --reuid seamgate --regid seamgate --clear-groups "
	refused := func(command string) {
		t.Helper()
		boot := m.waitMain().Boot
		for _, flags := range []string{"--takeover --check", "--takeover"} {
			wantFailure(t, m.run(command+" run --dir /run/seamgate --config "+configFile+" "+flags), 1, "seamgate.service", "seamgate upgrade")
		}
		wantSame(boot)
	}
	refused("seamgate")
	refused(oldBinary)
	refused(asGateway + oldBinary)
	m.output("seamgate upgrade --binary " + oldBinary)
	refused("seamgate")
	refused(asGateway + "seamgate")

	t.Log("policy-rc.d forbids the package's takeover, but not that of the fleet script")
	writeScript(t, m.path("/usr/sbin/policy-rc.d"), `echo "$*" >>/tmp/asked; exit 101`)
	boot := m.waitMain().Boot
	noError(t, harness.Mentions(m.output("dpkg --install "+deb+" 2>&1"), "policy-rc.d", "seamgate upgrade"))
	wantSame(boot)
	rsh := writeScript(t, harness.Dir(t)+"/rsh", "exec "+strings.Join(m.shell(), " ")+` "$2"`)
	harness.Output(t, exec.Command(source(t, "deploy/seamgate-roll"), "--rsh", rsh, "--to", deb, "--timeout", "30s", "a"))
	rolled := m.waitMain().Boot
	if rolled == boot {
		t.Error("the roll has left the old gateway running")
	}

	t.Log("and the stop")
	m.output("cp /usr/bin/seamgate /usr/sbin/seamgate; dpkg --purge seamgate")
	wantSame(rolled)
	if asked := m.output("uniq /tmp/asked"); asked != "seamgate.service restart\nseamgate-keeper.service stop\nseamgate.service stop" {
		t.Errorf("policy-rc.d was asked for %q", asked)
	}
	if _, err := os.Lstat(m.path("/etc/systemd/system/multi-user.target.wants/seamgate.service")); err == nil {
		t.Error("the unit is still enabled")
	}
	m.output("systemctl is-active seamgate-keeper; systemctl stop seamgate-keeper seamgate")
}
