package deploy

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

// The machine's network is its own, so these ports are free.
const (
	peerAddress    = "127.0.0.1:7471"
	forwardAddress = "127.0.0.1:6380"
	configFile     = "/etc/seamgate/seamgate.yaml"
	unitCgroup     = "/sys/fs/cgroup/system.slice/seamgate.service"
	nextRelease    = "9.0.0-rc.1"
)

func TestLong_ThePackageIsInstalledUpgradedAndRemovedUnderSystemd(t *testing.T) {
	t.Parallel()
	harness.RequireRoot(t, "run systemd in namespaces")
	older, _ := dist(t, "")
	newer, _ := dist(t, nextRelease)
	m := bootMachine(t, older, newer)
	older, newer = "/packages/"+filepath.Base(older), "/packages/"+filepath.Base(newer)
	peer := startPeer(t, m.host)

	t.Log("the sample configuration runs as it is")
	m.output("dpkg --install " + older + "; systemctl enable --now seamgate")
	if state := m.keeperProperty("ActiveState"); state != "inactive" {
		t.Errorf("a keeper that nobody has asked for is %s", state)
	}
	m.output("systemctl enable --now seamgate-keeper")
	release := m.status().Release
	m.output(fmt.Sprintf(`printf '%%s\n' 'name: a' 'cluster: %s' 'join: %s' 'forward: %s=echo@b' >>%s`, peer.Cluster, peerAddress, forwardAddress, configFile))
	directory := m.output("stat -c %i /run/seamgate")
	m.output("systemctl restart seamgate; seamgate wait --members 2")
	if now := m.output("stat -c %i /run/seamgate"); now != directory {
		t.Error("a restart has replaced the run directory")
	}

	conn := m.dialForward()
	const asService = "setpriv --reuid 4242 --regid seamgate --clear-groups seamgate --dir /run/seamgate "
	harness.Start(t, "service", m.command("exec "+asService+"serve local --echo"))
	invocation := m.property("InvocationID")
	// serving checks that nothing was disturbed, and returns the gateway's process.
	serving := func(release string) int {
		t.Helper()
		status := m.waitMain()
		if status.Release != release || m.property("InvocationID") != invocation {
			t.Fatalf("release %s runs in invocation %s, want %s in %s", status.Release, m.property("InvocationID"), release, invocation)
		}
		wantEcho(t, conn)
		if reply := m.output("seamgate wait --services local; echo hello | " + asService + "call local"); reply != "hello" {
			t.Fatalf("the reply is %q", reply)
		}
		return status.PID
	}
	first := serving(release)
	m.output("setpriv --reuid seamgate --regid seamgate --clear-groups sh -ec 'seamgate wait --healthy; echo hello | seamgate call local; seamgate doctor'")

	t.Log("a mistake fails a reload and an upgrade, and the old gateway serves on")
	m.output("systemctl reload seamgate; echo 'hartbeat: 1s' >>" + configFile)
	wantFailure(t, m.run("systemctl reload seamgate"), 1)
	wantFailure(t, m.run("dpkg --install "+newer), 1, "hartbeat", "the takeover failed")
	if pid := serving(release); pid != first {
		t.Fatalf("process %d serves, not %d", pid, first)
	}

	t.Log("once it is mended the upgrade takes over, and so does a downgrade by the fleet script")
	keeper := m.keeperProperty("InvocationID")
	m.output("sed -i /hartbeat/d " + configFile + "; dpkg --configure seamgate")
	if !m.status().Keeper.Attached || m.keeperProperty("InvocationID") == keeper {
		t.Error("the upgrade has not ended with a new keeper attached")
	}
	serving(nextRelease)
	m.output("seamgate upgrade")
	serving(nextRelease)
	rsh := writeScript(t, harness.Dir(t)+"/rsh", "exec "+strings.Join(m.shell(), " ")+` "$2"`)
	harness.Output(t, exec.Command(source(t, "deploy/seamgate-roll"), "--rsh", rsh, "--to", older, "--members", "2", "--timeout", "30s", "a"))
	last := serving(release)
	m.output("systemctl reload seamgate")

	t.Log("systemd restarts a successor that is killed")
	m.output(fmt.Sprint("kill -KILL ", last))
	if m.output("seamgate wait --members 2"); m.waitMain().PID == last || m.property("NRestarts") != "1" {
		t.Fatalf("there were %s restarts", m.property("NRestarts"))
	}

	t.Log("with the keeper, the connection outlives a restart, a kill and a stop")
	m.wantKept(conn)
	t.Log("at a shutdown the keeper stops first")
	m.wantOrderlyShutdown(conn, peer)

	t.Log("a stop waits for a slow successor to leave the cluster")
	m.output("dpkg --install " + newer)
	slow := m.waitMain()
	boot := slow.Boot
	peer.WaitStatus("the last boot of a", memberIs(admin.Alive, boot))
	// Not by the cgroup's freezer, which does not hold through a stop.
	m.output(fmt.Sprint("kill -STOP ", slow.PID, "; systemctl stop --no-block seamgate"))
	harness.Eventually(t, "the stop to begin", func() error { return harness.Mentions(m.property("ActiveState"), "deactivating") })
	m.output(fmt.Sprint("kill -CONT ", slow.PID))
	peer.WaitStatus("a to leave", memberIs(admin.Left, boot))

	t.Log("a purge stops the gateway and leaves nothing")
	m.output("systemctl start seamgate; seamgate wait --members 2")
	boot = m.status().Boot
	m.output("dpkg --purge seamgate")
	peer.WaitStatus("a to leave again", memberIs(admin.Left, boot))
	if state := m.keeperProperty("ActiveState"); state != "inactive" {
		t.Errorf("the keeper is %s", state)
	}
	for _, path := range []string{"/usr/bin/seamgate", "/etc/seamgate", "/run/seamgate", "/etc/systemd/system/multi-user.target.wants/seamgate.service"} {
		if _, err := os.Lstat(m.path(path)); err == nil {
			t.Errorf("%s is left behind", path)
		}
	}
}

