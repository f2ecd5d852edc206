package health

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// verdict words the outcome of one check.
func verdict(err error) string {
	switch {
	case err == nil:
		return "yes"
	case errors.As(err, new(refusal)):
		return "no"
	}
	return "unclear"
}

func TestOnlyTheStatusOfTheURLItselfCounts(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/primary", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/empty", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	mux.HandleFunc("/standby", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	mux.Handle("/moved", http.RedirectHandler("/primary", http.StatusFound))
	mux.HandleFunc("/long-head", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Filler", strings.Repeat("x", 2*maxHeaderBytes))
	})
	mux.HandleFunc("/endless", func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 1024))
		}
	})
	mux.HandleFunc("/stalled-body", func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	mux.HandleFunc("/hang-up", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	server := httptest.NewServer(mux)
	defer server.Close()

	for path, want := range map[string]string{
		"/primary": "yes", "/empty": "yes", "/endless": "yes", "/stalled-body": "yes",
		"/standby": "no", "/moved": "no", "/absent": "no", "/long-head": "unclear", "/hang-up": "unclear",
	} {
		err := Check{Text: strings.Replace(server.URL, "//", "//user:secret@", 1) + path}.ask(t.Context())
		if got := verdict(err); got != want || err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave %s (%v), want %s and no password", path, got, err, want)
		}
	}
}

func TestAServerThatIsNotThereIsAClearNo(t *testing.T) {
	server := httptest.NewServer(nil)
	tcp := Check{Text: TCP, Backend: Backend{Network: "tcp", Address: server.Listener.Addr().String()}}
	if err := tcp.ask(t.Context()); err != nil {
		t.Fatal(err)
	}
	server.Close()
	for _, c := range []Check{tcp, {Text: server.URL}, {Text: TCP, Backend: Backend{Network: "unix", Address: filepath.Join(t.TempDir(), "s")}}} {
		if err := c.ask(t.Context()); verdict(err) != "no" {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

func TestOnlyTheBackendItselfIsSentItsHeader(t *testing.T) {
	ln, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer ln.Close()
	address := ln.Addr().String()
	backend := Backend{Network: "tcp", Address: strings.Replace(address, "127.0.0.1", "localhost", 1), Header: "HDR "}
	for c, want := range map[Check]string{
		{Text: TCP, Backend: backend}:                 "HDR ",
		{Text: "http://" + address, Backend: backend}: "HDR ",
		{Text: "http://" + address, Backend: Backend{Network: "tcp", Address: "127.0.0.1:1", Header: "HDR "}}: "GET ",
	} {
		asked := make(chan error)
		go func() { asked <- c.ask(t.Context()) }()
		conn, err := ln.Accept()
		if err != nil {
			t.Fatal(err)
		}
		got := make([]byte, len(want))
		if _, err := io.ReadFull(conn, got); err != nil || string(got) != want {
			t.Errorf("%+v began with %q and %v, want %q", c, got, err, want)
		}
		_ = conn.Close()
		if err := <-asked; c.Text == TCP && err != nil {
			t.Error(err)
		}
	}
}

// In a script, y and n are answers, and a dot is a check that runs out of time. In
// what follows from it, a dot is a check with no verdict.
func TestAClearAnswerCountsAtOnceAndSilenceOnlyWhenItLasts(t *testing.T) {
	for script, want := range map[string]string{
		"yny":      "yny",
		"y.y..y.y": "y.y..y.y",
		"y....y":   "y..nny",
		"..n..y":   "..n..y",
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			var got []byte
			ask := func(ctx context.Context) error {
				if len(got) == len(script) {
					stop()
					return ctx.Err()
				}
				got = append(got, '.')
				switch script[len(got)-1] {
				case 'y':
					return nil
				case 'n':
					return refusal{errors.New("no")}
				}
				<-ctx.Done()
				return ctx.Err()
			}
			begun := time.Now()
			Check{Interval: time.Second}.watch(ctx, ask, func(problem error) { got[len(got)-1] = map[bool]byte{true: 'y', false: 'n'}[problem == nil] })
			if took := time.Since(begun); string(got) != want || took != time.Duration(len(script))*time.Second {
				t.Errorf("%s gave %s in %v, want %s and one interval for each", script, got, took, want)
			}
		})
	}
}

func TestValidateTakesTCPAndHTTPURLsOnly(t *testing.T) {
	for text, valid := range map[string]bool{
		"tcp": true, "http://localhost/x?a=b": true, "HTTPS://[::1]:8008": true,
		"": false, "udp": false, "127.0.0.1:8008/primary": false, "tcp://127.0.0.1:5432": false, "http:///x": false,
		"http://u:secret@h:0": false, "http://u:secret@h:70000": false, "http://u:secret@h:x": false,
	} {
		if err := Validate(text); (err == nil) != valid || err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}
