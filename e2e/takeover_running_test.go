package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

func TestUpgradeWithNoBinaryRunsTheOneThatIsRunning(t *testing.T) {
	t.Parallel()
	harness.Require(t, "cp")
	b := newTakeoverBed(t, "tcp")
	b.cluster.UseKey()
	installed := harness.Dir(t) + "/seamgate"
	harness.Output(t, exec.Command("cp", b.near.Build.Seamgate(t), installed))
	b.near.Process = harness.Start(t, "gateway-a", exec.Command(installed, b.near.RunCommand().Args[1:]...))
	b.far.Start()
	b.near.WaitMembers(b.far)
	b.cluster.WaitMembers()
	f := b.flow()

	takeOver := func(wantWarning bool) {
		t.Helper()
		before := b.near.Status()
		var result admin.Upgrade
		noError(t, json.Unmarshal([]byte(harness.Output(t, b.near.Command("upgrade", "--json"))), &result))
		if !result.TakenOver || result.ToPID == before.PID || result.ToRelease != before.Release || (result.Warning != "") != wantWarning {
			t.Fatalf("from process %d, the upgrade reports %+v", before.PID, result)
		}
		// These are what ps, pgrep and the journal go by.
		for file, want := range map[string]string{"comm": "seamgate\n", "cmdline": installed + "\x00run\x00"} {
			got, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", result.ToPID, file))
			noError(t, err)
			noError(t, harness.Mentions(string(got), want))
		}
		f.progress()
	}
	takeOver(false)
	noError(t, os.Rename(wrapperScript(t, "exit 3"), installed))
	takeOver(true)
	noError(t, os.Remove(installed))
	takeOver(true)

	if result := harness.Run(t, b.near.Command("upgrade", "--binary", "")); result.Code != 2 {
		t.Errorf("an empty --binary, as from a variable that is not set, gives %+v", result)
	}
	b.finish(f)
}

func TestUpgradeWithNoBinaryWorksOnEarlierReleases(t *testing.T) {
	t.Parallel()
	for _, release := range harness.Releases(t)[1:] { // the first has no takeover
		g := harness.NewCluster(t).Add("a")
		g.Build = release.Build(t)
		g.Start()
		harness.Output(t, harness.Today(t).Command(t, "upgrade", "--dir", g.Dir))
		if s := g.Status(); s.PID == g.PID() || s.Release != release.Name {
			t.Errorf("process %d runs release %s, after process %d ran %s", s.PID, s.Release, g.PID(), release.Name)
		}
	}
}
