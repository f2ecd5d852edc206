package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

func TestTakeoverKeepsAStreamAndNeedsNoSeed(t *testing.T) {
	for _, transport := range []string{"tcp", "shm"} {
		t.Run(transport, func(t *testing.T) {
			b := newTakeoverBed(t, transport)
			b.start()
			f := b.flow()
			b.near.WaitLink(b.far, transport, b.near.Status().Wire.Max)
			for _, g := range []*harness.Gateway{b.near, b.far, b.near} {
				g.Seeds = []string{}
				takeOverByHand(t, g)
				f.progress()
				b.cluster.WaitMembers()
			}
			b.near.WaitLink(b.far, transport, b.near.Status().Wire.Max)
			wantFailedCommand(t, harness.Run(t, b.near.RunCommand()), "already running")
			b.finish(f)
		})
	}
}

func TestTakeoverWithNoGatewayIsAnOrdinaryStart(t *testing.T) {
	g := harness.NewCluster(t).Add("a")
	g.Start("--takeover")
	g.Stop(syscall.SIGKILL)
	g.Start("--takeover")
	g.Stop(syscall.SIGTERM)
}

func TestTakeoverToAnotherPortAndWithoutTheExposeKeepsItsConnections(t *testing.T) {
	b := startTakeoverBed(t)
	f := b.flow()
	b.far.Listen, b.far.Flags = harness.Address(t), nil
	takeOverByHand(t, b.far)
	b.cluster.WaitMembers()
	b.finish(f)
}

func TestUpgradeStartsTheBinaryAsTheGatewayWasStarted(t *testing.T) {
	b := newTakeoverBed(t, "tcp")
	cmd := b.near.RunCommand()
	cmd.Dir, cmd.Env = harness.Dir(t), []string{"MARK=kept"}
	b.near.Process = harness.Start(t, "gateway-a", cmd)
	b.far.Start()
	b.cluster.WaitMembers()
	f := b.flow()
	binary := wrapperScript(t, `[ "$checking" ] || echo "started with $MARK in $PWD"; exec $real "$@"`)

	if check := upgradeTo(t, b.near, binary, "--check"); check.TakenOver || check.Sockets != 1 || b.near.Status().PID != b.near.PID() {
		t.Fatalf("the check reports %+v", check)
	}
	result := upgradeTo(t, b.near, binary)
	if now := b.near.Status(); !result.TakenOver || result.Sockets != 1 || result.ToPID != now.PID || result.Boot != now.Boot {
		t.Fatalf("the upgrade reports %+v, and the status is %+v", result, now)
	}
	if state := b.near.Wait(); !state.Success() {
		t.Fatalf("the old process ended with %v", state)
	}
	b.near.WaitLog("started with kept in " + cmd.Dir)

	result = upgradeTo(t, b.near, binary)
	arguments, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", result.ToPID))
	noError(t, err)
	if want := strings.Join(cmd.Args, "\x00") + "\x00--takeover\x00"; string(arguments) != want {
		t.Errorf("after two upgrades the arguments are %q, want %q", arguments, want)
	}
	b.finish(f)
}

func TestPreflightNamesWhoWouldBeCutOff(t *testing.T) {
	b := newTakeoverBed(t, "shm")
	b.far.Flags = append(b.far.Flags, "--transports", "tcp", "--wire", "1", "--peer-releases", "!= 0.9.9")
	b.start()
	f := b.flow()
	key := harness.Dir(t) + "/key"
	noError(t, os.WriteFile(key, []byte(harness.Output(t, b.near.Command("keygen"))), 0o600))
	refusals := map[string]struct{ flags, says []string }{
		"own policy": {[]string{"--peer-releases", ">= 9"}, []string{"node b would be cut off", ">= 9"}},
		"transports": {[]string{"--transports", "shm"}, []string{"node b would be cut off", "--transports"}},
		"key":        {[]string{"--key-file", key}, []string{"node b would be cut off", "--key-file"}},
		"name":       {[]string{"--name", "z"}, []string{"node a", "node z"}},
		"busy port":  {[]string{"--forward", b.far.Listen + "=echo@b"}, []string{b.far.Listen, "in use"}},
	}
	if b.near.Status().Wire.Max > 1 {
		refusals["wire"] = struct{ flags, says []string }{[]string{"--wire", "2"}, []string{"node b would be cut off", "wire 1", "wire 2"}}
	}
	for name, r := range refusals {
		t.Log(name)
		wantFailedCommand(t, harness.Run(t, b.near.RunCommand(append(r.flags, "--takeover")...)), r.says...)
	}
	fenced := harness.Today(t).Stamped("0.9.9").Seamgate(t)
	wantFailedCommand(t, harness.Run(t, b.near.Command("upgrade", "--binary", fenced)), "node b would be cut off", "0.9.9", "nothing has changed")
	if pid := b.near.Status().PID; pid != b.near.PID() {
		t.Fatalf("process %d has taken over", pid)
	}
	b.finish(f)
}

func TestDrainRefusesNewConnectionsAndWaitsForOpenOnes(t *testing.T) {
	b := startTakeoverBed(t)
	wantRefused := func() {
		t.Helper()
		conn, err := net.Dial("tcp", b.address)
		if err == nil {
			defer conn.Close()
			_, _ = conn.Write([]byte("?")) // the read reports it too
			_, err = conn.Read(make([]byte, 1))
		}
		if err == nil {
			t.Fatal("a new connection was served")
		}
	}
	for _, g := range []*harness.Gateway{b.near, b.far} {
		f := b.flow()
		drain := harness.Start(t, "drain", g.Command("drain"))
		harness.Eventually(t, "the drain to begin", func() error {
			if state, err := (admin.Remote{Dir: g.Dir}).Draining(t.Context()); !state.Draining {
				return errors.Join(err, errors.New("not draining"))
			}
			return nil
		})
		wantRefused()
		wantFailedCommand(t, harness.Run(t, g.Command("drain", "--timeout", "1s")), "1 sockets open", "--cancel")
		if drain.Exited() {
			t.Fatal("drain did not wait")
		}
		b.finish(f)
		if state := drain.Wait(); !state.Success() {
			t.Fatalf("drain ended with %v", state)
		}
		wantRefused()
		harness.Output(t, g.Command("drain", "--cancel"))
	}
	b.finish(b.flow())
}
