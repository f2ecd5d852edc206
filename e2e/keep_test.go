package e2e

import (
	"os"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

func TestKeepReadsTheGatewaysFileAndOutlivesSIGHUP(t *testing.T) {
	t.Parallel()
	g := harness.NewCluster(t).Start("a")
	if result := harness.Run(t, g.Command("wait", "--keeper", "--timeout", "50ms")); result.Code != 1 {
		t.Errorf("with no keeper, wait gives %+v", result)
	}
	file := harness.Dir(t) + "/seamgate.yaml"
	if err := os.WriteFile(file, []byte("name: a\nlog-format: json\ndir: "+g.Dir+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	keeper := harness.Start(t, "keeper", harness.Today(t).Command(t, "keep", "--config", file))
	harness.Output(t, g.Command("wait", "--keeper"))
	keeper.Signal(syscall.SIGHUP)
	g.Restart(syscall.SIGKILL)
	harness.Output(t, g.Command("wait", "--keeper"))
	keeper.WaitLog(`"msg":"the gateway has gone"`)
	if err := harness.Mentions(harness.Output(t, g.Command("status")), "keeper      attached"); err != nil {
		t.Error(err)
	}
	keeper.Signal(syscall.SIGTERM)
	if state := keeper.Wait(); !state.Success() {
		t.Errorf("it ended with %v", state)
	}
}
