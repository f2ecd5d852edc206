package harness

import (
	"os"
	"os/exec"
	"testing"
)

// Lacking skips the test for the reason given. With CI=true it fails it
// instead, so that a missing package cannot pass for a success.
func Lacking(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s (with CI=true no test may skip)", reason)
	}
	t.Skip(reason)
}

// Require calls Lacking unless every program is on the PATH.
func Require(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Lacking(t, program+" is not on the PATH: install it, or run `make deps`")
		}
	}
}

// RequireRoot calls Lacking unless the test runs as root.
func RequireRoot(t testing.TB, purpose string) {
	t.Helper()
	if os.Geteuid() != 0 {
		Lacking(t, "only root can "+purpose+": run this test as root")
	}
}
