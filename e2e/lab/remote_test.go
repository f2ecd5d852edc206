package lab

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRealHostsRunProcessesAndAreLeftClean(t *testing.T) {
	// This ssh takes the lab's five arguments, and runs the script here.
	bin := t.TempDir()
	must(t, os.WriteFile(filepath.Join(bin, "ssh"), []byte("#!/bin/sh\nexec sh -c \"$5\"\n"), 0o755))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	t.Setenv(HostsVariable, "one=127.0.0.1,two=127.0.0.2")
	ctx := t.Context()
	l, err := Start(ctx)
	must(t, err)
	defer l.Close()

	out, err := l.A.Run(ctx, "sh", "-c", "command -v agent; echo why >&2; exit 3")
	if out != l.A.TempDir+"/agent\n" || err == nil || !strings.Contains(err.Error(), "exit status 3") {
		t.Errorf("got %q and %v", out, err)
	}

	signalled := l.B.Start("cat")
	signalled.WriteLine("hello")
	if line, err := signalled.ReadLine(ctx); line != "hello" || err != nil {
		t.Errorf("got %q and %v", line, err)
	}
	signalled.Signal(syscall.SIGTERM)
	if code, err := signalled.Wait(ctx); code != 128+int(syscall.SIGTERM) || err != nil {
		t.Errorf("got %d and %v", code, err)
	}

	line, err := l.B.Start("sh", "-c", "echo $$; exec cat").ReadLine(ctx)
	must(t, err)
	pid, err := strconv.Atoi(line)
	must(t, err)
	must(t, l.Close())
	if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("process %d has outlived the lab: %v", pid, err)
	}
	if _, err := os.Stat(l.B.TempDir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("%s has outlived the lab: %v", l.B.TempDir, err)
	}
}

func TestABadListOfHostsIsRefused(t *testing.T) {
	for _, list := range []string{"one=10.0.0.1", "one,two", "one=10.0.0.1,=10.0.0.2", "one=10.0.0.1,two=storage"} {
		if _, err := parseHosts(list); err == nil || !strings.Contains(err.Error(), HostsVariable) {
			t.Errorf("%q gives %v", list, err)
		}
	}
}
