package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

// pipeInto runs a command on g with the input given, and checks its exit status
// and what its standard error mentions.
func pipeInto(t *testing.T, g *harness.Gateway, input []byte, line string, status int, mentions ...string) string {
	t.Helper()
	cmd := g.Command(strings.Fields(line)...)
	cmd.Stdin = bytes.NewReader(input)
	result := harness.Run(t, cmd)
	if err := harness.Mentions(result.Stderr, mentions...); err != nil || result.Code != status {
		t.Errorf("%s: status %d, want %d; %v\n%s", line, result.Code, status, err, result.Stderr)
	}
	return result.Stdout
}

func TestCommandsReachServicesOnAnotherNode(t *testing.T) {
	cluster := harness.NewCluster(t)
	a, b := cluster.Start("a"), cluster.Start("b")
	echo := b.Echo("echo")
	pipeInto(t, a, nil, "wait --members 2", 0)

	binary := make([]byte, 1<<20)
	_, _ = rand.Read(binary)
	for _, msg := range [][]byte{nil, binary} {
		if reply := pipeInto(t, a, msg, "call echo@b", 0); reply != string(msg) {
			t.Errorf("a request of %d bytes got a different reply of %d", len(msg), len(reply))
		}
	}
	pipeInto(t, a, make([]byte, client.MaxMessageBytes+1), "call echo@b", 1, "64 MiB", "nothing was sent")

	handled := make(chan string, 1)
	service := b.Attach()
	if err := errors.Join(
		service.Handle("inbox", func(_ context.Context, msg []byte) ([]byte, error) { handled <- string(msg); return nil, nil }),
		service.Handle("broken", func(context.Context, []byte) ([]byte, error) { return nil, errors.New("disk \x1b[2J full") }),
		service.Handle("stuck", func(ctx context.Context, _ []byte) ([]byte, error) { <-ctx.Done(); return nil, ctx.Err() }),
		service.Handle("liar", func(context.Context, []byte) ([]byte, error) { return []byte("no"), nil }),
	); err != nil {
		t.Fatal(err)
	}
	pipeInto(t, a, []byte("note"), "send inbox@b", 0)
	if len(handled) != 1 || <-handled != "note" {
		t.Error("send returned before its message was handled")
	}
	pipeInto(t, a, nil, "call broken@b", 1, `disk \x1b[2J full`)
	pipeInto(t, a, nil, "call stuck@b --timeout 300ms", 1, "deadline")
	pipeInto(t, a, nil, "send absent@b", 1, "absent")
	pipeInto(t, a, nil, "bench liar@b", 1, "differs from the request")

	var measured map[string]float64
	out := pipeInto(t, a, nil, "bench echo@b --size 4KiB --inflight 4 --duration 300ms --json", 0)
	if err := json.Unmarshal([]byte(out), &measured); err != nil {
		t.Fatal(err)
	}
	for _, key := range []string{"calls", "errors", "calls_per_second", "p50_us", "p99_us", "max_us"} {
		if value, ok := measured[key]; !ok || (value == 0) != (key == "errors") {
			t.Errorf("bench gave a wrong %s: %s", key, out)
		}
	}

	if err := harness.Mentions(pipeInto(t, b, nil, "status", 0), "2 of 2 nodes alive", "LINK TO", "echo"); err != nil {
		t.Error(err)
	}
	echo.Stop(syscall.SIGTERM)
}

func TestWaitOutlastsAMissingGatewayAndSaysWhatItLacks(t *testing.T) {
	a := harness.NewCluster(t).Add("a")
	waiting := harness.Start(t, "wait", a.Command("wait", "--services", "echo"))
	a.Start()
	pipeInto(t, a, nil, "wait --members 2 --services echo --timeout 2s", 1, "1 of 2 members", "service echo is not attached")
	if waiting.Exited() {
		t.Fatal("wait ended before the service was attached")
	}
	a.Echo("echo")
	if state := waiting.Wait(); !state.Success() {
		t.Errorf("wait ended with %v", state)
	}
}

func TestGatewayRunsFromAFileOutlivesSIGHUPAndStopsCleanlyOnSIGINT(t *testing.T) {
	build, dir := harness.Today(t), harness.Dir(t)
	config := filepath.Join(dir, "seamgate.yaml")
	if err := os.WriteFile(config, []byte("\ufeffname: filed\r\nlisten: 127.0.0.1:0\r\nlog-format: json\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	environ := append(os.Environ(), "SEAMGATE_DIR="+filepath.Join(dir, "run"))
	run, wait, status := build.Command(t, "run", "--config", config), build.Command(t, "wait"), build.Command(t, "status", "--json")
	run.Env, wait.Env, status.Env = environ, environ, environ

	process := harness.Start(t, "filed", run)
	harness.Output(t, wait)
	process.Signal(syscall.SIGHUP)
	process.WaitLog("reloaded")
	var got admin.Status
	if err := json.Unmarshal([]byte(harness.Output(t, status)), &got); err != nil || got.Node != "filed" || got.PID != process.PID() {
		t.Errorf("got %+v, %v", got, err)
	}
	process.Stop(syscall.SIGINT)
	for line := range strings.Lines(process.Log()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("this line of the log is not JSON: %s", line)
		}
	}
}
