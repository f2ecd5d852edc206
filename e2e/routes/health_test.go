package routes

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

// database is a node whose server answers /primary as Patroni does.
type database struct {
	node
	primary, slowOnce atomic.Bool
	checks            atomic.Int64
}

func startDatabase(t *testing.T, cluster *harness.Cluster, name string, primary bool) *database {
	d := new(database)
	d.primary.Store(primary)
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		d.checks.Add(1)
		if d.slowOnce.Swap(false) {
			<-r.Context().Done()
		} else if !d.primary.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(api.Close)
	d.node = startNode(t, cluster, name, "expose: pg="+serve(t, name), "health: pg="+api.URL+"/primary", "cut-unhealthy: pg")
	return d
}

// awaitVerdict returns once a check that began after the call has been acted on.
func (d *database) awaitVerdict() {
	goal := d.checks.Load() + 2
	harness.Eventually(d.t, "two more checks", func() error {
		if got := d.checks.Load(); got < goal {
			return fmt.Errorf("%d of %d", got, goal)
		}
		return nil
	})
}

func TestConnectionsFollowThePrimaryAndOnlyAClearNoCutsThem(t *testing.T) {
	t.Parallel()
	cluster, anyNode, listed := keyedCluster(t), harness.Address(t), harness.Address(t)
	a, b := startDatabase(t, cluster, "a", true), startDatabase(t, cluster, "b", false)
	startNode(t, cluster, "c", "forward: "+anyNode+"=pg@*, "+listed+"=pg@b,a")
	cluster.WaitMembers()
	old := []*session{open(t, anyNode, "a"), open(t, anyNode, "a"), open(t, listed, "a")}

	a.slowOnce.Store(true)
	a.awaitVerdict()
	a.Start("--takeover")
	b.Start("--takeover")
	a.run("reload")
	for _, s := range old {
		noError(t, s.echo("after a slow answer, a takeover and a reload"))
	}
	if x := b.Status().Exposes[0]; x.Health != admin.Unfit || harness.Mentions(x.HealthReason, "503") != nil {
		t.Errorf("the standby is %+v", x)
	}
	a.wantMetrics(`expose_fit{service="pg"} 1`)

	// As in a real switchover, there is a time with no primary. A connection waits it out.
	a.primary.Store(false)
	for _, s := range old {
		s.wantReset(t)
	}
	b.primary.Store(true)
	for _, address := range []string{anyNode, anyNode, listed} {
		open(t, address, "b")
	}
	if left := a.connections(); len(left) > 0 {
		t.Errorf("the old primary still has %+v", left)
	}
	a.WaitLog("unfit", "503", "connections_cut")
}

func TestAForwardToAnyNodeSpreadsItsConnectionsAndPassesOverADeadOne(t *testing.T) {
	t.Parallel()
	cluster, address := keyedCluster(t), harness.Address(t)
	a := startNode(t, cluster, "a", "expose: s3="+serve(t, "a"), "health: s3=tcp")
	startNode(t, cluster, "b", "expose: s3="+serve(t, "b"))
	startNode(t, cluster, "c", "expose: s3="+serve(t, "c"), "forward: "+address+"=s3@*")
	harness.Eventually(t, "two turns at each node", func() error {
		reached := map[string]int{}
		for range 6 {
			s := open(t, address, "")
			reached[s.server]++
			_ = s.Close()
		}
		return harness.Mentions(fmt.Sprint(reached), "a:2 b:2 c:2")
	})
	a.Stop(syscall.SIGKILL)
	for range 6 {
		noError(t, open(t, address, "").echo("from a live node"))
	}
}

func TestAListOfNodesWorksWhereTheyRunAnOldRelease(t *testing.T) {
	t.Parallel()
	cluster, address := keyedCluster(t), harness.Address(t)
	a, b := addNode(t, cluster, "a", "expose: pg="+serve(t, "a")), addNode(t, cluster, "b", "expose: pg="+serve(t, "b"))
	a.Build, b.Build = oldRelease(t), oldRelease(t)
	a.Start()
	b.Start()
	startNode(t, cluster, "c", "forward: "+address+"=pg@a,b")
	cluster.WaitMembers()
	noError(t, open(t, address, "a").Close())
	a.Stop(syscall.SIGTERM)
	open(t, address, "b")
}
