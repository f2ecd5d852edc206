//go:build lab

package rc

import (
	"strings"
	"testing"
)

func TestTheTransportPassesItsOwnTestsOnADevice(t *testing.T) {
	s := newScene(t)
	before := s.packets(s.a)
	out, err := s.a.Run(s.ctx, "env", "SEAMGATE_RC_ADDRESS="+s.a.IP, "rc.test", "-test.v", "-test.timeout", patience.String())
	t.Log(out) // the error quotes only its end
	s.must(err)
	if strings.Contains(out, "--- SKIP") || !strings.Contains(out, "--- PASS: TestLinksKeepTheContract ") {
		t.Error("not every test ran")
	}
	if s.a.IsGuest() && s.packets(s.a) == before {
		t.Error("the device saw no packet")
	}
}
