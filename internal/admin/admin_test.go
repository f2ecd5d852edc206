package admin

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/fabric/shm"
	"github.com/seamgate/seamgate/internal/rundir"
)

// fixedStatus is a Backend of which only Status may be called.
type fixedStatus struct {
	Backend
	status Status
}

func (f fixedStatus) Status() Status { return f.status }

func TestRemoteReachesAGatewayInADeepDirectoryOnlyWhileItRuns(t *testing.T) {
	remote := Remote{Dir: filepath.Join(t.TempDir(), strings.Repeat("deep", 40))}
	if _, err := remote.Status(t.Context()); !errors.Is(err, ErrNoGateway) {
		t.Errorf("with no directory: %v", err)
	}
	if err := os.Mkdir(remote.Dir, 0o700); err != nil {
		t.Fatal(err)
	}
	listener, err := shm.Listen(rundir.AdminSocket(remote.Dir))
	if err != nil {
		t.Fatal(err)
	}
	server := http.Server{Handler: Handler(fixedStatus{status: Status{Node: "a"}})}
	served := make(chan error)
	go func() { served <- server.Serve(listener) }()
	if status, err := remote.Status(t.Context()); err != nil || status.Node != "a" {
		t.Errorf("got %+v, %v", status, err)
	}
	if _, err := request[Status](t.Context(), remote, http.MethodGet, "/v1/future"); err == nil || !strings.Contains(err.Error(), "upgrade it") {
		t.Errorf("a command that the gateway lacks: %v", err)
	}
	_ = server.Close()
	if err := <-served; !errors.Is(err, http.ErrServerClosed) {
		t.Fatal(err)
	}
	if _, err := remote.Status(t.Context()); !errors.Is(err, ErrNoGateway) {
		t.Errorf("with a socket left behind: %v", err)
	}
}

func TestListsAreNeverNull(t *testing.T) {
	data, err := json.Marshal(Status{Clients: []Client{{}}})
	if err != nil || strings.Contains(string(data), "null") {
		t.Errorf("got %s, %v", data, err)
	}
}

func TestGateCountsOnlyLiveMembersWithNoProblem(t *testing.T) {
	s := Status{
		Members:  []Member{{Node: "a", State: Alive}, {Node: "b", State: Alive, Problem: "no shared wire"}, {Node: "c", State: Dead}},
		Seeds:    []Seed{{Address: "d:1", Problem: "refused"}},
		Services: []string{"blocks"},
	}
	if err := (Gate{Members: 1, Services: []string{"blocks"}}).Check(s); err != nil {
		t.Error(err)
	}
	err := Gate{Members: 2, Services: []string{"blocks", "index"}}.Check(s)
	want := "1 of 2 members are alive with no problem (a)\n  b: no shared wire\n  c: dead\n  seed d:1: refused\nservice index is not attached"
	if err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
