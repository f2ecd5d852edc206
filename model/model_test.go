package model

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

// A search is a model, with the flags for its verifier's compiler and run.
type search struct {
	file         string
	compile, run []string
}

var (
	credit   = search{"credit.pml", []string{"-DNP"}, []string{"-l", "-m1000000"}}
	takeover = search{"takeover.pml", []string{"-DSAFETY"}, nil}

	statesStored = regexp.MustCompile(`\d+ states, stored`)
	// Spin exits with status 0, and counts no error, after each of these.
	incomplete = regexp.MustCompile(`(?i)search not completed|search depth too small|out of memory`)
)

func (s search) report(t *testing.T, defines ...string) string {
	t.Helper()
	harness.Require(t, "spin", "gcc")
	dir := t.TempDir()
	source, err := os.ReadFile(s.file)
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, s.file), source, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	var out []byte
	for _, args := range [][]string{
		slices.Concat([]string{"spin"}, defines, []string{"-a", s.file}),
		slices.Concat([]string{"gcc", "-w", "-o", "pan", "pan.c"}, s.compile),
		slices.Concat([]string{"./pan", "-w20"}, s.run),
	} {
		cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
		cmd.Dir = dir
		if out, err = cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
	}
	return string(out)
}

func TestSpinFindsNoFaultInAnyState(t *testing.T) {
	for _, s := range []search{credit, takeover} {
		t.Run(s.file, func(t *testing.T) {
			t.Parallel()
			report := s.report(t)
			if !strings.Contains(report, "errors: 0") || incomplete.MatchString(report) {
				t.Fatal(report)
			}
			t.Log(statesStored.FindString(report))
		})
	}
}

func TestSpinRejectsEachBrokenVariantForItsOwnFault(t *testing.T) {
	for variant, c := range map[string]struct {
		search
		want string
	}{
		"SPEND_LAST_CREDIT":    {credit, "assertion violated bothCanSend"},
		"GRANT_AT_ONCE":        {credit, "non-progress cycle \\(at"},
		"GRANT_BEFORE_RELEASE": {credit, "assertion violated withinReceives"},
		"START_AT_READY":       {takeover, "assertion violated (oneAtATime|stateIsFresh|rightOneWorks)"},
		"THAW_AFTER_GO":        {takeover, "assertion violated (oneAtATime|stateIsFresh|rightOneWorks)"},
		"NEW_TIMES_OUT":        {takeover, "assertion violated rightOneWorks"},
	} {
		t.Run(variant, func(t *testing.T) {
			t.Parallel()
			if report := c.report(t, "-D"+variant); !regexp.MustCompile(c.want).MatchString(report) {
				t.Fatalf("want %q in:\n%s", c.want, report)
			}
		})
	}
}
