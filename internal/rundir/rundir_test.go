package rundir

import "testing"

func TestDefaultIsADirectoryThatTheUserCanCreate(t *testing.T) {
	for _, c := range []struct {
		uid              int
		runtimeDir, want string
	}{
		{0, "/run/user/0", "/run/seamgate"},
		{1000, "/run/user/1000", "/run/user/1000/seamgate"},
		{1000, "", "/tmp/seamgate-1000"},
		{1000, "relative", "/tmp/seamgate-1000"},
	} {
		if got := defaultFor(c.uid, c.runtimeDir); got != c.want {
			t.Errorf("defaultFor(%d, %q) = %q, want %q", c.uid, c.runtimeDir, got, c.want)
		}
	}
}
