package main

import (
	"strings"
	"testing"

	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

func TestShellsAreOfferedNamesAndValues(t *testing.T) {
	a, _ := testbed.Pair(t)
	a.Serve("echo", testbed.Echo)
	a.Serve("blocks", testbed.Echo)
	old := testbed.Start(t, "old", testbed.Join(a))
	testwait.Until(t, "old has joined", func() bool { return a.Member("old").State == admin.Alive })
	old.Stop()
	testwait.Until(t, "old is gone", func() bool { return a.Member("old").State != admin.Alive })

	// The last word is cobra's directive: 4 forbids files, 0 allows them, 16 asks for directories.
	for line, want := range map[string]string{
		"ping --dir DIR ":                 "a b :4",
		"ping --dir DIR b ":               ":4",
		"forget --dir DIR ":               "old :4",
		"call --dir DIR e":                "echo :4",
		"bench --dir DIR index@":          "index@a index@b :4",
		"wait --dir DIR --services echo,": "echo,blocks :4",
		"ping --dir DIR/absent ":          ":4",
		"run --wire ":                     "1 1-2 2 :4",
		"doctor --transports shm,":        "shm,rc shm,tcp :4",
		"run --log-format ":               "console json :4",
		"run --name ":                     ":4",
		"run --config ":                   ":0",
		"run --dir ":                      ":16",
		"status --dir ":                   ":16",
	} {
		var out strings.Builder
		root := newRoot()
		root.SetArgs(strings.Split("__complete "+strings.ReplaceAll(line, "DIR", a.Config.Dir), " "))
		root.SetOut(&out)
		root.SetErr(new(strings.Builder))
		if status, got := execute(root), strings.Join(strings.Fields(out.String()), " "); status != 0 || got != want {
			t.Errorf("%q: status %d, %q; want %q", line, status, got, want)
		}
	}
}

func TestEachShellHasACompletionScript(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish"} {
		if status, script, stderr := invoke(t, "completion "+shell); status != 0 || !strings.Contains(script, "__complete") {
			t.Errorf("%s: status %d, %s", shell, status, stderr)
		}
	}
}
