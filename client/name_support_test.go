package client_test

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

// firstRelease is 0.1.0, which knows no lock file, epoch or refusal code.
func firstRelease(t *testing.T) harness.Build {
	t.Helper()
	return harness.Released(t, "0.1.0").Build(t)
}

// behindEachGateway runs test with a gateway process of today, and one of 0.1.0.
func behindEachGateway(t *testing.T, test func(*testing.T, *harness.Gateway)) {
	for name, build := range map[string]func(*testing.T) harness.Build{
		"today": func(t *testing.T) harness.Build { return harness.Today(t) },
		"0.1.0": firstRelease,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := harness.NewCluster(t)
			cluster.UseKey()
			g := cluster.Add("a")
			g.Build = build(t)
			g.Start()
			test(t, g)
		})
	}
}

// serveProcess starts `seamgate serve blocks`, and does not wait for it.
func serveProcess(t *testing.T, build harness.Build, g *harness.Gateway, flags ...string) *harness.Process {
	t.Helper()
	name := "serve-" + build.Name
	for _, flag := range flags {
		name += flag
	}
	return harness.Start(t, name, build.Command(t, append([]string{"serve", "blocks", "--echo", "--dir", g.Dir}, flags...)...))
}

// restartWiped kills the gateway, and starts the next in an empty directory.
func restartWiped(t *testing.T, g *harness.Gateway) {
	t.Helper()
	g.Stop(syscall.SIGKILL)
	noError(t, os.RemoveAll(g.Dir))
	g.Start()
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantErrors(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Fatalf("got %v, want %v", err, target)
		}
	}
}

// loggedClient is a client whose log shows how far it has come.
type loggedClient struct {
	*client.Client
	logs *observer.ObservedLogs
}

func attachLogged(attach func(...client.Option) *client.Client) loggedClient {
	core, logs := observer.New(zap.InfoLevel)
	return loggedClient{attach(client.WithLogger(zap.New(core))), logs}
}

func (c loggedClient) logged(text string) int { return c.logs.FilterMessageSnippet(text).Len() }

func (c loggedClient) waitLogged(t *testing.T, text string, count int) {
	t.Helper()
	testwait.Until(t, "the client logs "+text, func() bool { return c.logged(text) >= count })
}

// standBy starts a Serve of blocks, and returns once that has found the name held.
func (c loggedClient) standBy(t *testing.T, handler client.Handler, option client.ServeOption) <-chan error {
	t.Helper()
	ctx := testbed.Context(t)
	result := async(func() error {
		_, err := c.Serve(ctx, "blocks", handler, option)
		return err
	})
	testwait.Until(t, "the successor waits", func() bool { return c.logged("waiting for the holder") > 0 || len(result) > 0 })
	wantWaiting(t, result)
	return result
}

func async(do func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- do() }()
	return result
}

func wantWaiting(t *testing.T, result <-chan error) {
	t.Helper()
	if len(result) > 0 {
		t.Fatalf("it has stopped waiting, with error %v", <-result)
	}
}

func serveBlocks(t *testing.T, c *client.Client, handler client.Handler, options ...client.ServeOption) *client.Service {
	t.Helper()
	s, err := c.Serve(testbed.Context(t), "blocks", handler, options...)
	noError(t, err)
	return s
}

// answering returns a handler that tells its callers which instance it is.
func answering(text string) client.Handler {
	return func(context.Context, []byte) ([]byte, error) { return []byte(text), nil }
}

func wantAnswer(t *testing.T, c *client.Client, want string) {
	t.Helper()
	if got, err := c.Call(testbed.Context(t), "blocks", []byte("echo")); string(got) != want || err != nil {
		t.Fatalf("got %q and error %v, want %q", got, err, want)
	}
}

// blocker is a handler that returns only when it is let go, whatever its context says.
type blocker struct {
	entered, release chan struct{}
	letGo            func()
}

