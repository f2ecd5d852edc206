package gateway_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/fabric/shm"
	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/link"
	"github.com/seamgate/seamgate/internal/presence"
	"github.com/seamgate/seamgate/internal/rundir"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
	"github.com/seamgate/seamgate/negotiate"
)

// rawClient speaks frames to a gateway, so that a test decides when an instance
// attaches, answers and dies. One with no lock is a library of release 0.1.0.
type rawClient struct {
	t        *testing.T
	node     *testbed.Node
	instance ident.ID
	lock     *presence.Instance
	proof    channel.Proof

	link   *link.Link
	frames chan compat.Frame
	ended  chan struct{}
	// inquiries, unless it is nil, holds the paths of those that next has skipped.
	inquiries map[uint64]bool
}

func oldClient(t *testing.T, n *testbed.Node) *rawClient {
	c := &rawClient{t: t, node: n, instance: ident.New()}
	c.attach()
	return c
}

func lockedClient(t *testing.T, n *testbed.Node) *rawClient {
	c := &rawClient{t: t, node: n, instance: ident.New()}
	c.lock = presence.NewInstance(n.Config.Dir, c.instance)
	t.Cleanup(c.lock.Close)
	var err error
	c.proof, err = c.lock.Lock()
	must(t, err)
	c.attach()
	return c
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (c *rawClient) attach() {
	ctx := testbed.Context(c.t)
	conn, err := shm.Dial(ctx, rundir.LinkSocket(c.node.Config.Dir), shm.Wide())
	must(c.t, err)
	result, err := negotiate.Dial(ctx, conn, negotiate.Config{Self: negotiate.Identity{Role: negotiate.RoleClient, Boot: c.instance, Release: "0.1.0", Wire: negotiate.Supported()}})
	must(c.t, err)
	l, frames, ended := link.New(conn, result.Codec, true, nil), make(frameQueue, 1024), make(chan struct{})
	c.link, c.frames, c.ended = l, frames, ended
	clear(c.inquiries)
	go func() {
		defer close(ended)
		_ = l.Run(frames)
	}()
	c.t.Cleanup(func() {
		l.Close(errDetached)
		<-ended
	})
	c.sync()
}

// linkedPair returns two nodes on their final link.
func linkedPair(t *testing.T, changes ...func(*gateway.Config)) (a, b *testbed.Node) {
	a, b = testbed.Pair(t, changes...)
	settleLink(t, a, b)
	return a, b
}

// settleLink waits until no better link will break a path, since a rawClient does not ask again.
func settleLink(t *testing.T, a, b *testbed.Node) {
	t.Helper()
	testwait.Until(t, "the nodes are linked by shm", func() bool {
		_, err := a.Ping(testbed.Context(t), b.Config.Name)
		return err == nil && a.Link(b.Config.Name).Transport == "shm" && b.Link(a.Config.Name).Transport == "shm"
	})
}

var errDetached = errors.New("the test has ended the link")

type frameQueue chan compat.Frame

func (q frameQueue) Frame(f *compat.Frame) {
	kept := *f
	kept.Payload = bytes.Clone(f.Payload)
	q <- kept
}
func (frameQueue) Repay()    {}
func (frameQueue) EndBatch() {}

// sync returns once the gateway has dealt with all that was sent.
func (c *rawClient) sync() {
	c.t.Helper()
	name := ident.New().String()
	c.send(control.ServiceFrame(compat.Offer, name, ""))
	if f := c.next(); f.Kind != compat.Offered {
		c.t.Fatalf("got %+v, want nothing", f)
	}
	c.send(control.ServiceFrame(compat.Withdraw, name, ""))
}

func (c *rawClient) detach() {
	c.link.Close(errDetached)
	<-c.ended
}

func (c *rawClient) die() {
	c.lock.Close()
	c.detach()
}

func (c *rawClient) send(f *compat.Frame) {
	c.link.Send(f)
	c.link.Flush()
}

// ignoreInquiries is for the opener of a real endpoint's channel. That asks after it whenever they have no path.
func (c *rawClient) ignoreInquiries() { c.inquiries = make(map[uint64]bool) }

// next skips the queries of status.
func (c *rawClient) next() compat.Frame {
	c.t.Helper()
	for {
		f := testbed.Receive(c.t, c.frames)
		if terms, _ := channel.ParseTerms(f.Payload); c.inquiries != nil && f.Kind == compat.Resume && terms.Inquiry {
			c.inquiries[f.Path] = true
		}
		if f.Kind != compat.Query && !c.inquiries[f.Path] {
			return f
		}
	}
}

func (c *rawClient) claim(name string, mode presence.Mode) (*presence.Claim, control.Service) {
	c.t.Helper()
	claim, err := c.lock.Take(name, mode)
	must(c.t, err)
	c.t.Cleanup(claim.Release)
	return claim, control.Service{Name: name, Epoch: claim.Epoch(), File: claim.File(), Exclusive: mode == presence.Standby}
}

// offer returns "granted", or the code of the refusal.
func (c *rawClient) offer(s control.Service) string {
	c.t.Helper()
	c.send(s.Frame(compat.Offer))
	return c.offered()
}

func (c *rawClient) offered() string {
	c.t.Helper()
	f := c.next()
	answer, err := control.ParseService(f.Payload)
	if f.Kind != compat.Offered || err != nil {
		c.t.Fatalf("got %+v, want Offered", f)
	}
	if answer.Refusal == "" {
		return "granted"
	}
	return []string{"final", "taken", "stale"}[answer.Code]
}

func (c *rawClient) withdraw(name string) {
	c.send(control.ServiceFrame(compat.Withdraw, name, ""))
	c.sync()
}

func (c *rawClient) terms(service, node string) channel.Terms {
	return channel.Terms{Target: ident.Target{Service: service, Node: node}, Channel: ident.New(), Opener: c.instance, OpenerProof: c.proof}
}

// ask sends terms as an Open, or as a Resume if they name an instance.
func (c *rawClient) ask(terms channel.Terms) {
	kind := compat.Resume
	if terms.Instance.IsZero() {
		kind = compat.Open
	}
	c.send(&compat.Frame{Kind: kind, Path: c.link.NewPath(), Payload: terms.Append(nil)})
}

// request returns the next frame, which must carry terms.
func (c *rawClient) request() (uint64, channel.Terms) {
	c.t.Helper()
	f := c.next()
	terms, err := channel.ParseTerms(f.Payload)
	if f.Kind != compat.Open && f.Kind != compat.Resume && f.Kind != compat.Accept || err != nil {
		c.t.Fatalf("got kind %d with %q, want terms", f.Kind, f.Payload)
	}
	return f.Path, terms
}

// connect makes a channel to a service of acceptor, and returns the terms for its Resume.
func (c *rawClient) connect(acceptor *rawClient, service string) channel.Terms {
	c.t.Helper()
	c.ask(c.terms(service, acceptor.node.Config.Name))
	path, terms := acceptor.request()
	terms.Instance, terms.InstanceProof = acceptor.instance, acceptor.proof
	acceptor.send(&compat.Frame{Kind: compat.Accept, Path: path, Payload: terms.Append(nil)})
	_, terms = c.request()
	return terms
}

// wantNotice checks that the next frame says "gone", "retry" or "no route", and returns its text.
func (c *rawClient) wantNotice(want string) string {
	c.t.Helper()
	f := c.next()
	code, text := channel.ParseDetach(f.Payload)
	got := "something else"
	switch {
	case channel.IsGone(&f):
		got = "gone"
	case f.Kind == compat.Detach && code == channel.Broken:
		got = "retry"
	case f.Kind == compat.Detach && code == channel.NoRoute:
		got = "no route"
	}
	if got != want {
		c.t.Fatalf("got %s (kind %d, %q), want %s", got, f.Kind, text, want)
	}
	return text
}
