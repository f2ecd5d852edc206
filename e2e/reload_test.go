package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

func rewrite(t *testing.T, path string, lines ...string) {
	t.Helper()
	noError(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
}

func wantReload(t *testing.T, g *harness.Gateway, applied, needsTakeover []string) {
	t.Helper()
	var report admin.Reload
	noError(t, json.Unmarshal([]byte(harness.Output(t, g.Command("reload", "--json"))), &report))
	if !slices.Equal(report.Applied, applied) || !slices.Equal(report.NeedsTakeover, needsTakeover) {
		t.Fatalf("the reload gave %+v, want %q applied and %q waiting", report, applied, needsTakeover)
	}
}

func TestAReloadAppliesWhatItCanAndNamesWhatNeedsATakeover(t *testing.T) {
	t.Parallel()
	cluster, file := harness.NewCluster(t), filepath.Join(harness.Dir(t), "seamgate.yaml")
	a, b := cluster.Add("a", "--config", file, "--heartbeat", "1s"), cluster.Add("b")
	a.Seeds, b.Seeds = []string{}, []string{}
	rewrite(t, file, "log-level: error")
	a.Start()
	b.Start()
	wantReload(t, a, nil, nil)
	wantNoMember(t, a, "b")
	if log := a.Log(); log != "" {
		t.Fatalf("at level error the log has:\n%s", log)
	}

	// The flag wins over the file, so the heartbeat is no change.
	rewrite(t, file, "join: "+b.Address(), "local-wire: 1", "heartbeat: 5s")
	wantReload(t, a, []string{"join", "log-level"}, []string{"local-wire"})
	a.WaitLog("node has joined")
	noError(t, harness.Mentions(harness.Output(t, a.Command("reload")), "no running setting has changed", "needs a takeover", "local-wire"))
	if got := a.Status().LocalWire; got.Max == 1 {
		t.Fatalf("the local wire is %+v before the takeover", got)
	}

	a.Start("--takeover")
	wantReload(t, a, nil, nil)
	if got := a.Status().LocalWire; got.Max != 1 {
		t.Errorf("the local wire is %+v after the takeover", got)
	}
}

func TestABadFileFailsTheReloadAloudAndChangesNothing(t *testing.T) {
	t.Parallel()
	file, key, next := filepath.Join(harness.Dir(t), "seamgate.yaml"), newClusterKey(t), newClusterKey(t)
	rewrite(t, file)
	a := startKeyed(t, harness.NewCluster(t), "a", key, "--config", file)
	seed := "join: " + harness.Address(t)
	wantNothingChanged := func(reason ...string) {
		t.Helper()
		result := harness.Run(t, a.Command("reload"))
		if result.Code != 1 {
			t.Fatalf("the reload gave %+v, want status 1", result)
		}
		noError(t, harness.Mentions(result.Stderr, append(reason, "nothing has changed")...))
		a.WaitLog(append(reason, "error", "a reload failed")...)
		if s := a.Status(); len(s.Seeds) > 0 || !slices.Equal(harness.Member(s, "a").Keys, []string{key.fingerprint}) {
			t.Errorf("a failed reload left %+v", s)
		}
		wantNoKeyIn(t, result.Stderr+a.Log(), key, next)
	}

	a.writeKeys(next)
	rewrite(t, file, seed, "hartbeat: 2s")
	wantNothingChanged("line 2", "hartbeat")

	rewrite(t, file, seed)
	rewrite(t, a.keyFile, next.line, key.line[:30])
	wantNothingChanged(a.keyFile, "line 2")

	rewrite(t, file, seed, "key-file: "+next.line)
	wantNothingChanged("itself a key")

	rewrite(t, file, seed)
	noError(t, os.Remove(a.keyFile))
	wantNothingChanged("cannot read the key file")

	a.writeKeys(next)
	a.Signal(syscall.SIGHUP)
	a.WaitLog("reloaded", "join", next.fingerprint)
	a.waitKeys([]keyedGateway{a}, next)
}
