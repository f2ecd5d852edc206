package e2e

import (
	"net"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

// wantSays runs a command of g, and checks its status and what it prints.
func wantSays(t *testing.T, g *harness.Gateway, command string, code int, parts ...string) string {
	t.Helper()
	result := harness.Run(t, g.Command(command))
	if err := harness.Mentions(result.Stdout+result.Stderr, parts...); err != nil || result.Code != code {
		t.Fatalf("%s ended with status %d, want %d; %v", command, result.Code, code, err)
	}
	return result.Stdout
}

// wantOnlyHealthyGateShut also shows that the plain gate misses the fault.
func wantOnlyHealthyGateShut(t *testing.T, g *harness.Gateway, parts ...string) {
	t.Helper()
	harness.Output(t, g.Command("wait", "--members", "2", "--settled"))
	harness.Eventually(t, "the gate to name the fault", func() error {
		result := harness.Run(t, g.Command("wait", "--members", "2", "--healthy", "--timeout", "1s"))
		wantFailedCommand(t, result, "timed out")
		return harness.Mentions(result.Stderr, parts...)
	})
}

func TestTheHealthyGateSeesAWrongBackendPortAndADrain(t *testing.T) {
	t.Parallel()
	c, backend := harness.NewCluster(t), harness.Address(t)
	c.UseKey()
	a := c.Start("a", "--expose", "pg="+backend)
	c.Start("b")
	c.WaitMembers()

	wantOnlyHealthyGateShut(t, a, backend+", the backend of pg, does not answer", "refused")
	wantSays(t, a, "doctor", 1, backend+", the backend of pg, does not answer", "correct --expose")

	waiting := harness.Start(t, "wait", a.Command("wait", "--healthy"))
	server, err := net.Listen("tcp", backend)
	noError(t, err)
	defer server.Close()
	if state := waiting.Wait(); !state.Success() || len(harness.Links(a.Status(), "b")) == 0 {
		t.Fatalf("the gate ended with %v, and the links are %+v", state, a.Status().Links)
	}
	wantSays(t, a, "doctor", 0, "the backend of pg, takes connections")

	harness.Output(t, a.Command("drain"))
	wantOnlyHealthyGateShut(t, a, "node a is draining")
	wantSays(t, a, "status", 0, "draining", "drain --cancel")
	harness.Output(t, a.Command("drain", "--cancel"))
	harness.Output(t, a.Command("wait", "--healthy"))
}

func TestTheHealthyGateSeesALiveMemberThatCannotLink(t *testing.T) {
	t.Parallel()
	c := clusterOver(t, "tcp")
	c.UseKey()
	a, b := c.Add("a"), c.Add("b")
	// b joins through a's own port. Gossip's packets then pass b's proxy, and links do not.
	a.Seeds = []string{}
	b.Proxy().CutAfter(1)
	a.Start()
	b.Start()
	c.WaitMembers()
	wantOnlyHealthyGateShut(t, a, "cannot link with node b")
}

func TestCommandsSayWhatAGatewayOf010CannotTell(t *testing.T) {
	t.Parallel()
	backend := harness.Address(t)
	g := harness.NewCluster(t).Add("a", "--expose", "pg="+backend)
	g.Build = harness.Released(t, "0.1.0").Build(t)
	g.Start()
	g.Build = harness.Today(t)

	wantFailedCommand(t, harness.Run(t, g.Command("wait", "--healthy", "--timeout", "0")), "release 0.1.0) is too old for --healthy")
	harness.Output(t, g.Command("drain"))
	wantSays(t, g, "status", 0, "drain --cancel", "too old to report its allow rules")
	wantSays(t, g, "doctor", 0, "it is draining", backend+", the backend of pg, does not answer")
}

func TestStatusAndDoctorShowAllowRulesAndWhatWaitsForATakeover(t *testing.T) {
	t.Parallel()
	file := harness.Dir(t) + "/seamgate.yaml"
	rewrite(t, file, "allow: [ecoh=b]")
	a := harness.NewCluster(t).Start("a", "--config", file)
	a.Echo("echo")
	const mistyped = "--allow names the service ecoh"
	for _, command := range []string{"status", "doctor", "reload"} {
		wantSays(t, a, command, 0, mistyped)
	}
	a.WaitLog("a rule limits nothing", mistyped)

	rewrite(t, file, "allow: [echo=b]", "memory: 300MiB")
	harness.Output(t, a.Command("reload"))
	wantSays(t, a, "status", 0, "ALLOWED NODES\necho     b\n", "waits for a takeover (`seamgate upgrade`): memory")
	wantSays(t, a, "doctor", 0, "echo is open to this node and to [b]", "waits for a takeover: memory")
	if s := a.Status(); len(s.Warnings) > 0 {
		t.Errorf("with the name corrected, the warnings are %q", s.Warnings)
	}

	harness.Output(t, a.Command("upgrade"))
	if s := a.Status(); len(s.NeedsTakeover) > 0 || len(s.Allow) != 1 {
		t.Errorf("after the takeover %q waits, and the rules are %+v", s.NeedsTakeover, s.Allow)
	}
}

func TestDoctorDoesNotBlameABackendForItsClientsGateway(t *testing.T) {
	t.Parallel()
	b := newTakeoverBed(t, "tcp")
	b.cluster.UseKey()
	b.cluster.Flags = append(b.cluster.Flags, "--resume-window", "1s")
	b.start()
	conn, err := net.Dial("tcp", b.address)
	noError(t, err)
	defer conn.Close()
	_, err = conn.Write([]byte("?"))
	noError(t, err)
	_, err = conn.Read(make([]byte, 1))
	noError(t, err)

	b.near.Stop(syscall.SIGKILL)
	b.far.WaitStatus("the connection to fail", func(s admin.Status) error { return harness.Mentions(s.Exposes[0].LastError, "resume window") })
	report := wantSays(t, b.far, "doctor", 0, "takes connections", "the last at 20", "the server here was not the cause")
	wantSays(t, b.far, "status", 0, "LAST FAILURE", " ago)")
	if harness.Mentions(report, "check the server") == nil {
		t.Errorf("the backend is blamed:\n%s", report)
	}
}
