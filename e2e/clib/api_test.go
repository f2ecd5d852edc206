package clib

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

func goService(ctx context.Context, msg []byte) ([]byte, error) {
	if string(msg) == "describe" {
		_, hasDeadline := ctx.Deadline()
		return nil, client.Errorf(42, "%s %v %v", client.CallerOf(ctx).Node, client.MetadataOf(ctx), hasDeadline)
	}
	return msg, nil
}

func TestLong_TheCasesOnThePublicHeader(t *testing.T) {
	t.Parallel()
	api := program(t, "test/api")
	for _, name := range []string{"sizes", "later-replies", "cancellation", "refusals", "names", "several-nodes", "nesting"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a, b := pair(t)
			noError(t, b.Attach().Handle("go", goService))
			harness.Output(t, exec.Command(api, name, a.Dir, b.Dir))
		})
	}
}

func TestLong_GoCallsCWithEverySizeAndHearsOfItsDeath(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	service := harness.Start(t, "echo", seamgateC(t, b, "serve", "echo", "--echo"))
	b.WaitService("echo")
	request := make([]byte, client.MaxMessageBytes)
	_, _ = rand.Read(request)
	callers := []*client.Client{a.Attach(), b.Attach()}
	for _, c := range callers {
		for _, size := range []int{0, 1, 16384, 16385, 1 << 20, client.MaxMessageBytes} {
			reply, err := c.Call(harness.Context(t), "echo@b", request[:size])
			if err != nil || !bytes.Equal(reply, request[:size]) {
				t.Fatalf("%d bytes from %s came back as %d: %v", size, c.Node(), len(reply), err)
			}
			noError(t, errors.Join(c.Send(harness.Context(t), "echo@b", request[:size]), c.Flush(harness.Context(t))))
		}
	}
	b.WaitStatus("both ends to report their direct link", func(s admin.Status) error {
		if len(s.Clients) != 2 || len(s.Clients[0].Direct) != 1 || len(s.Clients[1].Direct) != 1 {
			return errors.New("one has none")
		}
		return nil
	})
	service.Freeze()
	var call client.Pending
	callers[0].Start(harness.Context(t), &call, "echo@b", nil, nil)
	service.Kill()
	if _, err := call.Wait(); !errors.Is(err, client.ErrOutcomeUnknown) || errors.Is(err, context.DeadlineExceeded) || strings.Contains(err.Error(), "resume window") {
		t.Fatalf("the call ended with %v", err)
	}
}

func TestLong_TheCommandsOfBothLibrariesFailAlike(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	b.Echo("echo")
	for _, target := range []string{"absent@b", "echo@nowhere", "absent@a,b"} {
		fromC, fromGo := harness.Run(t, seamgateC(t, a, "call", target)), harness.Run(t, a.Command("call", target))
		_, textC, _ := strings.Cut(fromC.Stderr, ": ")
		if _, textGo, _ := strings.Cut(fromGo.Stderr, ": "); fromC.Code != 1 || fromGo.Code != 1 || textC != textGo {
			t.Errorf("C says %+v, and Go %+v", fromC, fromGo)
		}
	}
	for _, flags := range [][]string{{"--size", "20KiB"}, {"--one-way"}} {
		out := harness.Output(t, seamgateC(t, a, append([]string{"bench", "echo@b", "--json", "--inflight", "64", "--duration", "100ms"}, flags...)...))
		noError(t, harness.Mentions(out, `"errors": 0`, `"calls_per_second"`, `"p99_us"`))
	}
}

func TestLong_TheSteadyStateAllocatesNothingAndWaitingCostsNothing(t *testing.T) {
	t.Parallel()
	harness.Output(t, exec.Command(program(t, "steady"), harness.NewCluster(t).Start("a").Dir))
}

func TestLong_TheExampleSharesAFileAndAProtocolWithTheGoBlockStore(t *testing.T) {
	t.Parallel()
	g, file := harness.NewCluster(t).Start("a"), harness.Dir(t)+"/blocks"
	store := func(args ...string) *exec.Cmd {
		return exec.Command(harness.Today(t).Program(t, "./examples/blockstore"), append([]string{"-dir", g.Dir}, args...)...)
	}
	inCpp := harness.Start(t, "cpp", exec.Command(program(t, "test/blockstore"), g.Dir, file))
	inCpp.WaitLog("serving")
	write := store("write", "99")
	write.Stdin = strings.NewReader("written through C++")
	harness.Output(t, write)
	exercise := harness.Start(t, "exercise", store("exercise"))
	exercise.WaitLog("round 2:")
	inGo := harness.Start(t, "go", store("serve", file))
	inGo.WaitLog("standing by")
	inCpp.Stop(syscall.SIGTERM)
	inGo.WaitLog("serving")
	exercise.Stop(syscall.SIGTERM)
	noError(t, harness.Mentions(harness.Output(t, store("read", "99")), "written through C++"))
}

func TestLong_ProgramsBuiltFromTheInstalledLibraryRun(t *testing.T) {
	t.Parallel()
	harness.Require(t, "pkg-config", "g++", "nm")
	program(t, "libseamgate.a")
	root, prefix, g := harness.Root(t), harness.Dir(t), harness.NewCluster(t).Start("a")
	g.Echo("echo")
	harness.Output(t, exec.Command("make", "-s", "-C", root, "install", "PREFIX="+prefix))
	build := exec.Command("sh", "-ec", `cp "$0"/libseamgate/test/daemon.c "$0"/libseamgate/test/check.h "$0"/libseamgate/example/blockstore.cpp .
		gcc -Wall -Wextra -Werror daemon.c $(pkg-config --cflags seamgate) -ldl -o daemon
		g++ -std=c++17 -Wall -Wextra -Werror blockstore.cpp $(pkg-config --cflags --libs seamgate) -Wl,-rpath,"$PWD/lib" -o blockstore
		nm -g --defined-only lib/libseamgate.a | awk 'NF == 3 { print $3 }' | sort >static
		nm -D --defined-only lib/libseamgate.so | sed -n 's/.* T \(.*\)@@SEAMGATE_.*/\1/p' | sort >shared
		grep -oE '\bsg_[a-z_]+\(' include/seamgate.h | tr -d '(' | sort -u >declared
		diff declared static >&2
		diff declared shared >&2`, root)
	build.Dir, build.Env = prefix, append(os.Environ(), "PKG_CONFIG_PATH="+prefix+"/lib/pkgconfig")
	harness.Output(t, build)

	replica := harness.Start(t, "blockstore", exec.Command(prefix+"/blockstore", g.Dir, prefix+"/blocks"))
	replica.WaitLog("serving")
	replica.Stop(syscall.SIGTERM)
	// The pipe closes only when the daemon has exited too. It ends itself within a minute.
	out, err := exec.Command(prefix+"/daemon", prefix+"/lib/libseamgate.so.0", g.Dir).CombinedOutput()
	noError(t, errors.Join(err, harness.Mentions(string(out), "called three times")))
}
