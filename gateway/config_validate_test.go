package gateway

import (
	"fmt"
	"strings"
	"testing"
)

func TestEveryFormOfAddressIsJudgedAsInTheFirstRelease(t *testing.T) {
	const (
		badForm = "is not HOST:PORT, such as 10.0.0.1:" + DefaultPort + " or [fd00::1]:" + DefaultPort
		badPort = "is not a number up to 65535"
		badHost = "is neither an IP address nor a host name"
	)
	for address, want := range map[string]string{
		"h:1":                    "h|1",
		"db.example:65535":       "db.example|65535",
		"10.0.0.1:80":            "10.0.0.1|80",
		"[fd00::1]:80":           "fd00::1|80",
		"[fe80::1%eth0]:80":      "fe80::1%eth0|80",
		"[h]:80":                 "h|80",
		"[10.0.0.1]:80":          "10.0.0.1|80",
		":80":                    "|80",
		"[]:80":                  "|80",
		"h:0":                    "h|0",
		":0":                     "|0",
		"h:080":                  "h|80",
		"my_host:80":             "my_host|80",
		"h.:80":                  "h.|80",
		"10.0.0.256:80":          badHost,
		"10.1:80":                badHost,
		"a b:80":                 badHost,
		"h":                      badForm,
		"10.0.0.1":               badForm,
		"fd00::1":                badForm,
		"[fd00::1]":              badForm,
		"fe80::1%eth0":           badForm,
		"::":                     badForm,
		"[h]":                    badForm,
		"":                       badForm,
		"[]":                     badForm,
		"fd00::1:80":             badForm,
		"h:":                     badPort,
		"h:65536":                badPort,
		"h:99999999999999999999": badPort,
		"h:-1":                   badPort,
		"h:+1":                   badPort,
		"h:http":                 badPort,
		"h:0x50":                 badPort,
		"h: 80":                  badPort,
		"a:b:80":                 badForm,
		"[fd00::1":               badForm,
		"[fd00::1]80":            badForm,
		"[h:80]":                 badForm,
		"unix:/p":                badPort,
	} {
		host, port, err := checkHostPort(address)
		got := fmt.Sprint(host, "|", port)
		if err != nil {
			_, got, _ = strings.Cut(err.Error(), fmt.Sprintf("%q ", address))
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", address, got, want)
		}
	}
}
