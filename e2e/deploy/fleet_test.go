package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

// remoteShell stands for ssh. A node is a directory, and a file named extra in
// it adds flags to that node's gate.
const remoteShell = `cd "${0%/*}/$1" || exit 255
echo "$1 $2" >>../commands
case $2 in *"'wait'"*) extra=$(cat extra 2>/dev/null) ;; esac
SEAMGATE_DIR=$(readlink run) exec sh -c "$2 $extra"`

type fleet struct {
	t       *testing.T
	cluster *harness.Cluster
	dir     string
	nodes   []string
}

func startFleet(t *testing.T, build harness.Build, nodes ...string) *fleet {
	f := &fleet{t: t, cluster: harness.NewCluster(t), dir: harness.Dir(t), nodes: nodes}
	f.cluster.UseKey()
	writeScript(t, f.dir+"/rsh", remoteShell)
	for _, node := range f.nodes {
		g := f.cluster.Add(node)
		g.Build = build
		g.Start()
		noError(t, os.Mkdir(filepath.Join(f.dir, node), 0o755))
		noError(t, os.Symlink(g.Dir, filepath.Join(f.dir, node, "run")))
	}
	f.cluster.WaitMembers()
	return f
}

// roll runs the script on all nodes, and also returns what it asked of which.
func (f *fleet) roll(flags ...string) (result harness.Result, steps string) {
	f.t.Helper()
	noError(f.t, os.WriteFile(f.dir+"/commands", nil, 0o644))
	common := []string{"--rsh", f.dir + "/rsh", "--seamgate", f.cluster.Gateways[0].Build.Seamgate(f.t),
		"--services=" + harness.LoadService, "--link", "/proc/self/cwd/current"}
	result = harness.Run(f.t, exec.Command(source(f.t, "deploy/seamgate-roll"), slices.Concat(common, flags, f.nodes)...))
	for _, step := range regexp.MustCompile(`(?m)^(\w) '[^']*' '(wait|upgrade)'`).FindAllStringSubmatch(readFile(f.t, f.dir+"/commands"), -1) {
		steps += step[2] + ":" + step[1] + " "
	}
	return result, strings.TrimSpace(steps)
}

func (f *fleet) wantReleases(want string) {
	f.t.Helper()
	var got []string
	for _, g := range f.cluster.Gateways {
		got = append(got, g.Status().Release)
	}
	if strings.Join(got, " ") != want {
		f.t.Fatalf("the releases are %s, want %s", got, want)
	}
}

func TestLong_TheFleetScriptRollsForwardStopsAtAFailureAndGoesBack(t *testing.T) {
	t.Parallel()
	harness.Require(t, "bash")
	const allOld, allNew = "1.0.0 1.0.0 1.0.0 1.0.0 1.0.0", "1.1.0 1.1.0 1.1.0 1.1.0 1.1.0"
	// The takeover's own tests look for races.
	build := harness.Today(t).WithoutRace()
	f := startFleet(t, build.Stamped("1.0.0"), "a", "b", "c", "d", "e")
	older := build.Stamped("1.0.0").Seamgate(t)
	newer := f.dir + `/it's "new" $1`
	noError(t, os.Symlink(build.Stamped("1.1.0").Seamgate(t), newer))
	bad := writeScript(t, f.dir+"/bad", `case "$*" in *--check*) ;; *"--name c "*) exit 3 ;; esac
exec `+build.Stamped("1.1.0").Seamgate(t)+` "$@"`)
	load := harness.AllPairs(f.cluster.Gateways, func(*harness.Gateway) harness.Build { return build })

	roll := func(wantSteps, wantReleases string, flags ...string) harness.Result {
		t.Helper()
		result, steps := f.roll(flags...)
		if steps != wantSteps {
			t.Fatalf("with %q the steps were %q, want %q:\n%s", flags, steps, wantSteps, result.Stderr)
		}
		f.wantReleases(wantReleases)
		load.Progress()
		return result
	}
	wantLinks := func(want ...string) {
		t.Helper()
		for i, node := range f.nodes {
			if got, _ := os.Readlink(filepath.Join(f.dir, node, "current")); got != want[i] {
				t.Fatalf("a cold start of %s would run %q, want %q", node, got, want[i])
			}
		}
	}
	const (
		checks = "upgrade:a upgrade:b upgrade:c upgrade:d upgrade:e"
		untilC = "wait:a upgrade:a wait:a upgrade:b wait:b upgrade:c"
		whole  = untilC + " wait:c upgrade:d wait:d upgrade:e wait:e"
	)

	wantFailure(t, roll(checks, allOld, "--check", "--to", newer), 0)
	wantFailure(t, roll(checks, allOld, "--check", "--to", "/absent"), 1, "not safe on: a b c d e")
	wantFailure(t, roll("wait:a", allOld, "--to", newer, "--members", "6", "--timeout", "100ms"), 1, "nothing has changed")

	wantFailure(t, roll(whole, allNew, "--to", newer), 0)
	wantLinks(newer, newer, newer, newer, newer)
	wantFailure(t, roll(whole, allOld, "--to", older), 0)

	result := roll(untilC, "1.1.0 1.1.0 1.0.0 1.0.0 1.0.0", "--to", bad)
	wantFailure(t, result, 1, "exit status 3", "stopped at c; done: a b; untouched: d e")
	wantLinks(bad, bad, older, older, older)

	// Now c takes the binary and fails its gate, which it does on the way back too.
	noError(t, os.WriteFile(f.dir+"/c/extra", []byte("--services absent --timeout 100ms"), 0o644))
	result = roll(untilC+" wait:c upgrade:c wait:c upgrade:b wait:b upgrade:a wait:a", allOld, "--to", newer, "--back-to", older)
	wantFailure(t, result, 1, "stopped at c", "look at c", "went back")
	wantLinks(older, older, older, older, older)

	load.Finish()
}

func TestTheFleetScriptExplainsWrongUsage(t *testing.T) {
	t.Parallel()
	harness.Require(t, "bash")
	for args, want := range map[string]string{
		"a":                          "--to PATH",
		"--to /new":                  "name the nodes",
		"a --to":                     "--to needs a value",
		"--to new a":                 "must be absolute",
		"--to /new --members many a": "takes a number",
		"--to /new --force a":        "neither a flag nor a node",
		"--to /new.deb --check a":    "not a package",
		"--to /new --pause soon a":   "--pause takes a duration",
		"--to /new --health-cmd true --timeout 5 a": "--timeout takes a duration",
	} {
		cmd := exec.Command(source(t, "deploy/seamgate-roll"), append([]string{"--rsh", "false"}, strings.Fields(args)...)...)
		wantFailure(t, harness.Run(t, cmd), 2, want)
	}
}
