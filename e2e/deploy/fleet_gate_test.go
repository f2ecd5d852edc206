package deploy

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

// wantRoll checks a roll's steps, its status and what it reports.
func (f *fleet) wantRoll(flags []string, wantSteps string, code int, parts ...string) harness.Result {
	f.t.Helper()
	for _, g := range f.cluster.Gateways {
		if !slices.Contains(g.Status().Services, harness.LoadService) {
			g.Echo(harness.LoadService)
		}
	}
	result, steps := f.roll(flags...)
	if steps != wantSteps {
		f.t.Fatalf("with %q the steps were %q, want %q:\n%s", flags, steps, wantSteps, result.Stderr)
	}
	wantFailure(f.t, result, code, parts...)
	return result
}

func startPair(t *testing.T) (f *fleet, binary string) {
	t.Parallel()
	harness.Require(t, "bash", "timeout")
	build := harness.Today(t).WithoutRace()
	return startFleet(t, build, "a", "b"), build.Seamgate(t)
}

func TestTheFleetScriptGoesBackOnlyWhereItWent(t *testing.T) {
	f, binary := startPair(t)
	refusedBy := func(node string) string {
		return writeScript(t, f.dir+"/not-"+node, `case "$*" in *"--name `+node+` "*) exit 3 ;; esac; exec `+binary+` "$@"`)
	}
	first := refusedBy("a")
	result := f.wantRoll([]string{"--to", first, "--back-to", first}, "wait:a upgrade:a", 1, "a was not taken over", "no node had to go back")
	if strings.Contains(result.Stderr, "went back") || strings.Contains(result.Stderr, "going back failed") {
		t.Errorf("it reports what did not happen:\n%s", result.Stderr)
	}

	const untilB = "wait:a upgrade:a wait:a upgrade:b"
	second := refusedBy("b")
	f.wantRoll([]string{"--to", second, "--back-to", binary}, untilB+" upgrade:a wait:a", 1, "b was not taken over", "went back to "+binary+": a\n")
	result = f.wantRoll([]string{"--to", second, "--back-to", first}, untilB+" upgrade:a", 1, "look at a, where going back failed", "still on "+second+": a\n")
	if strings.Contains(result.Stderr, "went back") {
		t.Errorf("it reports what did not happen:\n%s", result.Stderr)
	}
}

func TestTheFleetScriptStopsAtADrainingNodeAndAtADeadBackend(t *testing.T) {
	f, binary := startPair(t)
	b := f.cluster.Gateways[1]
	b.Echo(harness.LoadService)
	harness.Output(t, b.Command("drain"))
	f.wantRoll([]string{"--to", binary}, "wait:a upgrade:a wait:a", 1, "b is draining", "done: a")

	b.Flags = []string{"--expose", "pg=" + harness.Address(t)}
	b.Restart(syscall.SIGTERM)
	b.WaitService(harness.LoadService)
	noError(t, os.WriteFile(f.dir+"/b/extra", []byte("--timeout 2s"), 0o644))
	f.wantRoll([]string{"--to", binary}, "wait:a upgrade:a wait:a upgrade:b wait:b", 1, "the backend of pg, does not answer", "stopped at b")
}

func TestTheFleetScriptRunsTheHealthCommandAndGatesAgainAfterAPause(t *testing.T) {
	f, binary := startPair(t)
	// It fails once on b, and notes each run.
	health := `echo "$1" >>../checked; [ "$1" = a ] || ! mkdir 'tried once' 2>/dev/null`
	f.wantRoll([]string{"--to", binary, "--health-cmd", health, "--pause", "10ms"}, "wait:a upgrade:a wait:a wait:a upgrade:b wait:b", 0)
	if got := strings.Fields(readFile(t, f.dir+"/checked")); !slices.Equal(got, []string{"a", "a", "a", "b", "b"}) {
		t.Errorf("the command ran on %q", got)
	}

	// The short timeout is for the command alone.
	noError(t, os.WriteFile(f.dir+"/a/extra", []byte("--timeout 1m"), 0o644))
	f.wantRoll([]string{"--to", binary, "--health-cmd", "exec sleep 600", "--timeout", "1s"}, "wait:a", 1,
		"--health-cmd did not succeed on a within 1s", "nothing has changed")
}

func TestTheFleetScriptRollsFromAndTo010WhichLacksTheHealthyGate(t *testing.T) {
	t.Parallel()
	harness.Require(t, "bash")
	old := harness.Released(t, "0.1.0").Build(t)
	f, today := startFleet(t, old, "a"), harness.Today(t).WithoutRace().Seamgate(t)
	// First the command is too old, and then only the gateway.
	const notice = "a is too old for wait --healthy"
	f.wantRoll([]string{"--to", today}, "wait:a wait:a upgrade:a wait:a wait:a", 0, notice)
	f.wantRoll([]string{"--to", old.Seamgate(t), "--seamgate", today}, "wait:a upgrade:a wait:a wait:a", 0, notice)
	f.wantReleases("0.1.0")
}
