package doctor

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/seamgate/seamgate/fabric/shm"
	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/keyring"
	"github.com/seamgate/seamgate/internal/rundir"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newNode(t *testing.T) gateway.Config {
	cfg := gateway.DefaultConfig()
	cfg.Name, cfg.Dir, cfg.Listen = "new", filepath.Join(t.TempDir(), "run"), "127.0.0.1:0"
	return cfg
}

func newKeyFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "cluster.key")
	must(t, os.WriteFile(path, []byte(keyring.Generate()+"\n"), 0o600))
	return path
}

func examine(t *testing.T, cfg gateway.Config) Report {
	t.Helper()
	must(t, cfg.Validate())
	r := Examine(t.Context(), cfg, testbed.Patience)
	for _, f := range r.Findings {
		if (f.Level == OK) != (f.Remedy == "") {
			t.Errorf("a remedy belongs to every finding but a good one: %+v", f)
		}
	}
	return r
}

func want(t *testing.T, r Report, check string, level Level, detail, remedy string) {
	t.Helper()
	if !slices.ContainsFunc(r.Findings, func(f Finding) bool {
		return f.Check == check && f.Level == level && strings.Contains(f.Detail, detail) && strings.Contains(f.Remedy, remedy)
	}) {
		var shown strings.Builder
		r.Write(&shown)
		t.Errorf("no %s of %s says %q and %q:\n%s", level, check, detail, remedy, &shown)
	}
}

func TestASoundHostPassesAndIsLeftAsItWas(t *testing.T) {
	seed, cfg := testbed.Start(t, "seed"), newNode(t)
	testbed.Join(seed)(&cfg)
	r := examine(t, cfg)
	want(t, r, "seeds", OK, "is node seed", "")
	want(t, r, "shm", OK, "", "")
	if _, err := os.Stat(cfg.Dir); r.Count(Failure) > 0 || err == nil || len(seed.Status().Members) != 1 {
		t.Errorf("findings %+v; the directory: %v; the seed's members: %+v", r.Findings, err, seed.Status().Members)
	}
}

func TestEachFaultIsNamedWithItsRemedy(t *testing.T) {
	seed := testbed.Start(t, "seed", func(cfg *gateway.Config) { cfg.Wire.Max = cfg.Wire.Min })
	keyed := testbed.Start(t, "keyed", func(cfg *gateway.Config) { cfg.KeyFile = newKeyFile(t) })
	hangsUp, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer hangsUp.Close()
	go func() {
		for conn, err := hangsUp.Accept(); err == nil; conn, err = hangsUp.Accept() {
			_ = conn.Close()
		}
	}()
	packets, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	defer packets.Close()

	type config = gateway.Config
	absent := gateway.Address{Network: "unix", Address: t.TempDir() + "/absent"}
	taken, join := seed.Config.Listen, testbed.Join(seed)
	for name, c := range map[string]struct {
		change         func(*config)
		check          string
		level          Level
		detail, remedy string
	}{
		"port taken":      {func(c *config) { c.Listen = taken }, "ports", Failure, "listen tcp", "--listen another port"},
		"UDP port taken":  {func(c *config) { c.Listen = packets.LocalAddr().String() }, "ports", Failure, "in use", "ss -lntup"},
		"HTTP port taken": {func(c *config) { c.HTTP = taken }, "ports", Failure, "in use", "--http another port"},
		"file as dir":     {func(c *config) { must(t, os.WriteFile(c.Dir, nil, 0o600)) }, "directory", Failure, "not a directory", "--dir"},
		"open dir":        {func(c *config) { must(t, os.Mkdir(c.Dir, 0o700)); must(t, os.Chmod(c.Dir, 0o777)) }, "directory", Warning, "every user", "chmod o-w"},
		"open key":        {func(c *config) { c.KeyFile = newKeyFile(t); must(t, os.Chmod(c.KeyFile, 0o644)) }, "key", Warning, "0644", "chmod o-rw"},
		"insecure":        {func(c *config) { c.Insecure = true }, "key", Warning, "whoever", "keygen"},
		"other cluster":   {func(c *config) { join(c); c.Cluster = "test" }, "seeds", Failure, "cluster test", "the same --cluster"},
		"other wire":      {func(c *config) { join(c); c.Wire.Min = c.Wire.Max }, "seeds", Failure, "speaks wire 1", "--wire"},
		"name taken":      {func(c *config) { join(c); c.Name = "seed" }, "seeds", Failure, "already runs", "--name"},
		"no key":          {testbed.Join(keyed), "seeds", Failure, "has none", "--key-file"},
		"other key":       {func(c *config) { testbed.Join(keyed)(c); c.KeyFile = newKeyFile(t) }, "seeds", Failure, "key", "--key-file"},
		"no backend":      {func(c *config) { c.Expose = []gateway.Expose{{Service: "pg", Address: absent}} }, "backends", Warning, "backend of pg", "--expose"},
		"idle rule":       {func(c *config) { c.CutUnhealthy = []string{"pg"} }, "settings", Warning, "not exposed", "--expose pg"},
		"idle allow":      {func(c *config) { c.Allow = []gateway.Allow{{Service: "pg"}} }, "settings", Note, "not exposed", "correct the name"},
		"not a gateway":   {func(c *config) { c.Join = []string{hangsUp.Addr().String()} }, "seeds", Warning, hangsUp.Addr().String(), "--join"},
	} {
		cfg := newNode(t)
		c.change(&cfg)
		t.Run(name, func(t *testing.T) { want(t, examine(t, cfg), c.check, c.level, c.detail, c.remedy) })
	}
}

