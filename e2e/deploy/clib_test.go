package deploy

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

func TestLong_TheCExampleBuildsFromThePackageByPkgConfigAndServes(t *testing.T) {
	t.Parallel()
	harness.Require(t, "pkg-config", "g++")
	usr, work := unpack(t)+"/usr", harness.Dir(t)
	build := exec.Command("sh", "-ec", `g++ -std=c++17 "$0"/share/doc/seamgate/libseamgate/example/blockstore.cpp \
		$(pkg-config --cflags --libs seamgate) -Wl,-rpath,"$0"/lib -o blockstore`, usr)
	build.Dir, build.Env = work, append(os.Environ(), "PKG_CONFIG_PATH="+usr+"/lib/pkgconfig")
	harness.Output(t, build)

	g := harness.NewCluster(t).Start("a")
	replica := harness.Start(t, "blockstore", exec.Command(work+"/blockstore", g.Dir, work+"/blocks"))
	replica.WaitLog("serving")
	answer := harness.Run(t, exec.Command(usr+"/bin/seamgate-c", "call", "blocks", "--dir", g.Dir))
	noError(t, harness.Mentions(answer.Stderr, "blocks@a: the request is neither a read nor a write"))
	replica.Stop(syscall.SIGTERM)
}