func memberIs(state, boot string) func(admin.Status) error {
	return func(s admin.Status) error {
		if a := harness.Member(s, "a"); a.State != state || a.Boot != boot {
			return fmt.Errorf("its row is %+v", a)
		}
		return nil
	}
}

func (m *machine) status() admin.Status {
	m.t.Helper()
	return decode[admin.Status](m.t, m.output("seamgate status --json"))
}

func (m *machine) property(name string) string {
	m.t.Helper()
	return m.output("systemctl show seamgate --value --property " + name)
}

// waitMain waits until the unit is active with the serving gateway as its only process.
func (m *machine) waitMain() admin.Status {
	m.t.Helper()
	status := m.status()
	harness.Eventually(m.t, "systemd to follow the gateway", func() error {
		return harness.Mentions(m.output(`systemctl show seamgate --property MainPID,ActiveState
			echo "processes=$(cat `+unitCgroup+`/cgroup.procs)."`),
			fmt.Sprintf("MainPID=%d\n", status.PID), "ActiveState=active\n", fmt.Sprintf("processes=%d.", status.PID))
	})
	return status
}

// startPeer runs node b, which exposes an echo server, on the machine's network.
func startPeer(t *testing.T, host *harness.Host) *harness.Gateway {
	peer := addPeer(t, harness.NewCluster(t), host)
	peer.Start()
	return peer
}

func addPeer(t *testing.T, cluster *harness.Cluster, host *harness.Host) *harness.Gateway {
	var server net.Listener
	noError(t, host.Do(func() (err error) { server, err = net.Listen("tcp", "127.0.0.1:0"); return err }))
	t.Cleanup(func() { _ = server.Close() })
	go func() {
		if conn, err := server.Accept(); err == nil {
			_, _ = io.Copy(conn, conn)
			_ = conn.Close()
		}
	}()
	// It does not share the machine's /run, so shm would look in the wrong one.
	peer := cluster.Add("b", "--transports", "tcp", "--expose", "echo="+server.Addr().String())
	peer.Host, peer.Listen = host, peerAddress
	return peer
}

func wantEcho(t *testing.T, conn net.Conn) {
	t.Helper()
	sent := []byte(rand.Text())
	got := make([]byte, len(sent))
	noError(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	_, err := conn.Write(sent)
	if err == nil {
		_, err = io.ReadFull(conn, got)
	}
	if err != nil || !bytes.Equal(got, sent) {
		t.Fatalf("the forwarded connection gave %q for %q: %v", got, sent, err)
	}
}