func TestARunningGatewayIsAskedAndKeepsItsPorts(t *testing.T) {
	key := newKeyFile(t)
	a, b := testbed.Pair(t, func(cfg *gateway.Config) { cfg.KeyFile = key })
	r := examine(t, b.Config)
	want(t, r, "ports", OK, "holds the port of --listen", "")
	want(t, r, "members", OK, "2 of 2", "")
	if r.Count(Failure) > 0 {
		t.Errorf("%+v", r.Findings)
	}

	a.Stop()
	a.Config.PeerReleases = ">= 9"
	a.Restart()
	testwait.Until(t, "b knows that it is not wanted", func() bool { return b.Member("a").Problem != "" })
	b.Drain(true)
	onlyDir := gateway.DefaultConfig()
	onlyDir.Dir, onlyDir.KeyFile = b.Config.Dir, newKeyFile(t)
	r = examine(t, onlyDir)
	want(t, r, "members", Failure, "admits only releases", "--peer-releases")
	want(t, r, "gateway", Warning, "draining", "--cancel")
	want(t, r, "key", Warning, "not what the file holds", "reload")
}

func TestAGatewayThatHangsIsAFailure(t *testing.T) {
	cfg := newNode(t)
	must(t, os.Mkdir(cfg.Dir, 0o700))
	silent, err := shm.Listen(rundir.AdminSocket(cfg.Dir))
	must(t, err)
	defer silent.Close()
	r := Examine(t.Context(), cfg, 50*time.Millisecond)
	want(t, r, "gateway", Failure, "does not answer", "SIGQUIT")
	if len(r.Findings) > 1 {
		t.Errorf("the host was judged as if no gateway were there: %+v", r.Findings)
	}
}

func TestRDMAPortsAreReadFromSysfs(t *testing.T) {
	class := t.TempDir()
	port := filepath.Join(class, "mlx5_0", "ports", "1")
	must(t, os.MkdirAll(port, 0o700))
	must(t, os.WriteFile(filepath.Join(port, "state"), []byte("1: DOWN\n"), 0o600))
	if got := rdmaPorts(class); !slices.Equal(got, []string{"mlx5_0 port 1 (down)"}) {
		t.Errorf("got %q", got)
	}
}

func TestAPeersTextDoesNotReachTheTerminal(t *testing.T) {
	var r Report
	r.addMessage("members", Failure, "\x1b[2J: \x1b[2J")
	var shown strings.Builder
	if r.Write(&shown); strings.Count(shown.String(), `\x1b[2J`) != 2 {
		t.Errorf("got %q", &shown)
	}
}

func TestSeedsAreNotBlamedForAKeyThatTheDoctorWasNotGiven(t *testing.T) {
	key := newKeyFile(t)
	_, b := testbed.Pair(t, func(cfg *gateway.Config) { cfg.KeyFile = key })
	cfg := b.Config
	cfg.KeyFile = ""
	r := examine(t, cfg)
	if want(t, r, "seeds", Note, "not asked", "--key-file"); r.Count(Failure) > 0 {
		t.Fatalf("got %+v", r.Findings)
	}
}

func TestAGatewayThatHoldsTheDirectoryWithNoSocketIsNotTakenForNone(t *testing.T) {
	cfg := newNode(t)
	must(t, os.Mkdir(cfg.Dir, 0o700))
	lock, err := os.Create(rundir.LockFile(cfg.Dir))
	must(t, err)
	defer lock.Close()
	want(t, examine(t, cfg), "gateway", Note, "none runs", "")
	must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	want(t, examine(t, cfg), "gateway", Failure, "its admin socket is gone", "restart it")
	if err := gateway.Preflight(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), "has no sockets there") {
		t.Errorf("the preflight gave %v", err)
	}
}
