package router

import (
	"strings"
	"testing"

	"github.com/seamgate/seamgate/gateway/internal/relay"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
)

type services struct{}

func (services) Route(terms *channel.Terms) relay.Route {
	return relay.Route{Wait: true, Reason: "service " + terms.Target.Service}
}

type nodes struct{}

func (nodes) Route(node string) relay.Route { return relay.Route{Wait: true, Reason: "node " + node} }

func newRouter() *Router {
	r := New("a", Access{"db": {"b"}})
	r.Services, r.Nodes = services{}, nodes{}
	return r
}

func ask(r *Router, from string, terms channel.Terms) relay.Route {
	return r.Route(relay.New(r.Route, nil, 1).Add(nil, from), &terms)
}

func to(service, node string) channel.Terms {
	return channel.Terms{Target: ident.Target{Service: service, Node: node}}
}

func TestARequestGoesToAServiceOrANodeOrIsRefused(t *testing.T) {
	forged := to("db", "a")
	forged.Origin = "b"
	for name, test := range map[string]struct {
		from    string
		terms   channel.Terms
		reason  string
		refused bool
	}{
		"no node means this one":       {"", to("web", ""), "service web", false},
		"an open service":              {"c", to("web", "a"), "service web", false},
		"a node that is allowed":       {"b", to("db", "a"), "service db", false},
		"a local client is not barred": {"", to("db", "a"), "service db", false},
		"another node":                 {"", to("db", "c"), "node c", false},
		"a node that is not allowed":   {"c", to("db", "a"), "add db=c to --allow on a", true},
		"a claimed origin":             {"c", forged, "node c may not reach service db", true},
		"a third node":                 {"b", to("web", "c"), "does not relay from node b to node c", true},
	} {
		r := newRouter()
		route := ask(r, test.from, test.terms)
		if !strings.Contains(route.Reason, test.reason) || route.Wait == test.refused || (r.Refusals() == 1) != test.refused {
			t.Errorf("%s: got %+v, and %d refusals", name, route, r.Refusals())
		}
	}
}

func TestDrainingRefusesOnlyNewChannelsAndStoppingHasAllWait(t *testing.T) {
	r, resume := newRouter(), to("web", "a")
	resume.Instance = ident.New()
	if !r.SetDraining(true) || r.SetDraining(true) || !r.Draining() {
		t.Error("only the first drain is a change")
	}
	if route := ask(r, "b", to("web", "a")); route.Wait || !strings.Contains(route.Reason, "draining") {
		t.Errorf("a new channel got %+v", route)
	}
	if route := ask(r, "b", resume); route.Reason != "service web" {
		t.Errorf("a resume got %+v", route)
	}
	r.Stop()
	if route := ask(r, "b", to("web", "a")); !route.Wait || !strings.Contains(route.Reason, "stopping") {
		t.Errorf("while stopping, a new channel got %+v", route)
	}
}

func TestDenialsThatNobodyLogsDoNotHoldUpRouting(t *testing.T) {
	r := newRouter()
	for range maxDenials + 1 {
		ask(r, "c", to("db", "a"))
	}
	if len(r.Denials()) != maxDenials || r.Refusals() != maxDenials+1 || <-r.Denials() != (Denial{Node: "c", Service: "db"}) {
		t.Errorf("%d denials wait, of %d", len(r.Denials()), r.Refusals())
	}
}

func TestNewAccessAppliesAtOnceAndNamesWhoLostAService(t *testing.T) {
	r, next := newRouter(), Access{}
	next.Allow("db", []string{"c"})
	next.Allow("db", []string{"d"})
	old := r.SetAccess(next)
	if ask(r, "b", to("db", "a")).Wait || !ask(r, "c", to("db", "a")).Wait {
		t.Error("the old access still applies")
	}
	if !next.Narrows(old, "b") || next.Narrows(old, "c") || next.Narrows(old, "e") || !next.Narrows(nil, "e") {
		t.Error("only a node that could reach db, and now cannot, has lost it")
	}
}
