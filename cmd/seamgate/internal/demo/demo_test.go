package demo

import (
	"strings"
	"testing"

	"github.com/seamgate/seamgate/internal/load"
)

func TestWrongCountsFailTheDemo(t *testing.T) {
	var out strings.Builder
	err := conclude(&out, []load.Report{{
		Sent:     map[string]load.Sent{"load@b": {Calls: 5, Messages: 8}},
		Received: map[string]load.Received{"b": {Calls: 5, Messages: 8, Repeated: 2}},
	}})
	if err == nil || !strings.Contains(out.String(), "repeated       2\n") || strings.Contains(out.String(), "arrived once") {
		t.Errorf("got %v after:\n%s", err, &out)
	}
}
