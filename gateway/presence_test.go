package gateway_test

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/keyring"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

func keyed(t *testing.T) func(*gateway.Config) {
	path := filepath.Join(t.TempDir(), "key")
	must(t, os.WriteFile(path, []byte(keyring.Generate()+"\n"), 0o600))
	return func(cfg *gateway.Config) { cfg.KeyFile = path }
}

func serving(c *rawClient, name string) *rawClient {
	c.t.Helper()
	if got := c.offer(control.Service{Name: name}); got != "granted" {
		c.t.Fatalf("the offer of %s is %s", name, got)
	}
	return c
}

func inquiryAfter(instance ident.ID, proof channel.Proof, node string) channel.Terms {
	id := ident.New()
	return channel.Terms{Inquiry: true, Channel: id, Instance: instance, InstanceProof: proof, Target: ident.Target{Service: id.String(), Node: node}}
}

func TestThoseWhoWaitOnADeadInstanceAreToldAtOnce(t *testing.T) {
	t.Parallel()
	a, b := linkedPair(t, keyed(t))
	caller, service, backup := lockedClient(t, a), serving(lockedClient(t, b), "kv"), serving(lockedClient(t, a), "backup")
	resume := caller.connect(service, "kv")
	opened := service.connect(backup, "backup")
	unanswered := lockedClient(t, a)
	unanswered.ask(unanswered.terms("kv", "b"))
	service.request()

	service.die()
	caller.wantNotice("gone")
	backup.wantNotice("gone")
	unanswered.wantNotice("retry") // a successor may take its Open

	for _, restart := range []func(){func() {}, b.Restart, func() { takeOver(t, b) }} {
		restart()
		_, err := a.Ping(testbed.Context(t), "b")
		must(t, err)
		for _, question := range []channel.Terms{resume, inquiryAfter(opened.Opener, opened.OpenerProof, "b")} {
			testwait.Until(t, "the answer is gone", func() bool {
				caller.ask(question)
				f := caller.next()
				return channel.IsGone(&f)
			})
		}
	}
}

func TestAnInstanceThatMayLiveIsNeverCalledGone(t *testing.T) {
	t.Parallel()
	wipe := func(n *testbed.Node) {
		n.Stop()
		must(t, os.RemoveAll(n.Config.Dir))
		n.Restart()
	}
	for name, test := range map[string]struct {
		attach func(*testing.T, *testbed.Node) *rawClient
		then   func(*testbed.Node)
	}{
		"detached":                   {lockedClient, func(*testbed.Node) {}},
		"frozen through a restart":   {lockedClient, (*testbed.Node).Restart},
		"frozen through a wipe":      {lockedClient, wipe},
		"an old library":             {oldClient, func(*testbed.Node) {}},
		"an old library, restarting": {oldClient, (*testbed.Node).Restart},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := testbed.Start(t, "a")
			caller, service := lockedClient(t, n), serving(test.attach(t, n), "kv")
			resume := caller.connect(service, "kv")
			service.detach()
			caller.wantNotice("retry")
			caller.detach()
			test.then(n)
			caller.attach()
			caller.ask(inquiryAfter(service.instance, resume.InstanceProof, "a"))
			caller.wantNotice("retry")
			caller.ask(resume)
			if f := caller.next(); f.Kind != compat.Detach {
				t.Fatalf("the resume got kind %d, %q", f.Kind, f.Payload)
			}

			service.attach()
			caller.ask(resume)
			if _, terms := service.request(); terms.Channel != resume.Channel {
				t.Errorf("the instance got %+v", terms)
			}
		})
	}
}

func TestAGatewayThatSharesANodesNameKnowsNothingOfTheOthersInstances(t *testing.T) {
	t.Parallel()
	backend := listen(t)
	n, twin := testbed.Start(t, "a", exposing(backend)), testbed.Start(t, "a")
	caller, service := lockedClient(t, n), serving(lockedClient(t, n), "kv")
	toClient := caller.connect(service, "kv")
	stream := caller.terms("db", "a")
	stream.Kind, stream.Generation = channel.Stream, 1
	caller.ask(stream)
	_, toForwarder := caller.request()
	// As if the first gateway ran on a host of its own, under another kernel.
	elsewhere := toClient
	elsewhere.InstanceProof.Boot[15]++

	asker := lockedClient(t, twin)
	for _, terms := range []channel.Terms{toClient, elsewhere, toForwarder} {
		if terms.InstanceProof.File.IsZero() {
			t.Fatalf("no proof in %+v", terms)
		}
		asker.ask(inquiryAfter(terms.Instance, terms.InstanceProof, "a"))
		asker.wantNotice("retry")
	}
}

func TestARebootOfTheHostProvesThatItsInstancesHaveGone(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	caller, service := lockedClient(t, n), serving(lockedClient(t, n), "kv")
	resume := caller.connect(service, "kv")
	service.die()
	caller.detach()
	n.Stop()
	must(t, os.RemoveAll(n.Config.Dir))
	n.Restart()
	caller.attach()
	caller.ask(inquiryAfter(resume.Instance, resume.InstanceProof, "a"))
	caller.wantNotice("retry") // a wipe alone proves nothing
	resume.InstanceProof.Boot[15]++
	caller.ask(resume)
	caller.wantNotice("gone")
}

