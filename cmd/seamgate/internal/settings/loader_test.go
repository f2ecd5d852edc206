package settings

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/spf13/pflag"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/negotiate"
)

func load(t *testing.T, file string, environ []string, args ...string) (Settings, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "seamgate.yaml")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	loader := NewLoader(flags)
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	return loader.Load(append(environ, "SEAMGATE_CONFIG="+path))
}

func sample(t testing.TB) string {
	data, err := os.ReadFile("testdata/sample.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestFileMeansTheSameHoweverItWasSaved(t *testing.T) {
	want := defaults()
	want.Name, want.Cluster, want.Dir, want.Listen, want.Insecure = "store-1", "prod", "/run/seamgate", "10.0.0.1:7480", true
	want.Join = []string{"store-2:7480", "[fd00::3]:7470"}
	want.Wire, want.Transports = negotiate.Range{Min: 1, Max: 1}, []fabric.Transport{fabric.Shm, fabric.TCP}
	want.PeerReleases = ">= 0.1, != 0.3.1"
	want.Expose = []gateway.Expose{{Service: "redis", Address: gateway.Address{Network: "tcp", Address: "127.0.0.1:6379"}}}
	want.Forward = []gateway.Forward{{
		Address: gateway.Address{Network: "unix", Address: "/run/nbd.sock"}, Target: ident.Target{Service: "nbd", Node: "store-2"},
	}}
	want.SocketMode, want.Heartbeat, want.MemoryBytes, want.RCRetryCount = 0o660, 500*time.Millisecond, 512<<20, 6

	text := sample(t)
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	swap := func(from, to string) string {
		if !strings.Contains(text, from) {
			t.Fatalf("the sample lacks %q", from)
		}
		return strings.ReplaceAll(text, from, to)
	}
	for name, file := range map[string]string{
		"plain":            text,
		"CRLF and BOM":     "\ufeff" + swap("\n", "\r\n"),
		"UTF-16":           string(wide),
		"trailing space":   swap("\n", " \n"),
		"document markers": "---\n" + text + "---\n",
		"empty values":     text + "advertise:\nkey-file: ''\n",
		"quoted wire":      swap("wire: 1", `wire: "1-1"`),
		"v before wire":    swap("wire: 1", "wire: v1"),
		"short size":       swap("512MiB", "512M"),
		"spaced size":      swap("512MiB", "0.5 GiB"),
		"spaced duration":  swap("500ms", "0.5 s"),
		"yes":              swap("true", "Yes"),
		"mode with no 0":   swap("0660", "660"),
		"list in one line": swap("[shm, tcp]", "shm, TCP"),
		"seed with a port": swap("- store-2\n", "- store-2:7480\n"),
		"pair as an item":  swap("  redis: ", "  - redis="),
		"mapping as item":  swap("  redis: ", "  - redis: "),
	} {
		if got, err := load(t, file, nil); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v\n got %+v\nwant %+v", name, err, got, want)
		}
	}
}

func TestFlagsWinOverVariablesAndVariablesOverTheFile(t *testing.T) {
	s, err := load(t, "name: file\ncluster: file\nheartbeat: 3s\njoin: [f1, f2]\ninsecure: true\n",
		[]string{"SEAMGATE_NAME=variable", "SEAMGATE_CLUSTER=\"variable\"\r", "SEAMGATE_JOIN=v1,v2", "SEAMGATE_HEARTBEAT="},
		"--name", "early", "--name", "flag", "--join", "a:1,b:2", "--join", "c:3", "--insecure=false")
	if err != nil || s.Name != "flag" || s.Cluster != "variable" || s.Heartbeat != 3*time.Second || s.Insecure {
		t.Errorf("got %+v, %v", s, err)
	}
	if !slices.Equal(s.Join, []string{"a:1", "b:2", "c:3"}) {
		t.Errorf("the flags' list did not replace the others: %v", s.Join)
	}
}

func TestEverySettingReadsItsOwnDefaultFromEachSource(t *testing.T) {
	want := defaults()
	for _, row := range want.table() {
		text := row.value.String()
		for origin, try := range map[string]func() (Settings, error){
			"flag":     func() (Settings, error) { return load(t, "", nil, "--"+row.name+"="+text) },
			"variable": func() (Settings, error) { return load(t, "", []string{variableFor(row.name) + "=" + text}) },
			"file":     func() (Settings, error) { return load(t, row.name+": "+text, nil) },
		} {
			if got, err := try(); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s %q as a %s: got %+v, %v", row.name, text, origin, got, err)
			}
		}
	}
}

