package hostport

import (
	"errors"
	"fmt"
	"testing"
)

const badForm, badPort = "refused for its form", "refused for its port"

func outcome(host string, port uint16, err error) string {
	switch {
	case errors.Is(err, ErrForm):
		return badForm
	case err != nil:
		return badPort
	}
	return fmt.Sprint(host, "|", port)
}

// The outcomes are those of release 0.1.0: of its forwarder for Split, and of
// its membership for SplitDefault.
func TestEveryFormIsReadAsInTheFirstRelease(t *testing.T) {
	for _, c := range []struct{ text, split, splitDefault string }{
		{"h:1", "h|1", "h|1"},
		{"db.example:65535", "db.example|65535", "db.example|65535"},
		{"10.0.0.1:80", "10.0.0.1|80", "10.0.0.1|80"},
		{"[fd00::1]:80", "fd00::1|80", "fd00::1|80"},
		{"[fe80::1%eth0]:80", "fe80::1%eth0|80", "fe80::1%eth0|80"},
		{"[h]:80", "h|80", "h|80"},
		{"[10.0.0.1]:80", "10.0.0.1|80", "10.0.0.1|80"},
		{":80", "|80", "|80"},
		{"[]:80", "|80", "|80"},
		{"h:0", "h|0", badPort},
		{":0", "|0", badPort},
		{"h:080", "h|80", "h|80"},
		{"my_host:80", "my_host|80", "my_host|80"},
		{"h.:80", "h.|80", "h.|80"},
		{"10.0.0.256:80", "10.0.0.256|80", "10.0.0.256|80"},
		{"10.1:80", "10.1|80", "10.1|80"},
		{"a b:80", "a b|80", "a b|80"},
		{"h", badForm, "h|7"},
		{"10.0.0.1", badForm, "10.0.0.1|7"},
		{"fd00::1", badForm, "fd00::1|7"},
		{"[fd00::1]", badForm, "fd00::1|7"},
		{"fe80::1%eth0", badForm, "fe80::1%eth0|7"},
		{"::", badForm, "::|7"},
		{"[h]", badForm, "h|7"},
		{"", badForm, "|7"},
		{"[]", badForm, "|7"},
		{"fd00::1:80", badForm, "fd00::1:80|7"},
		{"h:", badPort, badPort},
		{"h:65536", badPort, badPort},
		{"h:99999999999999999999", badPort, badPort},
		{"h:-1", badPort, badPort},
		{"h:+1", badPort, badPort},
		{"h:http", badPort, badPort},
		{"h:0x50", badPort, badPort},
		{"h: 80", badPort, badPort},
		{"a:b:80", badForm, badForm},
		{"[fd00::1", badForm, badForm},
		{"[fd00::1]80", badForm, badForm},
		{"[h:80]", badForm, badForm},
		{"unix:/p", badPort, badPort},
	} {
		if got := outcome(Split(c.text)); got != c.split {
			t.Errorf("Split(%q): %s, want %s", c.text, got, c.split)
		}
		if got := outcome(SplitDefault(c.text, 7)); got != c.splitDefault {
			t.Errorf("SplitDefault(%q): %s, want %s", c.text, got, c.splitDefault)
		}
	}
	if got := outcome(SplitDefault("h", 0)); got != badPort {
		t.Errorf("a host with no port and no default: %s", got)
	}
}
