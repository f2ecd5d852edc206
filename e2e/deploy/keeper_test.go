package deploy

import (
	"errors"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

func (m *machine) keeperProperty(name string) string {
	m.t.Helper()
	return m.output("systemctl show seamgate-keeper --value --property " + name)
}

func (m *machine) dialForward() (conn net.Conn) {
	m.t.Helper()
	noError(m.t, m.host.Do(func() (err error) { conn, err = net.Dial("tcp", forwardAddress); return err }))
	m.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// wantKept ends the gateway, and then its keeper, in each way that the units must bear.
func (m *machine) wantKept(conn net.Conn) {
	m.t.Helper()
	m.output("seamgate wait --keeper")
	keeper, boot := m.keeperProperty("InvocationID"), m.status().Boot
	carriesOn := func() {
		m.t.Helper()
		wantEcho(m.t, conn)
		m.output("seamgate wait --keeper")
		now := m.waitMain()
		if now.Boot == boot || now.Keeper.Sockets != 1 || m.keeperProperty("InvocationID") != keeper {
			m.t.Fatalf("boot %s follows %s with %+v; the keeper's invocation was %s and is %s", now.Boot, boot, now.Keeper, keeper, m.keeperProperty("InvocationID"))
		}
		boot = now.Boot
	}
	m.output("systemctl restart seamgate")
	carriesOn()
	m.crash("KILL")
	carriesOn()

	m.output("systemctl stop seamgate")
	noError(m.t, harness.Mentions(m.output("setpriv --reuid seamgate --regid seamgate --clear-groups seamgate doctor --config "+configFile), "the keeper holds it for the next gateway"))
	m.output("systemctl start seamgate")
	carriesOn()

	m.output("systemctl kill --signal KILL seamgate-keeper")
	harness.Eventually(m.t, "a new keeper", func() error {
		now := m.keeperProperty("InvocationID")
		if now == keeper || now == "" {
			return errors.New("it has not been restarted")
		}
		return harness.Mentions(m.run("journalctl --quiet _SYSTEMD_INVOCATION_ID="+now).Stdout, "a gateway has attached")
	})
	keeper = m.keeperProperty("InvocationID")
	m.output("seamgate wait --keeper")
	m.crash("KILL")
	carriesOn()
}

// wantOrderlyShutdown stops both units in one transaction, as a shutdown does, and starts them again.
func (m *machine) wantOrderlyShutdown(conn net.Conn, peer *harness.Gateway) {
	m.t.Helper()
	m.output(`seamgate wait --keeper
		printf '[Unit]\nDefaultDependencies=no\nConflicts=%s\nAfter=%s\n' "seamgate.service seamgate-keeper.service" "seamgate.service seamgate-keeper.service" >/run/systemd/system/neither.target
		systemctl daemon-reload; systemctl start neither.target`)
	noError(m.t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
		m.t.Errorf("the client got %v, and no reset", err)
	}
	peer.WaitStatus("the far end to hear of it", func(s admin.Status) error {
		if s.Exposes[0].Connections > 0 {
			return errors.New("its connection is open")
		}
		return nil
	})
	// Without an order between the units, the keeper would often be the first by chance.
	var gone, begun int64
	_, err := fmt.Sscan(m.keeperProperty("InactiveEnterTimestampMonotonic")+" "+m.property("ActiveExitTimestampMonotonic"), &gone, &begun)
	if err != nil || gone == 0 || gone > begun {
		m.t.Errorf("the keeper ended at %d, and the gateway's stop began at %d: %v", gone, begun, err)
	}
	m.output("test -e /run/seamgate/gateway.lock; systemctl start seamgate; seamgate wait --keeper --members 2")
}

// wantDowngradeWithoutKeeper installs the package of 0.1.0, and then deb again.
func (m *machine) wantDowngradeWithoutKeeper(old, deb string) {
	m.t.Helper()
	m.output("echo 'forward: " + forwardAddress + "=echo' >>" + configFile + "; systemctl reload seamgate; seamgate wait --keeper")
	m.output("systemctl stop seamgate; dpkg --force-confold --install " + old)
	if state := m.keeperProperty("ActiveState"); state != "inactive" {
		m.t.Fatalf("the keeper is %s under 0.1.0", state)
	}
	m.output("systemctl start seamgate; dpkg --install " + deb)
	if keeper := m.waitMain().Keeper; !keeper.Attached {
		m.t.Fatalf("after the upgrade from 0.1.0, the keeper is %+v", keeper)
	}
}

func TestTheFleetScriptStopsAtANodeThatHasLostItsKeeper(t *testing.T) {
	f, binary := startPair(t)
	a := f.cluster.Gateways[0]
	a.StartKeeper()
	a.WaitKeeper()
	f.wantRoll([]string{"--to", binary}, "wait:a upgrade:a wait:a upgrade:b wait:b", 0)

	// The gate before the roll has the usual time, and the one after the takeover little.
	unprotected := writeScript(t, f.dir+"/unprotected", fmt.Sprintf(`kill %d 2>/dev/null; echo '--timeout 2s' >%s/a/extra; exec %s "$@"`, a.Keeper.PID(), f.dir, binary))
	f.wantRoll([]string{"--to", unprotected}, "wait:a upgrade:a wait:a", 1, "no keeper is attached", "stopped at a")
}

func TestTheKeeperSidecarServesTheGatewaysDirectoryAsPID1(t *testing.T) {
	t.Parallel()
	harness.RequireRoot(t, "make a PID namespace")
	containers := sidecars(t)
	if len(containers) != 2 || !slices.Contains(containers[0].Env, containers[1].Env[0]) {
		t.Fatalf("the keeper must follow the gateway, with the same directory: %+v", containers)
	}
	g := harness.NewCluster(t).Start("a")
	cmd := exec.Command(harness.Today(t).WithoutRace().Seamgate(t), containers[1].Args...)
	cmd.Env = []string{containers[1].Env[0].Name + "=" + g.Dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}
	g.Keeper = harness.Start(t, "keeper", cmd)
	g.WaitKeeper()
	g.Keeper.WaitLog(`"msg":"keeper is ready"`)
	if privateBytes := g.Keeper.PrivateBytes(); privateBytes > 20<<20 {
		t.Errorf("it has %d bytes of its own", privateBytes)
	}
	g.Keeper.Signal(syscall.SIGTERM)
	if state := g.Keeper.Wait(); !state.Success() {
		t.Errorf("it ended with %v", state)
	}
}
