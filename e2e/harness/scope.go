package harness

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

const (
	tailLines = 40
	// keepVariable names a directory that gets the whole logs of failed tests.
	keepVariable = "E2E_LOGS"
)

var crashLine = regexp.MustCompile(`(?m)^(panic: |fatal error: |SIG[A-Z]+: )`)

// scopes maps each running testing.TB to its *scope.
var scopes sync.Map

// A scope is everything that one test has made.
type scope struct {
	t       testing.TB
	janitor *janitor
	// crashesOnPurpose is set once a process has been sent SIGQUIT.
	crashesOnPurpose atomic.Bool

	mu        sync.Mutex
	processes []*Process
	held      []io.Closer
}

func scopeOf(t testing.TB) *scope {
	t.Helper()
	if s, ok := scopes.Load(t); ok {
		return s.(*scope)
	}
	j, err := startJanitor()
	must(t, err)
	s := &scope{t: t, janitor: j}
	scopes.Store(t, s)
	t.Cleanup(s.end)
	must(t, os.Mkdir(s.logDir(), 0o755))
	return s
}

// Dir returns a new private directory whose path is short enough for sockets.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp(scopeOf(t).janitor.dir, "")
	must(t, err)
	return dir
}

func (s *scope) logDir() string { return filepath.Join(s.janitor.dir, "logs") }

// hold closes c after the test's processes have ended.
func (s *scope) hold(c io.Closer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = append(s.held, c)
}

// environment keeps the developer's own settings away from the processes.
func (s *scope) environment() []string {
	var env []string
	for _, setting := range os.Environ() {
		if !strings.HasPrefix(setting, "SEAMGATE_") && !strings.HasPrefix(setting, "NOTIFY_SOCKET=") {
			env = append(env, setting)
		}
	}
	// Reports go to files, since a killed process has no exit status to tell of them.
	return append(env, "GORACE=atexit_sleep_ms=0 log_path="+filepath.Join(s.logDir(), "race"))
}

func (s *scope) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	// All stop before any dies, so that no log ends in news of the clean-up.
	for _, p := range s.processes {
		p.freeze()
	}
	for _, p := range s.processes {
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
	s.inspectLogs()
	s.janitor.sweep()
	for _, c := range s.held {
		_ = c.Close()
	}
	scopes.Delete(s.t)
}

// quitDump is all that a process prints after SIGQUIT, up to the next one's first line. It can hold a
// fatal error of its own: the runtime cannot always unwind a stack that is inside the race detector.
var quitDump = regexp.MustCompile(`(?ms)SIGQUIT: quit$.*?(^--- |\z)`)

func (s *scope) inspectLogs() {
	entries, err := os.ReadDir(s.logDir())
	if err != nil {
		s.t.Errorf("read the logs: %v", err)
	}
	var tails strings.Builder
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(s.logDir(), entry.Name()))
		if err != nil {
			s.t.Errorf("read a log: %v", err)
		}
		if strings.HasPrefix(entry.Name(), "race.") {
			s.t.Errorf("process %s reported a data race:\n%s", strings.TrimPrefix(entry.Name(), "race."), content)
			continue
		}
		if s.crashesOnPurpose.Load() {
			content = quitDump.ReplaceAll(content, []byte("the test has sent SIGQUIT\n$1"))
		}
		if at := crashLine.FindIndex(content); at != nil {
			lines := strings.SplitAfter(string(content[at[0]:]), "\n")
			s.t.Errorf("%s shows a crash:\n%s", entry.Name(), strings.Join(lines[:min(len(lines), tailLines)], ""))
		}
		tails.WriteString("\n==> " + entry.Name() + " <==\n" + tail(string(content)))
	}
	if !s.t.Failed() || tails.Len() == 0 {
		return
	}
	s.t.Logf("the ends of the logs (set %s=DIR to keep them whole):%s", keepVariable, &tails)
	if keep := os.Getenv(keepVariable); keep != "" {
		to := filepath.Join(keep, s.t.Name(), filepath.Base(s.janitor.dir))
		if err := os.CopyFS(to, os.DirFS(s.logDir())); err != nil {
			s.t.Errorf("keep the logs: %v", err)
			return
		}
		s.t.Logf("the whole logs are in %s", to)
	}
}

func tail(log string) string {
	lines := strings.SplitAfter(log, "\n")
	return strings.Join(lines[max(0, len(lines)-tailLines):], "")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
