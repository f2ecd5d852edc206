package registry

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/gateway/internal/relay"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/link"
	"github.com/seamgate/seamgate/negotiate"
)

// fullConn never has room, so what is sent to a client stays in its link's queue.
type fullConn struct{ fabric.Link }

func (fullConn) Reserve(int) []byte { return nil }
func (fullConn) Flush() bool        { return true }
func (fullConn) Close() error       { return nil }

type fixture struct {
	*Registry
	t      *testing.T
	uptime time.Duration
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t}
	now := func() time.Duration { return f.uptime }
	f.Registry = New("a", relay.New(nil, now, 1), now, zap.NewNop())
	t.Cleanup(f.Close)
	return f
}

func (f *fixture) attach(instance ident.ID, names ...string) *Client {
	adapter, limits := negotiate.Adapters()[0], compat.Limits{Receives: 16, MaxMessageBytes: 8 << 10}
	codec, err := adapter.Start(limits, adapter.Hello(limits))
	if err != nil {
		f.t.Fatal(err)
	}
	c := f.Attach(link.New(fullConn{}, codec, false, nil), negotiate.Result{Peer: negotiate.Identity{Boot: instance}}, 42)
	for _, name := range names {
		c.Frame(control.ServiceFrame(compat.Offer, name, ""))
	}
	return c
}

func (f *fixture) route(service string, instance ident.ID) relay.Route {
	return f.Route(&channel.Terms{Target: ident.Target{Service: service}, Instance: instance})
}

func (f *fixture) pass(d time.Duration) {
	f.uptime += d
	f.Tick()
}

func TestANameStaysWithItsFirstHolderUntilThatGivesItUp(t *testing.T) {
	f := newFixture(t)
	first, second := f.attach(ident.New(), "web"), f.attach(ident.New(), "web")
	second.Frame(control.ServiceFrame(compat.Withdraw, "web", ""))
	if f.route("web", ident.ID{}).To != first.Port() {
		t.Error("another client took or withdrew the name")
	}
	if refusal := f.refuseLocked(second, control.Service{Name: "web"}).Refusal; !strings.Contains(refusal, "taken by another client (process 42)") {
		t.Errorf("the refusal is %q", refusal)
	}
	first.Frame(control.ServiceFrame(compat.Withdraw, "web", ""))
	second.Frame(control.ServiceFrame(compat.Offer, "web", ""))
	if f.route("web", ident.ID{}).To != second.Port() || f.route("web", first.Instance()).To != first.Port() {
		t.Error("new channels must go to the new holder, and resumes to their instance")
	}
}

func TestAMissingServiceIsWaitedForOnlyAfterAStartOrADetach(t *testing.T) {
	f := newFixture(t)
	waits := func() bool { return f.route("web", ident.ID{}).Wait }
	atStart := waits()
	f.pass(graceTime)
	later := waits()
	names := f.attach(ident.New(), "web").Detach()
	f.pass(graceTime)
	afterDetach := waits()
	f.pass(1)
	if got := []bool{atStart, later, afterDetach, waits()}; !slices.Equal(got, []bool{true, false, true, false}) || !slices.Equal(names, []string{"web"}) {
		t.Errorf("waits: %v, and %v detached", got, names)
	}
}

func TestAResumeGoesToTheNextHolderOnceItsInstanceHasHadTimeToAttach(t *testing.T) {
	f, gone := newFixture(t), ident.New()
	next := f.attach(ident.New(), "web")
	if route := f.route("web", gone); route.To != nil || !route.Wait {
		t.Errorf("just after the start: %+v", route)
	}
	if f.pass(graceTime); f.route("web", gone).To != next.Port() {
		t.Error("the next holder is not asked")
	}
}

func TestAClientThatAttachesAgainReplacesItsOldLink(t *testing.T) {
	f, instance := newFixture(t), ident.New()
	old, again := f.attach(instance, "web"), f.attach(instance, "web")
	old.Frame(control.ServiceFrame(compat.Offer, "late", ""))
	if names := old.Detach(); old.link.Err() == nil || len(names) > 0 {
		t.Errorf("the old link ended with %v, and held %v", old.link.Err(), names)
	}
	if f.route("web", instance).To != again.Port() || !slices.Equal(f.Services(), []string{"web"}) || len(f.Clients()) != 1 {
		t.Errorf("left are %+v", f.Clients())
	}
}

func TestNoClientTakesTheForwardersNameOrIdentity(t *testing.T) {
	f, instance := newFixture(t), ident.New()
	f.AttachForwarder(endpoint.New(endpoint.Config{Instance: instance, Clock: stillClock{}}), []string{"db"})
	port := f.route("db", ident.ID{}).To
	f.attach(ident.New(), "db")
	impostor := f.attach(instance, "db")
	impostor.Detach()
	// No forwarder outlives its gateway, so a resume does not wait for the last one.
	if port == nil || impostor.link.Err() == nil || f.route("db", instance).To != port || f.route("db", ident.New()).To != port {
		t.Errorf("db goes to %+v, and the impostor's link ended with %v", f.route("db", instance), impostor.link.Err())
	}
}

type stillClock struct{}

func (stillClock) Now() time.Duration         { return 0 }
func (stillClock) Wake(time.Duration, func()) {}

func TestServicesAreBounded(t *testing.T) {
	f := newFixture(t)
	c := f.attach(ident.New())
	for i := range maxServices + 1 {
		c.Frame(control.ServiceFrame(compat.Offer, fmt.Sprint("s", i), ""))
	}
	if count := len(f.Services()); count != maxServices {
		t.Errorf("%d services", count)
	}
}

func TestTicketsAreBoundedServeOnceAndExpire(t *testing.T) {
	f := newFixture(t)
	var all []ident.ID
	for range maxTickets {
		ids, err := f.tickets.issuePair(ticketTime)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, ids...)
	}
	socket := f.tickets.take(all[0])
	if len(all) != maxTickets || socket == nil || f.tickets.take(all[0]) != nil {
		t.Fatalf("%d tickets, and the first gave %v", len(all), socket)
	}
	defer socket.Close()
	if f.pass(ticketTime + 1); f.tickets.take(all[1]) != nil {
		t.Fatal("a ticket outlived its time")
	}
	if n, err := socket.Read(make([]byte, 1)); err == nil {
		t.Errorf("read %d bytes from a socket whose other end has expired", n)
	}
}
