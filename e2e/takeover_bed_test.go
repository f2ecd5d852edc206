package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

// takeoverBed is two gateways between the test's clients and its echo server.
// Neither is started yet.
type takeoverBed struct {
	t         *testing.T
	cluster   *harness.Cluster
	near, far *harness.Gateway
	address   string
	// endings has how each of the server's connections ended; nil is a clean end.
	endings chan error
}

func newTakeoverBed(t *testing.T, transport string) *takeoverBed {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	noError(t, err)
	t.Cleanup(func() { _ = server.Close() })
	b := &takeoverBed{t: t, cluster: clusterOver(t, transport), address: harness.Address(t), endings: make(chan error, 64)}
	b.near = b.cluster.Add("a", "--forward", b.address+"=echo@b")
	b.far = b.cluster.Add("b", "--expose", "echo="+server.Addr().String())
	go func() {
		for {
			conn, err := server.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				// Not by splice, which hides whether it was a reset.
				_, err := io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn})
				b.endings <- err
			}()
		}
	}()
	return b
}

func startTakeoverBed(t *testing.T) *takeoverBed {
	b := newTakeoverBed(t, "tcp")
	b.start()
	return b
}

func (b *takeoverBed) start() {
	b.near.Start()
	b.far.Start()
	b.cluster.WaitMembers()
}

// echoFlow is one connection that always has bytes on their way, and checks
// each one that comes back.
type echoFlow struct {
	t      *testing.T
	conn   *net.TCPConn
	rounds atomic.Int64
	stop   atomic.Bool
	ended  chan error
}

func (b *takeoverBed) flow() *echoFlow {
	b.t.Helper()
	conn, err := net.Dial("tcp", b.address)
	noError(b.t, err)
	f := &echoFlow{t: b.t, conn: conn.(*net.TCPConn), ended: make(chan error, 1)}
	var running sync.WaitGroup
	running.Go(func() { f.ended <- f.run() })
	b.t.Cleanup(func() { _ = conn.Close(); running.Wait() })
	f.progress()
	return f
}

func (f *echoFlow) run() error {
	const roundBytes = 24 << 10
	data, got := noise(1, 2*roundBytes), make([]byte, roundBytes)
	// The pace leaves the processors to the gateways.
	pace := time.NewTicker(time.Millisecond)
	defer pace.Stop()
	for ; !f.stop.Load(); <-pace.C {
		sent := data[f.rounds.Load()%roundBytes:][:roundBytes]
		_, err := f.conn.Write(sent)
		if err == nil {
			_, err = io.ReadFull(f.conn, got)
		}
		if err != nil {
			return err
		}
		if !bytes.Equal(got, sent) {
			return fmt.Errorf("round %d came back changed", f.rounds.Load())
		}
		f.rounds.Add(1)
	}
	if err := f.conn.CloseWrite(); err != nil {
		return err
	}
	if rest, err := io.ReadAll(f.conn); err != nil || len(rest) > 0 {
		return fmt.Errorf("%d bytes too many, and then %v", len(rest), err)
	}
	return nil
}

// progress waits for a whole round that begins after the call.
func (f *echoFlow) progress() {
	f.t.Helper()
	goal := f.rounds.Load() + 2
	harness.Eventually(f.t, "the stream to move", func() error {
		if len(f.ended) > 0 {
			f.t.Fatalf("the stream was cut: %v", <-f.ended)
		}
		if f.rounds.Load() < goal {
			return errors.New("it stands still")
		}
		return nil
	})
}

// finish requires a clean end, at the client and at the server.
func (b *takeoverBed) finish(f *echoFlow) {
	b.t.Helper()
	f.progress()
	f.stop.Store(true)
	noError(b.t, harness.Receive(b.t, "the client's end", f.ended))
	noError(b.t, harness.Receive(b.t, "the server's end", b.endings))
}

func wantResetError(t *testing.T, whose string, ended <-chan error) {
	t.Helper()
	if err := harness.Receive(t, whose+" end", ended); !errors.Is(err, syscall.ECONNRESET) && !errors.Is(err, syscall.EPIPE) {
		t.Fatalf("%s stream ended with %v, want a reset", whose, err)
	}
}

// takeOverByHand runs `run --takeover`, and requires that the old process exits 0.
func takeOverByHand(t *testing.T, g *harness.Gateway, flags ...string) {
	t.Helper()
	old := g.Process
	g.Start(append(flags, "--takeover")...)
	if state := old.Wait(); !state.Success() {
		t.Fatalf("the old process ended with %v", state)
	}
}

func upgradeTo(t *testing.T, g *harness.Gateway, binary string, flags ...string) (result admin.Upgrade) {
	t.Helper()
	output := harness.Output(t, g.Command(append([]string{"upgrade", "--json", "--binary", binary}, flags...)...))
	noError(t, json.Unmarshal([]byte(output), &result))
	return result
}

func wantFailedCommand(t *testing.T, result harness.Result, parts ...string) {
	t.Helper()
	if err := harness.Mentions(result.Stderr, parts...); err != nil || result.Code != 1 {
		t.Fatalf("status %d, %v:\n%s", result.Code, err, result.Stderr)
	}
}

// wrapperScript returns a program that runs body, with $real naming seamgate
// and $checking set during a preflight.
func wrapperScript(t *testing.T, body string) string {
	path := harness.Dir(t) + "/wrapper"
	text := fmt.Sprintf("#!/bin/sh\nreal=%s\ncase \"$*\" in *--check*) checking=1;; esac\n%s\n", harness.Today(t).Seamgate(t), body)
	// A fork by another test would inherit the open file, and make it busy.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	noError(t, os.WriteFile(path, []byte(text), 0o755))
	return path
}
