package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/cmd/seamgate/internal/doctor"
	"github.com/seamgate/seamgate/internal/testbed"
)

func TestDoctorsExitStatusFollowsItsFindings(t *testing.T) {
	taken := testbed.Start(t, "a").Config.Listen
	for _, c := range []struct {
		flags   string
		status  int
		mention string
	}{
		{"--listen 127.0.0.1:0 --insecure", 0, "keygen"},
		{"--listen " + taken, exitFailed, "address already in use"},
		{"--key-file absent.key", exitUsage, "absent.key"},
		{"--http 9470", exitUsage, "such as 127.0.0.1:9470"},
	} {
		status, stdout, _ := invoke(t, "doctor --json --timeout 1m "+c.flags)
		var report doctor.Report
		err := json.Unmarshal([]byte(stdout), &report)
		if err != nil || status != c.status || (report.Count(doctor.Failure) == 0) != (status == 0) || !strings.Contains(stdout, c.mention) {
			t.Errorf("%s: status %d, want %d and %q; %v\n%s", c.flags, status, c.status, c.mention, err, stdout)
		}
	}
}
