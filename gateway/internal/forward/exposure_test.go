package forward

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/listing"
	"github.com/seamgate/seamgate/internal/testwait"
)

// oracle answers health checks with its status, and with none while that is zero.
type oracle struct {
	url           string
	status, asked atomic.Int64
}

func newOracle(t *testing.T, status int64) *oracle {
	o := new(oracle)
	o.status.Store(status)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		o.asked.Add(1)
		for o.status.Load() == 0 {
			select {
			case <-r.Context().Done():
				return
			case <-time.After(time.Millisecond):
			}
		}
		w.WriteHeader(int(o.status.Load()))
	}))
	t.Cleanup(server.Close)
	o.url = server.URL
	return o
}

// awaitVerdict returns once a check that began after the call has been acted on.
func (o *oracle) awaitVerdict(t *testing.T) {
	t.Helper()
	goal := o.asked.Load() + 2
	testwait.Until(t, "two more checks", func() bool { return o.asked.Load() >= goal })
}

func (o *oracle) rules() Rules {
	return Rules{Checks: map[string]string{"db": o.url}, CheckInterval: 5 * time.Millisecond, CutUnhealthy: []string{"db"}}
}

// checkedPair has a first forward that chooses, and a second that names the node.
func checkedPair(t *testing.T, o *oracle) (p *pair, toldFit *atomic.Bool) {
	p = newPair(t, TCP, func(near, far *Config) {
		near.Forwards = append([]Forward{{TCP, "127.0.0.1:0", ident.Target{Service: "db", Node: "*"}}}, near.Forwards...)
		near.Listing = func(string) listing.Listing { return listing.Listing{{Node: "b"}} }
		far.Rules = o.rules()
	})
	toldFit = new(atomic.Bool)
	toldFit.Store(true)
	p.far.WatchHealth(func(_ string, fit bool) { toldFit.Store(fit) })
	return p, toldFit
}

func (p *pair) unfit() string { return p.far.Status().Exposes[0].Unfit }

func (p *pair) awaitPassedOver(why string) {
	p.t.Helper()
	testwait.Until(p.t, "the node is passed over", some(p.near, func(s *socket) bool {
		text, _ := s.conn.Obstacle()
		return !s.conn.Accepted() && strings.Contains(text, why)
	}))
}

func TestAServiceTakesNoChoosingConnectionBeforeItsFirstCheck(t *testing.T) {
	o := newOracle(t, 0)
	p, toldFit := checkedPair(t, o)
	client := p.dial()
	p.awaitPassedOver("service db on node b is unfit")
	if toldFit.Load() || p.far.Status().Exposes[0].Total > 0 {
		t.Fatal("it counts as fit with no answer")
	}
	o.status.Store(http.StatusOK)
	say(t, client, p.accept(), "hello")
	testwait.Until(t, "it is told as fit", toldFit.Load)
}

func TestOnlyTheTurnToUnfitCuts(t *testing.T) {
	o := newOracle(t, http.StatusOK)
	p, toldFit := checkedPair(t, o)
	client, server := p.connect()
	o.status.Store(http.StatusServiceUnavailable)
	wantReset(t, client)
	wantReset(t, server)
	testwait.Until(t, "it is told as unfit", func() bool { return !toldFit.Load() })

	// The standby can still be reached by name.
	client, server = p.keep(p.tryDial(1)), p.accept()
	o.awaitVerdict(t)
	p.replace(&p.far)
	p.far.WatchHealth(nil)
	o.awaitVerdict(t)
	say(t, client, server, "still here")
	p.dial()
	p.awaitPassedOver("answered 503")
}

func TestWithoutTheRuleAnUnfitServiceKeepsItsConnections(t *testing.T) {
	o := newOracle(t, http.StatusOK)
	p, _ := checkedPair(t, o)
	client, server := p.connect()
	reload(t, p.far, func(cfg *Config) { cfg.Rules.CutUnhealthy = nil })
	o.status.Store(http.StatusServiceUnavailable)
	testwait.Until(t, "it is unfit", func() bool { return p.unfit() != "" })
	say(t, client, server, "still here")
}

func TestTakeoversAndReloadsKeepTheVerdictWhileTheCheckIsSilent(t *testing.T) {
	for _, status := range []int64{http.StatusOK, http.StatusServiceUnavailable} {
		o := newOracle(t, status)
		p, _ := checkedPair(t, o)
		client, server := p.keep(p.tryDial(1)), p.accept()
		o.awaitVerdict(t)
		want := p.unfit()
		o.status.Store(0)

		p.replace(&p.far)
		var toldFit atomic.Bool
		p.far.WatchHealth(func(_ string, fit bool) { toldFit.Store(fit) })
		reload(t, p.far, func(cfg *Config) { cfg.Rules.Checks = map[string]string{"db": o.url + "/other"} })
		if got := p.unfit(); got != want || (want == "") != (status == http.StatusOK) || toldFit.Load() != (want == "") {
			t.Errorf("after status %d it was %q, and is now %q and told as fit: %v", status, want, got, toldFit.Load())
		}
		say(t, client, server, "still here")
		reload(t, p.far, func(cfg *Config) { cfg.Rules = Rules{} })
		if p.unfit() != "" || !toldFit.Load() {
			t.Errorf("with no check it is %q", p.unfit())
		}
	}
}

func TestAConnectionGoesOnChoosingAfterATakeover(t *testing.T) {
	o := newOracle(t, http.StatusServiceUnavailable)
	p, _ := checkedPair(t, o)
	client := p.dial()
	sendAll(t, client, []byte("early"))
	p.awaitPassedOver("answered 503")
	id := p.near.Connections()[0].ID

	cfg := p.near.cfg
	cfg.Listing = func(string) listing.Listing { return listing.Listing{{Node: "c"}} }
	next := successor(t, p.near, cfg)
	p.cut()
	p.commit(&p.near, next)
	p.mend(endless)
	o.status.Store(http.StatusOK)
	server := p.accept()
	wantRest(t, server, []byte("early"))
	if c := p.near.Connections()[0]; c.Node != "c" || c.ID != id {
		t.Errorf("the connection is %+v, want id %d on the node that is listed now", c, id)
	}
}

func TestAServiceThatTurnsUnfitWhileItIsDialledIsPassedOver(t *testing.T) {
	o := newOracle(t, http.StatusOK)
	p, _ := checkedPair(t, o)
	reload(t, p.far, func(cfg *Config) { cfg.Rules.CutUnhealthy = nil })
	dialled, proceed := make(chan struct{}, 1), make(chan struct{})
	p.far.endpoint.Lock()
	p.far.calls.connect = func(b backend) (int, error) {
		dialled <- struct{}{}
		<-proceed
		return startConnect(b)
	}
	p.far.endpoint.Unlock()
	p.dial()
	<-dialled
	o.status.Store(http.StatusServiceUnavailable)
	testwait.Until(t, "it is unfit", func() bool { return p.unfit() != "" })
	close(proceed)
	p.awaitPassedOver("answered 503")
}

func TestProbeAsksTheBackendAndNotItsCheck(t *testing.T) {
	p, _ := checkedPair(t, newOracle(t, http.StatusServiceUnavailable))
	if err, probed := p.far.Probe(t.Context())["db"]; err != nil || !probed {
		t.Errorf("a standby gave %v", err)
	}
	must(t, p.backend.Close())
	if p.far.Probe(t.Context())["db"] == nil {
		t.Error("a closed port answers")
	}
}
