package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

// postgresUser is nobody. PostgreSQL refuses to run as root.
const postgresUser = 65534

// postgres is a server, and the /primary of whatever manages it, such as Patroni.
type postgres struct {
	t                 *testing.T
	bin, dir, address string
	manager           *httptest.Server

	mu      sync.Mutex
	primary bool
	// asked counts the health requests since primary was last set.
	asked int
}

func newPostgres(t *testing.T) *postgres {
	harness.Require(t, "psql", "pgbench")
	// Debian keeps the server's programs off the PATH.
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if path, err := exec.LookPath("initdb"); err == nil && len(found) == 0 {
		found = []string{path}
	}
	if len(found) == 0 {
		harness.Lacking(t, "initdb is missing: install postgresql, or run `make deps`")
	}
	p := &postgres{t: t, bin: filepath.Dir(found[len(found)-1]), dir: harness.Dir(t), address: harness.Address(t)}
	if os.Geteuid() == 0 {
		noError(t, os.Chown(p.dir, postgresUser, postgresUser))
	}
	p.manager = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.asked++
		if !p.primary {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(p.manager.Close)
	return p
}

func (p *postgres) setPrimary(primary bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.primary, p.asked = primary, 0
}

func (p *postgres) waitAsked(times int) {
	p.t.Helper()
	harness.Eventually(p.t, "health requests", func() error {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.asked < times {
			return fmt.Errorf("there were %d of %d", p.asked, times)
		}
		return nil
	})
}

// command prepares one of the server's programs on its data directory.
func (p *postgres) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(p.bin, program), append([]string{"-D", p.dir}, args...)...)
	cmd.Dir = p.dir
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: postgresUser, Gid: postgresUser}}
	}
	return cmd
}

// start names the server, so that a session can ask which one it has reached.
func (p *postgres) start(name string) {
	server := harness.Start(p.t, "postgres-"+name, p.command("postgres", "-h", "127.0.0.1", "-p", portOf(p.address), "-k", "",
		"-c", "cluster_name="+name, "-c", "fsync=off", "-c", "shared_buffers=16MB", "-c", "dynamic_shared_memory_type=mmap"))
	// SIGKILL would leave a System V segment behind.
	p.t.Cleanup(func() { server.Stop(syscall.SIGQUIT) })
	wantRow(p.t, p.address, "show cluster_name", name)
}

func databaseURL(address string) string { return "postgresql://postgres@" + address + "/postgres" }

func psql(address, query string) *exec.Cmd {
	return exec.Command("psql", "-XAtq", "-c", query, databaseURL(address))
}

// wantRow waits until a query gives want.
func wantRow(t *testing.T, address, query, want string) {
	t.Helper()
	harness.Eventually(t, query, func() error {
		if result := harness.Run(t, psql(address, query)); strings.TrimSpace(result.Stdout) != want {
			return fmt.Errorf("want %s, have %+v", want, result)
		}
		return nil
	})
}

func TestLong_AForwardFollowsAPostgreSQLSwitchover(t *testing.T) {
	t.Parallel()
	const sessions = 4
	old, next := newPostgres(t), newPostgres(t)
	harness.Output(t, old.command("initdb", "--username", "postgres", "--auth", "trust", "--no-sync", "--no-locale"))
	old.start("old")
	old.setPrimary(true)

	cluster, forward := clusterOver(t, "tcp"), harness.Address(t)
	cluster.UseKey()
	host := func(node string, p *postgres) *harness.Gateway {
		return cluster.Start(node, "--expose", "pg="+p.address, "--health", "pg="+p.manager.URL+"/primary", "--cut-unhealthy", "pg")
	}
	a, b, c := host("a", old), host("b", next), cluster.Start("c", "--forward", forward+"=pg@*")
	cluster.WaitMembers()
	boots := func() []string { return []string{a.Status().Boot, b.Status().Boot, c.Status().Boot} }
	before := boots()

	harness.Output(t, exec.Command("pgbench", "--initialize", "--quiet", databaseURL(forward)))
	harness.Output(t, next.command("pg_basebackup", "--dbname", databaseURL(old.address), "--write-recovery-conf", "--checkpoint", "fast", "--no-sync"))
	next.start("next")
	wantRow(t, old.address, "select state from pg_stat_replication", "streaming")
	// A standby is unfit, which must not hold up a roll.
	harness.Output(t, b.Command("wait", "--healthy"))
	wantSays(t, b, "status", 0, "unfit: ", "503")
	wantSays(t, b, "doctor", 0, "pg is unfit")

	pgbench := func(flags ...string) *exec.Cmd {
		return exec.Command("pgbench", slices.Concat([]string{"--no-vacuum", "--client", strconv.Itoa(sessions)}, flags, []string{databaseURL(forward)})...)
	}
	const countSessions = "select count(*) from pg_stat_activity where application_name = 'pgbench'"
	load := harness.Start(t, "pgbench", pgbench("--time", "300", "--rate", "100"))
	wantRow(t, old.address, countSessions, strconv.Itoa(sessions))
	wantRow(t, next.address, "select count(*) >= 50 from pgbench_history", "t")
	if load.Exited() {
		t.Fatalf("pgbench ended before the switchover, with %v", load.Wait())
	}

	// The old primary stays up and takes writes, so only its gateway can end their sessions.
	harness.Output(t, next.command("pg_ctl", "promote", "--wait"))
	old.setPrimary(false)
	next.setPrimary(true)
	old.waitAsked(3)
	next.waitAsked(3)

	// From here on nothing that concerns a gateway is waited for, or tried twice.
	if open := a.Status().Exposes[0].Connections; open != 0 {
		t.Errorf("%d connections stay on the old primary", open)
	}
	for range 2 * sessions {
		if name := strings.TrimSpace(harness.Output(t, psql(forward, "show cluster_name"))); name != "next" {
			t.Fatalf("a new connection has reached the server %q", name)
		}
	}
	if state := load.Wait(); state.Success() {
		t.Error("the first pgbench did not see its connections cut")
	}
	wantRow(t, old.address, countSessions, "0")

	history := func(p *postgres) int {
		rows, err := strconv.Atoi(strings.TrimSpace(harness.Output(t, psql(p.address, "select count(*) from pgbench_history"))))
		noError(t, err)
		return rows
	}
	onOld, onNext := history(old), history(next)
	harness.Output(t, pgbench("--transactions", "10", "--connect"))
	if toOld, toNext := history(old)-onOld, history(next)-onNext; toOld != 0 || toNext != 10*sessions {
		t.Errorf("of %d transactions, %d went to the new primary and %d to the old", 10*sessions, toNext, toOld)
	}
	if now := boots(); !slices.Equal(now, before) {
		t.Errorf("the boots were %q, and are %q", before, now)
	}
}
