package main

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/seamgate/seamgate/internal/keyring"
	"github.com/seamgate/seamgate/internal/release"
	"github.com/seamgate/seamgate/negotiate"
)

func invoke(t *testing.T, line string) (status int, stdout, stderr string) {
	t.Setenv("SEAMGATE_DIR", t.TempDir())
	var out, errOut strings.Builder
	root := newRoot()
	root.SetArgs(strings.Fields(line))
	root.SetIn(strings.NewReader(""))
	root.SetOut(&out)
	root.SetErr(&errOut)
	return execute(root), out.String(), errOut.String()
}

func TestExitStatusTellsWrongUsageFromFailure(t *testing.T) {
	for _, c := range []struct {
		line   string
		status int
		want   string
	}{
		{"stauts", exitUsage, "status"},
		{"status --jsno", exitUsage, "seamgate status --help"},
		{"run --check --join a b", exitUsage, "written with commas"},
		{"run --check --rc-retry-count 8", exitUsage, "use 0 to 7"},
		{"run --check --rc-tos 256", exitUsage, "use 0 to 255"},
		{"run --check --listen 0.0.0.0:7470", exitUsage, "--key-file"},
		{"run --check --config absent.yaml", exitUsage, "absent.yaml"},
		{"call", exitUsage, "expected one target"},
		{"send a@b@c", exitUsage, "SERVICE@NODE"},
		{"call echo --timeout 5", exitUsage, "a number and a unit"},
		{"serve echo", exitUsage, "--echo"},
		{"serve echo@a --echo", exitUsage, "holds '@'"},
		{"bench echo --size 65MiB", exitUsage, "at most 64MiB"},
		{"bench echo --inflight 0", exitUsage, "--inflight"},
		{"wait --services echo@b", exitUsage, "on this node"},
		{"status", exitFailed, "no gateway runs in " + os.TempDir()},
		{"wait --timeout 50ms", exitFailed, "timed out after 50ms"},
		{"call echo --timeout 50ms", exitFailed, "no gateway answers in " + os.TempDir()},
	} {
		if status, stdout, stderr := invoke(t, c.line); status != c.status || stdout != "" || !strings.Contains(stderr, c.want) {
			t.Errorf("%s: status %d, stdout %q, stderr %q; want %d and %q", c.line, status, stdout, stderr, c.status, c.want)
		}
	}
}

func TestCheckCreatesNothing(t *testing.T) {
	status, _, stderr := invoke(t, "run --check --name a")
	if entries, err := os.ReadDir(os.Getenv("SEAMGATE_DIR")); status != 0 || err != nil || len(entries) > 0 {
		t.Errorf("status %d, %s; the directory holds %v, %v", status, stderr, entries, err)
	}
}

func TestKeygenPrintsANewKeyEachTime(t *testing.T) {
	_, first, _ := invoke(t, "keygen")
	_, second, _ := invoke(t, "keygen")
	if _, err := keyring.Parse([]byte(first)); err != nil || first == second {
		t.Errorf("got %q and %q, %v", first, second, err)
	}
}

func TestVersionDescribesThisBuild(t *testing.T) {
	_, stdout, _ := invoke(t, "version --json")
	var got build
	err := json.Unmarshal([]byte(stdout), &got)
	if err != nil || got.Release != release.Version() || got.Wire != negotiate.Supported() || len(got.Transports) < 2 {
		t.Errorf("got %s, %v", stdout, err)
	}
}

func TestEveryCommandAndFlagIsInTheReference(t *testing.T) {
	page := func(name string) string {
		data, err := os.ReadFile("../../docs/" + name)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	commands, configuration := page("commands.md"), page("configuration.md")
	for _, cmd := range newRoot().Commands() {
		if cmd.Hidden {
			continue
		}
		_, section, found := strings.Cut(commands, "\n## "+cmd.Name()+"\n")
		if !found || cmd.Example == "" {
			t.Errorf("%s needs a section in commands.md, and an example in its help", cmd.Name())
		}
		section, _, _ = strings.Cut(section, "\n## ")
		if cmd.Name() == "run" || cmd.Name() == "doctor" {
			section += configuration
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if !regexp.MustCompile("[ `]--" + flag.Name + "[ `]").MatchString(section) {
				t.Errorf("%s --%s is not in the reference", cmd.Name(), flag.Name)
			}
		})
	}
}
