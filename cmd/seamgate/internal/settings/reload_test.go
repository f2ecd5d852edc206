package settings

import (
	"fmt"
	"testing"

	"github.com/seamgate/seamgate/internal/admin"
)

func fromYAML(t *testing.T, text string) (Settings, error) {
	t.Helper()
	s := defaults()
	found, err := parseFile("f", []byte(text), s.table())
	for _, err = range append([]error{err}, found.apply(s.table())...) {
		if err != nil {
			break
		}
	}
	return s, err
}

func TestAnAllowListIsReadHoweverItIsWritten(t *testing.T) {
	for text, want := range map[string]string{
		"allow: x=a,b,y=c":            "[x=a,b y=c]",
		"allow: [x=a, b]":             "[x=a,b]",
		"allow:\n- x=a, b\n- y = c":   "[x=a,b y=c]",
		"allow:\n  x: [a, b]\n  y: c": "[x=a,b y=c]",
		"allow:\n  x: a b":            "[x=a,b]",
		// An empty list shuts every other node out; it does not lift the limit.
		"allow:\n  x: []\n  y:": "[x= y=]",
		"allow: x=":             "[x=]",
	} {
		if s, err := fromYAML(t, text); err != nil || fmt.Sprint(s.Allow) != want {
			t.Errorf("%q gave %v and %v, want %s", text, s.Allow, err, want)
		}
	}
	for _, text := range []string{"allow: a,b", "allow:\n  x: [[a]]", "allow:\n  x: {a: b}"} {
		if s, err := fromYAML(t, text); err == nil {
			t.Errorf("%q gave %v", text, s.Allow)
		}
	}
}

func TestAReloadSortsEachChangeByWhatItNeeds(t *testing.T) {
	for _, c := range []struct{ running, loaded, want string }{
		{"", "", "[] [] []"},
		{"", "join: b:1\nallow: x=a\npeer-releases: '> 1'\nlog-level: warn", "[join peer-releases allow log-level] [] []"},
		{"", "name: other\nheartbeat: 2s", "[] [heartbeat] [name]"},
		{"memory: 256MiB", "memory: 256.5MiB", "[] [memory] []"},
		{"key-file: /a", "key-file: /b", "[key-file] [] []"},
		{"key-file: /a", "", "[] [key-file] []"},
		{"", "key-file: /a", "[] [key-file] []"},
	} {
		running, err := fromYAML(t, c.running)
		loaded, loadErr := fromYAML(t, c.loaded)
		if err != nil || loadErr != nil {
			t.Fatal(err, loadErr)
		}
		var r admin.Reload
		running.Reloaded(loaded, &r)
		if got := fmt.Sprint(r.Applied, r.NeedsTakeover, r.NeedsRestart); got != c.want {
			t.Errorf("from %q to %q: got %s, want %s", c.running, c.loaded, got, c.want)
		}
	}
}
