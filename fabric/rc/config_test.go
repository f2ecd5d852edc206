package rc

import (
	"errors"
	"net/netip"
	"strings"
	"testing"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error %q lacks %q", err, part)
		}
	}
}

func TestOpenRefusesBadSettingsAndNamesTheRange(t *testing.T) {
	for want, config := range map[string]Config{
		"retry count is 8: use 0 to 7":     {RetryCount: 8},
		"retry count is -1: use 0 to 7":    {RetryCount: -1},
		"ACK timeout is 32: use 0 to 31":   {AckTimeout: 32},
		"RNR retry count is 8: use 0 to 7": {RNRRetries: 8},
		"class is 256: use 0 to 255":       {TOS: 256},
		"window is 5: use 6 to":            {Window: 5},
		"message size is 100: use 8192 to": {MessageBytes: 100},
		"queue size is 5: use 6 or more":   {CompletionEntries: 5},
		"budget is -1 bytes":               {BudgetBytes: -1},
		"neither IP nor IP:port":           {Address: "storage:7"},
	} {
		_, err := Open(config)
		wantError(t, err, want)
	}
}

func TestAnAddressMayLeaveOutItsPort(t *testing.T) {
	for text, want := range map[string]string{
		"10.0.0.1": "10.0.0.1:0", "10.0.0.1:7": "10.0.0.1:7", "::ffff:10.0.0.1": "10.0.0.1:0",
		"fd00::1": "[fd00::1]:0", "[fd00::1]:7": "[fd00::1]:7",
	} {
		if got, err := parseAddress(text); err != nil || got.String() != want {
			t.Errorf("%s gives %v, %v, want %s", text, got, err, want)
		}
	}
}

func TestAddressesOfNoOneDeviceAreRefused(t *testing.T) {
	for _, ip := range []string{"127.0.0.1", "::1", "0.0.0.0", "::", "fe80::1%eth0"} {
		wantError(t, checkRoutable(netip.MustParseAddr(ip)), ip, "--rc-address")
	}
}

func TestPrivateDataIsFrozenAndMayBePadded(t *testing.T) {
	hello := privateData(verdictHello, 16<<10)
	if want := "SGRC\x00\x00\x00\x40\x00"; string(hello) != want {
		t.Fatalf("hello is %q, want %q", hello, want)
	}
	if got, err := parsePrivate(append(hello, make([]byte, 47)...)); got != 16<<10 || err != nil {
		t.Errorf("padded hello gives %d, %v", got, err)
	}
	for cut := range hello {
		if _, err := parsePrivate(hello[:cut]); !errors.Is(err, errStranger) {
			t.Errorf("%d bytes of a hello give %v", cut, err)
		}
	}
	_, err := parsePrivate(privateData(verdictHello, 100))
	wantError(t, err, "100 bytes")
	_, err = parsePrivate(privateData(200, 16<<10))
	wantError(t, err, "see its status")
}
