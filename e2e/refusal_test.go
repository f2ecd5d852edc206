package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

func TestWire1AgainstWire2AloneIsRefusedWithTheRemedy(t *testing.T) {
	t.Parallel()
	r := newRefusalRig(t, "--wire", "1")
	odd := r.cluster.Start("odd", "--wire", "2")
	r.wantRefusedBothWays(odd, "node alpha speaks wire 1", "node odd speaks wire 2", "--wire 1-2")

	// The node between them talks to each in its own version.
	odd.Echo("echo")
	wantEcho(t, r.beta.Attach(), "echo@odd")
	r.beta.WaitLink(odd, "tcp", 2)
	r.beta.WaitLink(r.alpha, "tcp", 1)
	r.finish()
}

func TestAnotherClusterIsRefusedWithTheRemedy(t *testing.T) {
	t.Parallel()
	r := newRefusalRig(t)
	odd := r.cluster.Add("odd")
	odd.Cluster, odd.Seeds = "elsewhere", []string{r.alpha.Address()}
	odd.Start()
	r.wantRefusedBothWays(odd, "node alpha is in cluster "+r.cluster.Name, "node odd is in cluster elsewhere", "--cluster")
	if m := harness.Member(r.alpha.Status(), "odd"); m.Node != "" {
		t.Errorf("a node of another cluster is a member: %+v", m)
	}
	r.finish()
}

func TestAFencedReleaseIsRefusedWithTheRemedy(t *testing.T) {
	t.Parallel()
	fenced := harness.Today(t).Stamped("9.3.1")
	fenced.Seamgate(t) // compiled before there is a load to compete with
	r := newRefusalRig(t, "--peer-releases", "!= 9.3.1")
	odd := r.cluster.Add("odd")
	odd.Build = fenced
	odd.Start()
	r.wantRefusedBothWays(odd, `node odd runs release "9.3.1"`, "node alpha", "!= 9.3.1", "--peer-releases")

	// The fence is alpha's alone.
	odd.Echo("echo")
	wantEcho(t, r.beta.Attach(), "echo@odd")
	r.finish()
}

func TestADuplicateNodeNameIsRefusedAndTheIncumbentStays(t *testing.T) {
	t.Parallel()
	r := newRefusalRig(t)
	twin := r.cluster.Start("beta")
	reason := []string{"the node name beta is taken", r.beta.Address(), twin.Address(), "--name"}

	wantCallRefused(t, twin, "load@alpha", reason)
	wantProblemShown(twin, reason)
	wantProblemShown(r.alpha, reason)
	r.alpha.WaitLink(r.beta, "tcp", 2)
	r.finish()
}

// refusalRig is two healthy nodes under load, for a third to be refused by.
type refusalRig struct {
	t           *testing.T
	cluster     *harness.Cluster
	alpha, beta *harness.Gateway
	load        harness.Load
}

func newRefusalRig(t *testing.T, alphaFlags ...string) *refusalRig {
	t.Helper()
	// A caller that waited for the resume window to end would outlast the test.
	r := &refusalRig{t: t, cluster: clusterOver(t, "tcp", "--resume-window", "1h")}
	r.alpha, r.beta = r.cluster.Start("alpha", alphaFlags...), r.cluster.Start("beta")
	r.load = r.cluster.Load()
	return r
}

func (r *refusalRig) wantRefusedBothWays(odd *harness.Gateway, reason ...string) {
	r.t.Helper()
	// An operator must see the problem before any caller has run into it.
	wantProblemShown(odd, reason)
	wantProblemShown(r.alpha, reason)
	wantCallRefused(r.t, odd, "load@alpha", reason)
	wantCallRefused(r.t, r.alpha, "load@odd", reason)
}

func (r *refusalRig) finish() {
	r.t.Helper()
	r.load.Progress()
	r.load.Finish()
}

func wantCallRefused(t *testing.T, from *harness.Gateway, target string, reason []string) {
	t.Helper()
	_, err := from.Attach().Call(harness.Context(t), target, nil)
	if !errors.Is(err, client.ErrNotDelivered) || errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a call from %s to %s gave %v, want ErrNotDelivered before its deadline", from.Node, target, err)
	}
	noError(t, harness.Mentions(err.Error(), reason...))
}

// wantProblemShown waits for the reason in both status and log.
func wantProblemShown(g *harness.Gateway, reason []string) {
	g.WaitStatus("the refusal in the status", func(s admin.Status) error {
		var problems []string
		for _, m := range s.Members {
			problems = append(problems, m.Problem)
		}
		for _, r := range s.Refused {
			problems = append(problems, r.Problem)
		}
		for _, seed := range s.Seeds {
			problems = append(problems, seed.Problem)
		}
		for _, problem := range problems {
			if harness.Mentions(problem, reason...) == nil {
				return nil
			}
		}
		return fmt.Errorf("no problem mentions all of %q", reason)
	})
	// A log escapes the quotes in a field.
	g.WaitLog(strings.Split(strings.Join(reason, `"`), `"`)...)
}
