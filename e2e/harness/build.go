package harness

import (
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
)

const (
	gatewayPackage = "./cmd/seamgate"
	loadPackage    = "./internal/load/cmd"
	releaseSymbol  = "github.com/seamgate/seamgate/internal/release.stamped"
)

// Build is one version of the source. Its programs are compiled when first
// asked for, once for each test process.
type Build struct {
	// Name is "today", or the release that the programs are stamped with.
	Name   string
	source string
	stamp  string
	race   bool
	// unchecked leaves the checksum out.
	unchecked bool
}

// Today returns the working tree. It is compiled with the race detector if the
// test was, except for a benchmark.
func Today(t testing.TB) Build {
	t.Helper()
	_, benchmark := t.(*testing.B)
	return Build{Name: "today", source: Root(t), race: buildSetting("-race") == "true" && !benchmark}
}

// Source returns the top folder of the source.
func (b Build) Source() string { return b.source }

// Stamped returns the same source, calling itself another release.
func (b Build) Stamped(release string) Build {
	b.Name, b.stamp = release, release
	return b
}

// WithoutRace returns the same source without the race detector, which would
// multiply a program's memory and CPU time.
func (b Build) WithoutRace() Build {
	b.race = false
	return b
}

// WithoutChecksum returns today's source, changed so that it never offers the checksum.
func (b Build) WithoutChecksum() Build {
	b.Name, b.unchecked = b.Name+"-unchecked", true
	return b
}

// Seamgate returns the path of the seamgate binary.
func (b Build) Seamgate(t testing.TB) string {
	t.Helper()
	return b.Program(t, gatewayPackage)
}

// Command prepares the seamgate binary to run with args.
func (b Build) Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	return exec.Command(b.Seamgate(t), args...)
}

// Program returns the path of a compiled main package, such as "./cmd/seamgate".
// One under ./e2e/internal is today's source on this build's library.
func (b Build) Program(t testing.TB, pkg string) string {
	t.Helper()
	once, _ := programs.LoadOrStore(programKey{b, pkg}, sync.OnceValues(func() (string, error) { return b.compile(pkg) }))
	path, err := once.(func() (string, error))()
	must(t, err)
	return path
}

type programKey struct {
	build Build
	pkg   string
}

var (
	// programs maps a programKey to the function that compiles it once.
	programs sync.Map
	// programJanitor sweeps when the test process ends.
	programJanitor = sync.OnceValues(startJanitor)
)

func (b Build) compile(pkg string) (string, error) {
	j, err := programJanitor()
	if err != nil {
		return "", err
	}
	path := filepath.Join(j.dir, fmt.Sprintf("%s-race-%t", b.Name, b.race), pkg)
	// Without DWARF the link takes half the time; tracebacks do not need it.
	ldflags := "-w"
	if b.stamp != "" {
		ldflags += " -X " + releaseSymbol + "=" + b.stamp
	}
	flags, tag, err := b.guestFlags(pkg, j.dir)
	if err != nil {
		return "", err
	}
	if b.unchecked {
		added := map[string]string{filepath.Join(b.source, "negotiate/without_checksum.go"): filepath.Join(b.source, "e2e/harness/testdata/without_checksum.go")}
		if flags, err = b.overlayFlags(pkg, j.dir, added); err != nil {
			return "", err
		}
	}
	flags = append(flags, "-buildvcs=false", fmt.Sprintf("-race=%t", b.race),
		"-tags="+strings.Trim(buildSetting("-tags")+","+tag, ","), "-ldflags="+ldflags, "-o", path, pkg)
	_, err = tool(b.source, "go", append([]string{"build"}, flags...)...)
	return path, err
}

// buildSetting returns a flag with which the test itself was compiled.
func buildSetting(key string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == key {
				return setting.Value
			}
		}
	}
	return ""
}

// Root returns the top directory of the working tree.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := findRoot()
	must(t, err)
	return dir
}

var findRoot = sync.OnceValues(func() (string, error) {
	root, err := tool("", "go", "list", "-m", "-f", "{{.Dir}}", "github.com/seamgate/seamgate")
	if err != nil {
		return "", err
	}
	// `go test` reuses a result until a file that the test opened has changed, and
	// it does not see what a compiler started by the test reads.
	return root, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return nil
	})
})

// tool runs a short-lived program in dir and returns its output, trimmed.
func tool(dir, program string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%v: %w: %s", cmd, err, strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSpace(string(out)), nil
}
