package harness

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// roleVariable makes the test binary play a test that goes wrong.
const roleVariable = "HARNESS_ROLE"

func play(role string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], "-test.run=^TestRole$", "-test.v")
	cmd.Env = []string{roleVariable + "=" + role}
	return cmd
}

// TestRole is the other process of the tests below, and does nothing by itself.
func TestRole(t *testing.T) {
	switch os.Getenv(roleVariable) {
	case "abandon":
		cmd := exec.Command("sh", "-c", `sleep 600 & echo "$0" $!; wait`, Dir(t))
		cmd.Stdout = os.Stdout
		Start(t, "parent", cmd).Wait()
	case "watch a crash":
		Start(t, "child", play("crash")).Wait()
	case "crash":
		panic("on purpose")
	case "watch a race":
		Start(t, "child", play("race")).Wait()
	case "race":
		shared, done := 0, make(chan struct{})
		go func() { shared++; close(done) }()
		shared++
		<-done
	case "lack":
		Require(t, "no-such-program")
	}
}

func TestAKilledTestLeavesNoDescendantAndNoFile(t *testing.T) {
	r, w := pipe(t)
	cmd := play("abandon")
	cmd.Stdout = w
	test := Start(t, "test", cmd)
	var dir string
	var grandchild int
	for lines := bufio.NewScanner(r); grandchild == 0 && lines.Scan(); {
		_, _ = fmt.Sscanf(lines.Text(), "%s %d", &dir, &grandchild)
	}
	_, err := os.Stat(dir)
	must(t, errors.Join(err, syscall.Kill(grandchild, 0)))

	test.Stop(syscall.SIGKILL)
	Eventually(t, "the clean-up", func() error {
		if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", grandchild)); err == nil && !strings.Contains(string(stat), ") Z ") {
			return fmt.Errorf("the grandchild lives: %s", stat)
		}
		if _, err := os.Stat(filepath.Dir(dir)); err == nil {
			return errors.New("the directory is there")
		}
		return nil
	})
}

func TestTroubleInAnotherProcessFailsTheTest(t *testing.T) {
	cases := map[string]string{"watch a crash": "child.log shows a crash"}
	if Today(t).race {
		cases["watch a race"] = "reported a data race"
	}
	for role, want := range cases {
		if result := Run(t, play(role)); result.Code != 1 || !strings.Contains(result.Stdout, want) {
			t.Errorf("%s: want a failure with %q, got %+v", role, want, result)
		}
	}
}

func TestAMissingProgramSkipsExceptInCI(t *testing.T) {
	for setting, want := range map[string]string{"CI=": "--- SKIP", "CI=true": "--- FAIL"} {
		cmd := play("lack")
		cmd.Env = append(cmd.Env, setting)
		must(t, Mentions(Run(t, cmd).Stdout, want, "no-such-program is not on the PATH"))
	}
}

func TestReleasesAreRowsOfNameAndCommit(t *testing.T) {
	got, err := parseReleases("# name commit\n\n0.1.0 abc # first\n0.2.0\tdef\n")
	if want := []Release{{"0.1.0", "abc"}, {"0.2.0", "def"}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, bad := range []string{"# nothing\n", "0.1.0\n", "0.1.0 abc def\n"} {
		if _, err := parseReleases(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestTheProxyCutsAtTheByteGiven(t *testing.T) {
	backend, err := net.Listen("tcp", Address(t))
	must(t, err)
	defer backend.Close()
	proxy := NewProxy(t, backend.Addr().String())
	proxy.CutAfter(5)
	near, err := net.Dial("tcp", proxy.Address)
	must(t, err)
	defer near.Close()
	far, err := backend.Accept()
	must(t, err)
	defer far.Close()

	_, err = io.WriteString(near, "0123456789")
	must(t, err)
	got, err := io.ReadAll(far)
	if string(got) != "01234" || !errors.Is(err, syscall.ECONNRESET) || proxy.Cuts() != 1 {
		t.Errorf("got %q and %v after %d cuts", got, err, proxy.Cuts())
	}
}

func TestNetworkFaultsDropPacketsUntilHealed(t *testing.T) {
	n := NewNetwork(t)
	a, b := n.AddHost(), n.AddHost()
	var from, to net.PacketConn
	must(t, a.Do(func() (err error) { from, err = net.ListenPacket("udp", a.IP+":1"); return err }))
	defer from.Close()
	must(t, b.Do(func() (err error) { to, err = net.ListenPacket("udp", b.IP+":1"); return err }))
	defer to.Close()
	send := func(text string) {
		_, err := from.WriteTo([]byte(text), to.LocalAddr())
		must(t, err)
	}
	passes := func(text string) {
		send(text)
		arrived := make(chan string, 1)
		go func() {
			buf := make([]byte, 100)
			size, _, _ := to.ReadFrom(buf)
			arrived <- string(buf[:size])
		}()
		if got := Receive(t, text, arrived); got != text {
			t.Fatalf("got %q, want %q", got, text)
		}
	}

	n.Block(b, a)
	passes("against a one-way block")
	for name, fault := range map[string]func(){
		"cut":       b.Cut,
		"partition": func() { n.Partition([]*Host{b}, []*Host{a}) },
		"loss":      func() { n.Lose(99); n.Block(a, b) },
	} {
		before := n.DroppedPackets()
		fault()
		send("during the " + name)
		Eventually(t, "a drop", func() error {
			if n.DroppedPackets() == before {
				return errors.New("none is counted")
			}
			return nil
		})
		n.Heal()
		passes("after the " + name)
	}
}
