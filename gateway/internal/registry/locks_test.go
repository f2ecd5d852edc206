package registry

import (
	"encoding/hex"
	"testing"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/presence"
)

// oneAlive is a lock file in which one instance has its lock.
type oneAlive struct {
	noLocks
	instance ident.ID
}

func (l oneAlive) Judge(instance ident.ID, _ channel.Proof) presence.Verdict {
	if instance == l.instance {
		return presence.Alive
	}
	return presence.Unknown
}

func TestTheResumeOfALivingInstanceNeverGoesToItsSuccessor(t *testing.T) {
	f, frozen := newFixture(t), ident.New()
	f.UseLocks(oneAlive{instance: frozen}, Host{})
	f.pass(graceTime)
	withNone := f.route("web", frozen)
	f.attach(ident.New(), "web")
	if withOne := f.route("web", frozen); !withNone.Wait || !withOne.Wait || withOne.To != nil {
		t.Errorf("with no successor %+v, and with one %+v", withNone, withOne)
	}
}

// A successor's gateway can have a link a moment before its forwarder is attached.
func TestNoForwarderIsGoneBeforeThisGatewayHasItsOwn(t *testing.T) {
	f, inherited := newFixture(t), ident.New()
	f.UseLocks(noLocks{}, NewHost("10.0.0.1:7470", ident.ID{}))
	gone := func(instance ident.ID) bool {
		return f.Route(&channel.Terms{Instance: instance, InstanceProof: f.forwarderProof()}).Gone
	}
	early := gone(inherited)
	f.AttachForwarder(endpoint.New(endpoint.Config{Instance: inherited, Clock: stillClock{}}), nil)
	if early || gone(inherited) || !gone(ident.New()) {
		t.Errorf("gone: %v before, %v after, and another: %v", early, gone(inherited), gone(ident.New()))
	}
}

func TestOnlyAnotherKernelAtTheSameAddressIsAReboot(t *testing.T) {
	const here, there = "10.0.0.1:7470", "10.0.0.2:7470"
	before, after := ident.ID{1, 2, 3, 4, 5, 6, 7, 8, 9}, ident.New()
	given := channel.Terms{Target: ident.Target{Service: "kv"}, Channel: ident.New(), OpenerProof: channel.Proof{File: ident.New(), Boot: before}}
	bound, err := channel.ParseTerms(NewHost(here, before).bind(compat.Open, given.Append(nil)))
	mark := bound.OpenerProof.Boot
	if got, want := hex.EncodeToString(mark[:]), "43c3cba3502bef98"+"0102030405060708"; err != nil || got != want || bound.OpenerProof.File != given.OpenerProof.File {
		t.Fatalf("the mark is %s, want %s; %v", got, want, err)
	}
	for name, test := range map[string]struct {
		judge    Host
		mark     ident.ID
		rebooted bool
	}{
		"a reboot":                   {NewHost(here, after), mark, true},
		"the same kernel":            {NewHost(here, before), mark, false},
		"another host":               {NewHost(there, after), mark, false},
		"no boot id now":             {NewHost(here, ident.ID{}), mark, false},
		"no boot id then":            {NewHost(here, after), NewHost(here, ident.ID{}).mark(), false},
		"a boot id that has no mark": {NewHost(here, after), before, false},
		"no host":                    {Host{}, ident.ID{}, false},
	} {
		if test.judge.hasRebootedSince(test.mark) != test.rebooted {
			t.Errorf("%s: rebooted is %v", name, !test.rebooted)
		}
	}
}

type oneClaim struct {
	noLocks
	claimed *bool
}

func (l oneClaim) Claimed(string) bool { return *l.claimed }

// Its note of a successor is read only at the next tick.
func TestANameIsStillWaitedForWhenALongDetachedHolderLetsGo(t *testing.T) {
	for name, learn := range map[string]func(*fixture){
		"it was attached to this gateway": func(f *fixture) { f.attach(ident.New(), "db").Detach() },
		"a caller has asked for it":       func(f *fixture) { f.route("db", ident.ID{}) },
	} {
		f, claimed := newFixture(t), false
		f.UseLocks(oneClaim{claimed: &claimed}, Host{})
		claimed = name == "a caller has asked for it"
		learn(f)
		claimed = true
		for range 10 {
			f.pass(graceTime / 3)
		}
		claimed = false
		if route := f.route("db", ident.ID{}); !route.Wait {
			t.Errorf("%s: the next caller gets %+v", name, route)
		}
		if f.pass(2 * graceTime); f.route("db", ident.ID{}).Wait {
			t.Errorf("%s: it is waited for without end", name)
		}
	}
}