func newBlocker(t *testing.T) *blocker {
	b := &blocker{entered: make(chan struct{}, 1), release: make(chan struct{})}
	b.letGo = sync.OnceFunc(func() { close(b.release) })
	t.Cleanup(b.letGo)
	return b
}

func (b *blocker) handle(context.Context, []byte) ([]byte, error) {
	b.entered <- struct{}{}
	<-b.release
	return nil, nil
}

// occupy returns the result of a call once that is in the handler.
func (b *blocker) occupy(t *testing.T, caller *client.Client) <-chan error {
	t.Helper()
	result := callAsync(testbed.Context(t), caller, "blocks", nil)
	testbed.Receive(t, b.entered)
	return result
}

// wantStandbyToWait checks that a new standby finds blocks held.
func wantStandbyToWait(t *testing.T, attach func(...client.Option) *client.Client) {
	t.Helper()
	c := attachLogged(attach)
	result := c.standBy(t, testbed.Echo, client.Standby())
	noError(t, c.Close())
	wantErrors(t, testbed.Receive(t, result), client.ErrClosed)
}

// traffic is callers and a sender that never retry, and what the instances of blocks saw of them.
type traffic struct {
	t                 *testing.T
	stop              func()
	answered, ran     atomic.Int64
	sent, nextMessage atomic.Uint64

	mu      sync.Mutex
	running map[int]int // by instance
	overlap bool
}

func (tr *traffic) handler(instance int, handled *atomic.Int64) client.Handler {
	note := func(change int) {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		if tr.running[instance] += change; tr.running[instance] == 0 {
			delete(tr.running, instance)
		}
		tr.overlap = tr.overlap || len(tr.running) > 1
	}
	return func(_ context.Context, msg []byte) ([]byte, error) {
		note(1)
		defer note(-1)
		if len(msg) == 0 {
			tr.ran.Add(1)
			handled.Add(1)
		} else if got, want := binary.BigEndian.Uint64(msg), tr.nextMessage.Add(1)-1; got != want {
			tr.t.Errorf("message %d came where %d was due", got, want)
			tr.nextMessage.Store(got + 1)
		}
		return nil, nil
	}
}

func (tr *traffic) start(callers ...*client.Client) {
	ctx := testbed.Context(tr.t)
	var stopping atomic.Bool
	var workers sync.WaitGroup
	repeat := func(do func() error) {
		workers.Go(func() {
			for !stopping.Load() {
				if err := do(); err != nil {
					tr.t.Error(err)
					return
				}
			}
		})
	}
	for _, c := range slices.Repeat(callers, 2) {
		repeat(func() error {
			_, err := c.Call(ctx, "blocks", nil)
			tr.answered.Add(1)
			return err
		})
	}
	repeat(func() error { return callers[0].Send(ctx, "blocks", numbered(int(tr.sent.Add(1)-1), 1024)) })
	tr.stop = func() {
		stopping.Store(true)
		workers.Wait()
		noError(tr.t, callers[0].Flush(ctx))
		if tr.ran.Load() != tr.answered.Load() || tr.nextMessage.Load() != tr.sent.Load() {
			tr.t.Errorf("%d of %d calls ran, and %d of %d messages", tr.ran.Load(), tr.answered.Load(), tr.nextMessage.Load(), tr.sent.Load())
		}
	}
	tr.t.Cleanup(func() { stopping.Store(true); workers.Wait() })
}

// greet answers each stream with text, and returns why Accept failed.
func greet(l net.Listener, text string) <-chan error {
	return async(func() error {
		for {
			conn, err := l.Accept()
			if err != nil {
				return err
			}
			_, _ = io.WriteString(conn, text) // the dialler checks it
			_ = conn.Close()
		}
	})
}

func greeting(ctx context.Context, c *client.Client) (string, error) {
	conn, err := c.Dial(ctx, "blocks")
	if err != nil {
		return "", err
	}
	defer conn.Close()
	text, err := io.ReadAll(conn)
	return string(text), err
}
