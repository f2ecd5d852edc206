package host

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/seamgate/seamgate/internal/keyring"
)

// answering resolves every name to ips, which spaces separate.
func answering(ips string) Resolver {
	return func(_ context.Context, _, name string) (found []netip.Addr, err error) {
		for ip := range strings.FieldsSeq(ips) {
			found = append(found, netip.MustParseAddr(ip))
		}
		if found == nil {
			err = &net.DNSError{Name: name, IsNotFound: true}
		}
		return found, err
	}
}

// wantOne requires one problem that mentions text, or with no text none.
func wantOne(t *testing.T, p Problems, text string, unready bool) {
	t.Helper()
	if text == "" && len(p) > 0 || text != "" && (len(p) != 1 || !strings.Contains(p[0].Problem, text) || p[0].Unready != unready) {
		t.Errorf("found %+v, want %q with unready %v", p, text, unready)
	}
}

func TestALoopbackAnswerIsAdvertisedOnlyWhenNothingElseListens(t *testing.T) {
	for _, test := range []struct{ listen, bound, advertise, answer, want, doubt string }{
		{":1", "[::]:1", "a:2", "192.0.2.1", "192.0.2.1:2", ""},
		{":1", "[::]:1", "a:2", "2001:db8::1 127.0.1.1 192.0.2.1", "192.0.2.1:2", ""},
		{"192.0.2.1:1", "192.0.2.1:1", "a:2", "127.0.1.1", "192.0.2.1:2", "loopback address 127.0.1.1, so peers are told 192.0.2.1:2 instead"},
		{"a:1", "127.0.1.1:1", "", "", "127.0.1.1:1", "--listen a:1 resolves to the loopback address 127.0.1.1"},
		{"127.0.0.1:1", "127.0.0.1:1", "a:2", "192.0.2.1 127.0.0.1", "127.0.0.1:2", ""},
		{":1", "[::]:1", "127.0.0.1:2", "", "127.0.0.1:2", ""},
		{"localhost:1", "127.0.0.1:1", "", "", "127.0.0.1:1", ""},
	} {
		a, err := answering(test.answer).Advertise(t.Context(), test.listen, test.bound, test.advertise)
		if err != nil || a.Address.String() != test.want || !strings.Contains(a.Doubt, test.doubt) || (a.Doubt == "") != (test.doubt == "") {
			t.Errorf("%+v: got %+v, %v", test, a, err)
		}
	}
}

func TestANameThatChangesItsMeaningIsFound(t *testing.T) {
	a, err := answering("192.0.2.1").Advertise(t.Context(), ":1", "[::]:1", "a:1")
	if err != nil {
		t.Fatal(err)
	}
	for answer, want := range map[string]string{
		"192.0.2.9 192.0.2.1": "",
		"127.0.1.1":           "",
		"192.0.2.9":           "--advertise a:1 now resolves to 192.0.2.9, and the gateway still uses 192.0.2.1: run `seamgate upgrade`",
		"":                    "the next start would fail",
	} {
		wantOne(t, answering(answer).CheckNames(t.Context(), a, nil), want, false)
	}
	listeners := []Binding{Bind("--http", "a:2", "192.0.2.1:2"), Bind("--forward", "192.0.2.1:3", "192.0.2.1:3"), Bind("--forward", "/a:b", "unix:/a:b")}
	wantOne(t, answering("192.0.2.9").CheckNames(t.Context(), Advertised{}, listeners), "--http a:2 now resolves to 192.0.2.9", false)
}

func TestANewHostNameMattersOnlyToANodeThatHadTheOld(t *testing.T) {
	wantOne(t, CheckHostName("a", "a", "b"), "set --name a,", false)
	wantOne(t, CheckHostName("a", "a", "a"), "", false)
	wantOne(t, CheckHostName("node", "a", "b"), "", false)
}

func TestAKeyFileThatIsGoneOrChangedIsFound(t *testing.T) {
	path, key := filepath.Join(t.TempDir(), "keys"), keyring.Generate()
	held, _ := keyring.Parse([]byte(key))
	wantOne(t, CheckKeys(t.Context(), path, held), "restore the key file", false)
	for text, want := range map[string]string{key + " # moved": "", keyring.Generate(): "seamgate reload", "junk": "would fail"} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		wantOne(t, CheckKeys(t.Context(), path, held), want, false)
	}
}

func TestAProblemIsLoggedWhenItBeginsAndEnds(t *testing.T) {
	core, logs := observer.New(zap.InfoLevel)
	w, broken := NewWatch(zap.New(core)), false
	look := w.Add(func(context.Context) (p Problems) {
		if broken {
			p.Fail("broken")
		}
		return p
	})
	for _, broken = range []bool{false, true, true, false, false} {
		if look.Once(t.Context()); (w.Readiness() != nil) != broken {
			t.Errorf("broken %v, and readiness says %v", broken, w.Readiness())
		}
	}
	var levels string
	for _, line := range logs.All() {
		levels += fmt.Sprint(line.Level, " ")
	}
	if levels != "warn info " {
		t.Errorf("the log has %v", logs.All())
	}
}