func TestAddressWithNoPortTakesThatOfListen(t *testing.T) {
	s, err := load(t, "", nil, "--insecure", "--listen", "[::]:9000", "--advertise", "fd00::1", "--join", "a, [fd00::2],10.0.0.3,b:1,")
	want := []string{"a:9000", "[fd00::2]:9000", "10.0.0.3:9000", "b:1"}
	if err != nil || s.Advertise != "[fd00::1]:9000" || !slices.Equal(s.Join, want) {
		t.Errorf("got %q, %q, %v", s.Advertise, s.Join, err)
	}
	s, err = load(t, "", nil, "--listen", "::1")
	if err != nil || s.Listen != "[::1]:"+gateway.DefaultPort {
		t.Errorf("got %q, %v", s.Listen, err)
	}
}

func TestMistakeIsNamedWithItsLineAndRemedy(t *testing.T) {
	for file, want := range map[string]string{
		"name: a\r\n\r\nhartbeat: 1s\r\n":  `line 3: unknown key "hartbeat": the nearest is "heartbeat"`,
		"resume_window: 1s":                `the nearest is "resume-window"`,
		"key: /etc/key":                    `the nearest is "key-file"`,
		"Name: a":                          `the nearest is "name"`,
		"name: a\nname: b":                 "line 2: name is set on line 1 already",
		"name: a\n---\nname: b":            "line 3: name is set on line 1 already",
		"```yaml\nname: a\n```":            "line 1 is a Markdown fence",
		"\nname: a b":                      "line 2: name: the node name",
		"name=a":                           "key: value",
		"name:a\ncluster: b":               "line 1 is not `key: value`",
		"join:\n\t- a":                     "line 2 is indented with a tab",
		"name: a\nlisten: [::1]:7470":      "line 2 has a value that starts with [",
		"peer-releases: >= 0.2":            "put it in quotes",
		"peer-releases: != 0.3.1":          "needs quotes",
		"# caf\xe9\nname: a":               "save the file as UTF-8",
		"wire: [1, 2]":                     "wire: expected one value",
		"wire: 99":                         "line 1: wire: this build speaks",
		"resume-window: 60":                "give a number and a unit",
		"memory: lots":                     "is not a size",
		"memory: 256":                      "256 bytes are too few",
		"socket-mode: 0680":                "not an octal mode",
		"insecure: maybe":                  "neither true nor false",
		"listen: 7470":                     "127.0.0.1:7470 for loopback",
		"join: tcp://a:7470":               "is not HOST or HOST:PORT",
		"join: a b":                        "is not HOST or HOST:PORT",
		"expose: 127.0.0.1:6379=redis":     "is not SERVICE=ADDR",
		"expose: redis=/run/redis.sock":    "unix:PATH",
		"forward: redis@b=127.0.0.1:6380":  "is not ADDR=TARGET",
		"log-level: loud\nlog-format: xml": "line 2: log-format: unknown format",
	} {
		if _, err := load(t, file, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
	_, err := load(t, "", []string{"SEAMGATE_MEMORY=x"}, "--heartbeat", "y")
	if err == nil || !strings.Contains(err.Error(), `SEAMGATE_MEMORY: "x"`) || !strings.Contains(err.Error(), `--heartbeat: "y"`) {
		t.Errorf("got %v, want both origins", err)
	}
}

func TestOnlyANearlyRightVariableDrawsAWarning(t *testing.T) {
	got := Misspelt([]string{"SEAMGATE_KEYFILE=k", "SEAMGATE_NAME=a", "SEAMGATE_PORT=tcp://x", "SEAMGATE_SERVICE_HOST=x"})
	if len(got) != 1 || !strings.Contains(got[0], "did you mean SEAMGATE_KEY_FILE") {
		t.Errorf("got %q", got)
	}
}

func TestSizesAreBinaryUnlessTheUnitSaysOtherwise(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "64B": 64, "4k": 4096, "256Mi": 256 << 20, "256 mib": 256 << 20, "256MB": 256e6, "1.5G": 3 << 29,
		"": -1, "1.5": -1, "-1M": -1, "1,5G": -1, "M": -1, "99999999T": -1,
	} {
		if got, err := ParseSize(text); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("ParseSize(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
}

func FuzzFileIsReadOrRefusedWithItsPath(f *testing.F) {
	for _, seed := range []string{sample(f), "join: &a [*a]", "expose: {[a]: {b: c}}", "? [a]\n: b", "memory: 1e999", "listen: '['", "\xff\xfe"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s := defaults()
		found, err := parseFile("f.yaml", data, s.table())
		for _, err := range append(found.apply(s.table()), err) {
			if err != nil && !strings.HasPrefix(err.Error(), "f.yaml: ") {
				t.Errorf("the error does not say where: %v", err)
			}
		}
		s.completePorts()
		s.KeyFile = "" // the input must not choose a file to open
		if err := s.Validate(); err != nil && !strings.HasPrefix(err.Error(), "--") {
			t.Errorf("the error names no flag: %v", err)
		}
	})
}
