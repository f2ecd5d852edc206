package membership

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func TestResolveAdvertise(t *testing.T) {
	for _, test := range []struct{ listen, advertise, want string }{
		{"127.0.0.1:7946", "", "127.0.0.1:7946"},
		{"localhost:7946", "", "127.0.0.1:7946"},
		{"[::1]:7946", "", "[::1]:7946"},
		{"[::ffff:10.0.0.1]:7946", "", "10.0.0.1:7946"},
		{":7946", "10.0.0.1", "10.0.0.1:7946"},
		{"[::]:7946", "fd00::1", "[fd00::1]:7946"},
		{"[::]:7946", "[fd00::1]", "[fd00::1]:7946"},
		{"0.0.0.0:7946", "localhost:80", "127.0.0.1:80"},
		{"10.0.0.1:7946", ":80", "10.0.0.1:80"},
	} {
		if got, err := ResolveAdvertise(test.listen, test.advertise); got != test.want || err != nil {
			t.Errorf("%+v: got %q, error %v", test, got, err)
		}
	}
	for _, test := range []struct{ listen, advertise, want string }{
		{"127.0.0.1:0", "", "--listen: \"127.0.0.1:0\" needs a port"},
		{":7946", "10.0.0.1:70000", "needs a port"},
		{":7946", "0.0.0.0", "set --advertise"},
		{":7946", "::", "set --advertise"},
		{"[fe80::1%lo]:7946", "", "set --advertise"},
		{":7946", "a:b:c", "not HOST:PORT"},
	} {
		_, err := ResolveAdvertise(test.listen, test.advertise)
		wantError(t, err, test.want)
	}
}

func TestAWildcardIsNeverAdvertised(t *testing.T) {
	want, noChoice := choosePrivate(hostAddresses())
	for _, listen := range []string{":7946", "0.0.0.0:7946", "[::]:7946"} {
		got, err := ResolveAdvertise(listen, "")
		if noChoice != nil {
			wantError(t, err, "set --advertise")
		} else if got != netip.AddrPortFrom(want, 7946).String() {
			t.Errorf("%s: got %q, error %v", listen, got, err)
		}
	}
}

func TestThePrivateAddressIsChosenWithoutGuessing(t *testing.T) {
	// A star marks the interface of the default route.
	for host, want := range map[string]string{
		"127.0.0.1 172.17.0.1 *10.0.0.5": "10.0.0.5",
		"*203.0.113.1 192.168.0.2":       "192.168.0.2",
		"*fd00::1 100.64.0.9":            "100.64.0.9",
		"::1 fe80::1 fd00::1":            "fd00::1",
		"10.0.0.1 10.1.0.1":              "several private addresses",
		"127.0.0.1 *203.0.113.1":         "no private address",
	} {
		var addresses []hostAddress
		for field := range strings.FieldsSeq(host) {
			text, routed := strings.CutPrefix(field, "*")
			addresses = append(addresses, hostAddress{netip.MustParseAddr(text), routed})
		}
		if ip, err := choosePrivate(addresses); ip.String() != want && !strings.Contains(fmt.Sprint(err), "has "+want) {
			t.Errorf("%s: got %v, error %v", host, ip, err)
		}
	}
	const routes = "Iface\tDestination\tGateway\tFlags\tRefCnt\tUse\tMetric\tMask\n" +
		"docker0\t000011AC\t00000000\t0001\t0\t0\t0\t0000FFFF\neth0\t00000000\t0100000A\t0003\t0\t0\t0\t00000000\n"
	if got := defaultRouteInterfaces(routes); !slices.Equal(got, []string{"eth0"}) {
		t.Errorf("default route on %v", got)
	}
}
