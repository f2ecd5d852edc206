package routes

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func keyedCluster(t *testing.T) *harness.Cluster {
	cluster := harness.NewCluster(t)
	cluster.UseKey()
	return cluster
}

// oldRelease is the last one with none of what these tests are about.
func oldRelease(t *testing.T) harness.Build {
	return harness.Released(t, "0.1.0").Build(t)
}

// node is a gateway with a configuration file.
type node struct {
	*harness.Gateway
	t    *testing.T
	file string
}

func addNode(t *testing.T, cluster *harness.Cluster, name string, lines ...string) node {
	file := filepath.Join(harness.Dir(t), "seamgate.yaml")
	n := node{cluster.Add(name, "--config", file, "--http", "127.0.0.1:0"), t, file}
	n.write(lines...)
	return n
}

func startNode(t *testing.T, cluster *harness.Cluster, name string, lines ...string) node {
	n := addNode(t, cluster, name, lines...)
	n.Start()
	return n
}

// write replaces the file in one step, since a takeover may be reading it.
func (n node) write(lines ...string) {
	n.t.Helper()
	noError(n.t, os.WriteFile(n.file+".new", []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	noError(n.t, os.Rename(n.file+".new", n.file))
}

func (n node) run(args ...string) string {
	n.t.Helper()
	return harness.Output(n.t, n.Command(args...))
}

func (n node) reload(lines ...string) {
	n.t.Helper()
	n.write(lines...)
	n.run("reload")
}

func (n node) wantFailure(code int, args []string, mentions ...string) {
	n.t.Helper()
	result := harness.Run(n.t, harness.Today(n.t).Command(n.t, append(args, "--dir", n.Dir)...))
	if result.Code != code {
		n.t.Fatalf("%q gave %+v, want status %d", args, result, code)
	}
	noError(n.t, harness.Mentions(result.Stderr, mentions...))
}

func (n node) connections() []admin.Connection {
	n.t.Helper()
	var list admin.Connections
	noError(n.t, json.Unmarshal([]byte(n.run("connections", "--json")), &list))
	return list.Connections
}

func (n node) metrics() string {
	n.t.Helper()
	request, err := http.NewRequestWithContext(harness.Context(n.t), http.MethodGet, "http://"+n.Status().HTTP+"/metrics", nil)
	noError(n.t, err)
	response, err := http.DefaultClient.Do(request)
	noError(n.t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	noError(n.t, err)
	return string(page)
}

func (n node) wantMetrics(lines ...string) {
	n.t.Helper()
	page := n.metrics()
	for _, line := range lines {
		noError(n.t, harness.Mentions(page, "\nseamgate_"+line+"\n"))
	}
}

// serve starts a server that says its name on a line and then echoes, and returns its address.
func serve(t *testing.T, name string) string {
	ln, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	noError(t, err)
	t.Cleanup(func() { _ = ln.Close() })
	go func() {
		for {
			conn, err := ln.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				fmt.Fprintln(conn, name)
				_, _ = io.CopyBuffer(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}, make([]byte, 4<<10)) // splice would take a pipe
			}()
		}
	}()
	return ln.Addr().String()
}

// session is a connection to a server from serve.
type session struct {
	net.Conn
	lines  *bufio.Reader
	server string
}

func greet(conn net.Conn, err error) (*session, error) {
	if err != nil {
		return nil, err
	}
	s := &session{Conn: conn, lines: bufio.NewReader(conn)}
	_ = conn.SetDeadline(time.Now().Add(harness.Patience))
	line, err := s.lines.ReadString('\n')
	if s.server = strings.TrimSpace(line); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return s, nil
}

func tryOpen(t *testing.T, address string) (*session, error) {
	return greet(new(net.Dialer).DialContext(t.Context(), "tcp", address))
}

func open(t *testing.T, address, wantServer string) *session {
	t.Helper()
	s, err := tryOpen(t, address)
	noError(t, err)
	t.Cleanup(func() { _ = s.Close() })
	if wantServer != "" && s.server != wantServer {
		t.Fatalf("%s leads to %s, want %s", address, s.server, wantServer)
	}
	return s
}

func (s *session) echo(text string) error {
	if _, err := fmt.Fprintln(s, text); err != nil {
		return err
	}
	line, err := s.lines.ReadString('\n')
	if err == nil && line != text+"\n" {
		err = fmt.Errorf("sent %.40q and got %.40q", text, line)
	}
	return err
}

func (s *session) wantReset(t *testing.T) {
	t.Helper()
	if _, err := s.lines.ReadByte(); !errors.Is(err, syscall.ECONNRESET) {
		t.Fatalf("the connection to %s gave %v, want a reset", s.server, err)
	}
}

func wantRefused(t *testing.T, address string) {
	t.Helper()
	if _, err := tryOpen(t, address); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Fatalf("%s gave %v, want no listener", address, err)
	}
}
