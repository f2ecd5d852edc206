package deploy

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
)

// firstPackage is built from the source of release 0.1.0.
func firstPackage(t *testing.T) string {
	deb, _ := distOf(t, harness.Released(t, "0.1.0").Build(t).Source(), "0.1.0")
	return deb
}

// Node a has the package, under systemd. Node b has only the binaries.
func TestLong_AClusterGoesFromTheFirstPackageToTodaysAndBackUnderLoad(t *testing.T) {
	t.Parallel()
	harness.RequireRoot(t, "run systemd in namespaces")
	const keyFile = "/etc/seamgate/cluster.key"
	first, today := harness.Released(t, "0.1.0").Build(t), harness.Today(t).WithoutRace()
	oldDeb := firstPackage(t)
	newDeb, _ := dist(t, "")
	number, err := os.ReadFile(source(t, "internal/release/VERSION"))
	noError(t, err)
	m := bootMachine(t, oldDeb, newDeb)
	install := func(deb string) { m.output("dpkg --force-confold --install /packages/" + filepath.Base(deb)) }

	cluster := harness.NewCluster(t)
	key, err := os.ReadFile(cluster.UseKey())
	noError(t, err)
	b := addPeer(t, cluster, m.host)
	b.Build = first
	b.Start()
	install(oldDeb)
	noError(t, os.WriteFile(m.path(keyFile), key, 0o600))
	m.output(fmt.Sprintf(`chown seamgate %s; printf '%%s\n' 'name: a' 'cluster: %s' 'join: %s' 'forward: %s=echo@b' 'key-file: %[1]s' >>%[5]s`,
		keyFile, b.Cluster, peerAddress, forwardAddress, configFile))
	m.output("systemctl enable --now seamgate; seamgate wait --members 2")
	files, invocation := m.output("sha256sum "+configFile+" "+keyFile), m.property("InvocationID")

	a := cluster.Add("a")
	a.Dir = m.path("/run/seamgate")
	load := harness.Load{a.Load(first, []string{harness.LoadService + "@b"}), b.Load(today, []string{harness.LoadService + "@a"})}
	load.Start()
	streamMoves := startStream(t, m.dialForward())
	serving := func(release string) {
		t.Helper()
		load.Progress()
		streamMoves()
		if found := m.waitMain().Release; found != release || m.property("InvocationID") != invocation {
			t.Fatalf("release %s runs in invocation %s, want %s in %s", found, m.property("InvocationID"), release, invocation)
		}
		if now := m.output("sha256sum " + configFile + " " + keyFile); now != files {
			t.Fatalf("the files were\n%s\nand are\n%s", files, now)
		}
	}
	serving("0.1.0")
	for _, step := range []struct {
		deb, release string
		build        harness.Build
	}{{newDeb, strings.TrimSpace(string(number)), today}, {oldDeb, "0.1.0", first}} {
		install(step.deb)
		serving(step.release)
		harness.Output(t, b.Command("upgrade", "--binary", step.build.Seamgate(t)))
		b.Build = step.build
		serving(step.release)
	}
	load.Finish()
}

// startStream has conn echo checked bytes until the test ends. The result waits for more of them.
func startStream(t *testing.T, conn net.Conn) (moves func()) {
	var echoes atomic.Int64
	var running sync.WaitGroup
	ctx, fail := context.WithCancelCause(t.Context())
	t.Cleanup(func() {
		_ = conn.Close()
		running.Wait()
	})
	running.Go(func() {
		random, sent, got := rand.NewChaCha8([32]byte{}), make([]byte, 16<<10), make([]byte, 16<<10)
		for pace := time.Tick(2 * time.Millisecond); ctx.Err() == nil; <-pace {
			_, _ = random.Read(sent)
			_, err := conn.Write(sent)
			if err == nil {
				_, err = io.ReadFull(conn, got)
			}
			if err != nil || string(got) != string(sent) {
				fail(fmt.Errorf("echo %d is wrong, or cut: %w", echoes.Load(), err))
			}
			echoes.Add(1)
		}
	})
	return func() {
		t.Helper()
		goal := echoes.Load() + 10
		harness.Eventually(t, "the forwarded stream to move", func() error {
			if ctx.Err() != nil {
				t.Fatal(context.Cause(ctx))
			}
			if now := echoes.Load(); now < goal {
				return fmt.Errorf("it stands at %d", now)
			}
			return nil
		})
	}
}
