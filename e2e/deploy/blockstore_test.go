package deploy

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

func TestLong_TheBlockStoreLivesThroughRollsOfItsGatewaysAndOfItself(t *testing.T) {
	t.Parallel()
	cluster, disks := harness.NewCluster(t, "--transports", "tcp"), harness.Dir(t)
	program := harness.Today(t).Program(t, "./examples/blockstore")
	blockstore := func(g *harness.Gateway, args ...string) *exec.Cmd {
		return exec.Command(program, append([]string{"-dir", g.Dir, "-replicas", "a,b,c"}, args...)...)
	}
	var replicas []*harness.Process
	for _, node := range []string{"a", "b", "c"} {
		g := cluster.Start(node, "--wire", "1")
		replicas = append(replicas, harness.Start(t, "replica-"+node, blockstore(g, "serve", disks+"/"+node)))
		g.WaitService("blocks")
	}
	cluster.WaitMembers()
	a, b, c := cluster.Gateways[0], cluster.Gateways[1], cluster.Gateways[2]

	writer := harness.Start(t, "exercise", blockstore(a, "exercise"))
	rounds := func() int { return strings.Count(writer.Log(), "blocks agree") }
	progress := func() {
		t.Helper()
		goal := rounds() + 2
		harness.Eventually(t, "a whole round of writes", func() error {
			if writer.Exited() {
				t.Fatalf("the writer ended with %v", writer.Wait())
			}
			return harness.Mentions(writer.Log(), fmt.Sprintf("round %d:", goal))
		})
	}
	progress()
	for _, g := range cluster.Gateways {
		old := g.Process
		g.Start("--takeover", "--wire", "1-2")
		old.Wait()
		progress()
	}
	a.WaitLink(b, "tcp", 2)
	for _, g := range cluster.Gateways {
		g.Restart(syscall.SIGKILL)
		progress()
	}
	a.WaitLink(b, "tcp", 1)
	// Each replica is upgraded twice: with its successor standing by, and by a stop and a start.
	for i, g := range cluster.Gateways {
		successor := harness.Start(t, "standby-"+g.Node, blockstore(g, "serve", disks+"/"+g.Node))
		successor.WaitLog("standing by")
		progress()
		if strings.Contains(successor.Log(), "serving") {
			t.Fatalf("two replicas have the file of %s", g.Node)
		}
		replicas[i].Stop(syscall.SIGTERM)
		successor.WaitLog("serving")
		progress()
		successor.Stop(syscall.SIGTERM)
		replicas[i] = harness.Start(t, "replica-"+g.Node, blockstore(g, "serve", disks+"/"+g.Node))
		progress()
	}
	writer.Stop(syscall.SIGTERM)

	disk := readFile(t, disks+"/a")
	if disk != readFile(t, disks+"/b") || disk != readFile(t, disks+"/c") {
		t.Error("the replicas' files differ")
	}
	for block := range 16 {
		if last := fmt.Sprintf("block %d of round %d\n", block, rounds()); !strings.Contains(disk, last) {
			t.Errorf("the files lack the last write, %q", last)
		}
	}

	write := blockstore(b, "write", "100")
	write.Stdin = strings.NewReader("hello")
	harness.Output(t, write)
	replicas[0].Stop(syscall.SIGTERM)
	if got := harness.Output(t, blockstore(c, "read", "100")); got != "hello"+strings.Repeat("\x00", 4091) {
		t.Errorf("with one replica gone, the block reads as %.20q", got)
	}
	// Nobody expects a successor for a replica that was killed.
	killed := harness.Start(t, "replica-a", blockstore(a, "serve", disks+"/a"))
	killed.WaitLog("serving")
	killed.Stop(syscall.SIGKILL)
	wantFailure(t, harness.Run(t, blockstore(c, "write", "100")), 1, "blocks@a")
}
