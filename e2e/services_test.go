package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

// awaitServices waits until `services --json` says want, such as "a: echo=fit; b: too-old".
func awaitServices(t *testing.T, g *harness.Gateway, want string) {
	t.Helper()
	harness.Eventually(t, g.Node+" to list "+want, func() error {
		var all admin.Services
		if err := json.Unmarshal([]byte(harness.Output(t, g.Command("services", "--json"))), &all); err != nil {
			return err
		}
		var nodes []string
		for _, n := range all.Nodes {
			text := strings.TrimSpace(n.Node + ": " + n.Unlisted)
			for _, s := range n.Services {
				text += " " + s.Service + "=" + s.State
			}
			nodes = append(nodes, text)
		}
		if got := strings.Join(nodes, "; "); got != want {
			return fmt.Errorf("it lists %s", got)
		}
		return nil
	})
}

func TestServicesListsEveryNodeAndNamesThoseThatAreTooOld(t *testing.T) {
	t.Parallel()
	first, today := harness.Releases(t)[0].Build(t), harness.Today(t)
	cluster := harness.NewCluster(t)
	cluster.UseKey()
	old := cluster.Add("old")
	old.Build = first
	old.Start()
	a, b := cluster.Start("a"), cluster.Start("b")
	cluster.WaitMembers()
	old.Echo("echo")
	b.Echo("echo")
	awaitServices(t, a, "a:; b: echo=fit; old: too-old")

	harness.Output(t, b.Command("drain"))
	awaitServices(t, a, "a:; b: echo=draining; old: too-old")
	table := strings.Join(strings.Fields(harness.Output(t, a.Command("services"))), " ")
	if err := harness.Mentions(table, "b draining echo fit", "old "+first.Name+" too old to list its services: upgrade it"); err != nil {
		t.Error(err)
	}
	harness.Output(t, b.Command("drain", "--cancel"))

	b.Restart(syscall.SIGKILL)
	awaitServices(t, a, "a:; b: echo=fit; old: too-old")

	behindOld := old.Attach()
	_, lookupErr := behindOld.Lookup(harness.Context(t), "echo")
	_, watchErr := behindOld.Watch(harness.Context(t), "echo")
	if err := harness.Mentions(fmt.Sprint(lookupErr), "node old", first.Name, "too old", "upgrade it"); err != nil || fmt.Sprint(watchErr) != fmt.Sprint(lookupErr) {
		t.Errorf("%v; Watch says %v", err, watchErr)
	}
	refusal, err := today.Command(t, "services", "--dir", old.Dir).CombinedOutput()
	if missing := harness.Mentions(string(refusal), old.Dir, "upgrade it"); err == nil || missing != nil {
		t.Errorf("services on the old node: %v, %v", err, missing)
	}

	// The old node has had broadcasts that it does not know, and is none the worse.
	cluster.WaitMembers()
	if _, err := behindOld.Call(harness.Context(t), "echo@b", nil); err != nil {
		t.Error(err)
	}
	if log := old.Log(); strings.Contains(log, "memberlist") {
		t.Errorf("the old node's gossip has complained:\n%s", log)
	}

	// The same client is served once its gateway is upgraded, and not after the way back.
	old.Build = today
	old.Restart(syscall.SIGTERM)
	awaitServices(t, a, "a:; b: echo=fit; old: echo=fit")
	harness.Eventually(t, "a lookup behind the upgraded node", func() error {
		found, err := behindOld.Lookup(harness.Context(t), "echo")
		if len(found) != 2 || found[1].State != client.Fit {
			return fmt.Errorf("it found %v: %w", found, err)
		}
		return nil
	})
	old.Build = first
	old.Restart(syscall.SIGTERM)
	awaitServices(t, a, "a:; b: echo=fit; old: too-old")
}