func TestInquiriesAreNotCountedHeldOrDeniedAndOpenNoOtherWay(t *testing.T) {
	t.Parallel()
	a, b := linkedPair(t, keyed(t), limiting("vault"))
	vault, asker := serving(lockedClient(t, b), "vault"), lockedClient(t, a)
	_, err := a.Ping(testbed.Context(t), "b")
	must(t, err)
	b.Drain(true)
	asker.ask(inquiryAfter(vault.instance, vault.proof, "b"))
	if _, terms := vault.request(); !terms.Inquiry {
		t.Fatalf("the instance got %+v", terms)
	}
	b.Drain(false)
	asker.ask(inquiryAfter(ident.New(), channel.Proof{}, "b"))
	asker.wantNotice("retry")
	asker.ask(inquiryAfter(ident.New(), vault.proof, "b"))
	asker.wantNotice("gone")
	for _, n := range []*testbed.Node{a, b} {
		if resumes, refusals := n.Counts(); resumes+refusals > 0 {
			t.Errorf("%s counts %d resumes and %d refusals", n.Config.Name, resumes, refusals)
		}
	}

	forged := inquiryAfter(vault.instance, vault.proof, "b")
	forged.Target.Service = "vault"
	asker.ask(forged)
	if text := asker.wantNotice("no route"); !strings.Contains(text, "--allow") {
		t.Errorf("an inquiry that names the service got %q", text)
	}
	testwait.Until(t, "that is logged", func() bool { return b.Logs.FilterMessageSnippet("--allow keeps").Len() > 0 })
	if warnings := b.Logs.FilterMessageSnippet("--allow keeps").All(); len(warnings) != 1 {
		t.Errorf("the warnings are %v", warnings)
	}
}

func listen(t *testing.T) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func exposing(backend net.Listener) func(*gateway.Config) {
	return func(cfg *gateway.Config) {
		cfg.Expose = []gateway.Expose{{Service: "db", Address: gateway.Address{Network: "tcp", Address: backend.Addr().String()}}}
	}
}

func forwarding(cfg *gateway.Config) {
	cfg.Forward = []gateway.Forward{{Address: gateway.Address{Network: "tcp", Address: "127.0.0.1:0"}, Target: ident.Target{Service: "db", Node: "b"}}}
}

// A gateway that waited for the resume window to end would outlast the test.
func patient(cfg *gateway.Config) { cfg.ResumeWindow = time.Hour }

func dialForward(t *testing.T, n *testbed.Node) net.Conn {
	conn, err := net.Dial("tcp", n.Status().Forwards[0].Address)
	return keep(t, conn, err)
}

func keep(t *testing.T, conn net.Conn, err error) net.Conn {
	t.Helper()
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(testbed.Patience)))
	return conn
}

func wantPassed(t *testing.T, from, to net.Conn) {
	t.Helper()
	_, err := from.Write([]byte("x"))
	must(t, err)
	_, err = io.ReadFull(to, make([]byte, 1))
	must(t, err)
}

func forwardedPair(t *testing.T) (a, b *testbed.Node, front, back net.Conn) {
	backend, key := listen(t), keyed(t)
	a = testbed.Start(t, "a", key, patient, forwarding)
	b = testbed.Start(t, "b", key, patient, exposing(backend), testbed.Join(a))
	a.Config.Join = []string{b.Config.Listen}
	front = dialForward(t, a)
	conn, err := backend.Accept()
	back = keep(t, conn, err)
	wantPassed(t, front, back)
	wantPassed(t, back, front)
	return a, b, front, back
}

func TestAForwardedSocketIsResetOnceAKilledGatewayIsBack(t *testing.T) {
	t.Parallel()
	for _, killed := range []string{"a", "b"} {
		for change, apply := range map[string]func(*testbed.Node){
			"in its directory":    func(*testbed.Node) {},
			"after a wipe":        func(n *testbed.Node) { must(t, os.RemoveAll(n.Config.Dir)) },
			"at another address":  func(n *testbed.Node) { n.Config.Listen = "127.0.0.1:0" },
			"with other settings": func(n *testbed.Node) { n.Config.Expose, n.Config.Forward = nil, nil },
		} {
			t.Run(killed+" "+change, func(t *testing.T) {
				t.Parallel()
				n, other, front, left := forwardedPair(t)
				if killed == "b" {
					n, left = other, front
				}
				n.Crash(t)
				apply(n)
				n.Restart()
				if _, err := left.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
					t.Errorf("the socket that was left gave %v", err)
				}
			})
		}
	}
}

func TestAForwarderIsNotCalledGoneThroughTakeovers(t *testing.T) {
	t.Parallel()
	a, b, front, back := forwardedPair(t)
	settleLink(t, a, b)
	asker := lockedClient(t, a)
	asker.ignoreInquiries()
	stream := asker.terms("db", "b")
	stream.Kind, stream.Generation = channel.Stream, 1
	asker.ask(stream)
	_, question := asker.request()
	for _, n := range []*testbed.Node{b, a, b} {
		takeOver(t, n)
		wantPassed(t, front, back)
		wantPassed(t, back, front)
	}
	settleLink(t, a, b)
	asker.attach()
	question.Generation++
	asker.ask(question)
	if _, again := asker.request(); again.InstanceProof != question.InstanceProof || !again.InstanceProof.Forwarder {
		t.Errorf("the proof was %+v, and is %+v", question.InstanceProof, again.InstanceProof)
	}
}
