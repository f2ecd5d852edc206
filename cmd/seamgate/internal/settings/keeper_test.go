package settings

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"go.uber.org/zap/zapcore"

	"github.com/seamgate/seamgate/internal/rundir"
)

func loadKeeper(t *testing.T, text, args string, environ ...string) (Settings, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "seamgate.yaml")
	flags := pflag.NewFlagSet("keep", pflag.ContinueOnError)
	loader := NewKeeperLoader(flags)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := flags.Parse(strings.Fields(args)); err != nil {
		t.Fatal(err)
	}
	return loader.Load(append([]string{"SEAMGATE_CONFIG=" + path}, environ...))
}

func TestTheKeeperFindsItsDirectoryAsTheGatewayDoes(t *testing.T) {
	for _, c := range []struct{ file, variable, args, want string }{
		{"", "", "", rundir.Default()},
		{"dir: /file", "", "", "/file"},
		{"dir: /file", `"/variable"`, "", "/variable"},
		{"dir: /file", "/variable", "--dir /flag", "/flag"},
	} {
		if s, err := loadKeeper(t, c.file, c.args, "SEAMGATE_DIR="+c.variable); err != nil || s.Dir != c.want {
			t.Errorf("%+v: got %q, %v", c, s.Dir, err)
		}
	}
}

func TestTheKeeperMindsOnlyItsOwnSettings(t *testing.T) {
	const others = "of-a-later-release: [1, 2]\nmemory: much\nkey-file: /absent\n"
	s, err := loadKeeper(t, others+"log-level: warn\nlog-format: json\n", "", "SEAMGATE_WIRE=none")
	if err != nil || s.LogLevel != zapcore.WarnLevel || s.LogFormat != "json" {
		t.Errorf("got %v and %q, %v", s.LogLevel, s.LogFormat, err)
	}
	for text, want := range map[string]string{"log-level: loud": "line 4", "dir: /a\ndir: /b": "keep one", "dir: [": "seamgate.yaml"} {
		if _, err := loadKeeper(t, others+text, ""); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "unknown key") {
			t.Errorf("%q: got %v, want %q alone", text, err, want)
		}
	}
}
