package endpoint_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/endpoint/endpointtest"
	"github.com/seamgate/seamgate/internal/ident"
)

// echo sends back what it gets, and ends its stream when the other has ended.
type echo struct {
	conn    *endpoint.Conn
	read    []byte
	endings int
	left    bool
}

func (e *echo) Start(c *endpoint.Conn) {
	e.conn = c
	c.Accept(0)
}

func (e *echo) Take(p []byte) int {
	e.read = append(e.read, p...)
	e.conn.Write(nil, p)
	return len(p)
}

func (e *echo) Changed() {
	if e.conn.Phase() == channel.Ended {
		e.endings++
		e.conn.Release()
	} else if e.conn.ReadClosed() {
		e.conn.CloseWrite()
	}
}

func (e *echo) Left() bool            { return e.left }
func (*echo) Note([]byte)             {}
func (*echo) Tick(time.Duration) bool { return false }

type rig struct {
	*endpointtest.Rig
	t      *testing.T
	owners []*echo
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t}
	r.Rig = endpointtest.New(func(terms channel.Terms) (endpoint.Acceptor, error) {
		if terms.Target.Service != "echo" {
			return nil, errors.New("no such service")
		}
		r.owners = append(r.owners, new(echo))
		return r.owners[len(r.owners)-1], nil
	})
	return r
}

func streamTerms(generation uint64, token ident.ID) channel.Terms {
	return channel.Terms{Target: ident.Target{Service: "echo"}, Channel: ident.ID{0xc}, Kind: channel.Stream, Generation: generation, Token: token}
}

func open(path, generation uint64) compat.Frame {
	return endpointtest.Request(compat.Open, path, streamTerms(generation, ident.ID{}))
}

func resume(path, generation uint64, token ident.ID) compat.Frame {
	return endpointtest.Request(compat.Resume, path, streamTerms(generation, token))
}

func data(path, offset uint64, text string) compat.Frame {
	return compat.Frame{Kind: compat.Data, Path: path, Offset: offset, Payload: []byte(text)}
}

// expect returns a frame of that kind and path, sent since the last call.
func (r *rig) expect(kind compat.Kind, path uint64) compat.Frame {
	r.t.Helper()
	sent := r.Sent()
	at := slices.IndexFunc(sent, func(f compat.Frame) bool { return f.Kind == kind && f.Path == path })
	if at < 0 {
		r.t.Fatalf("sent %+v, want kind %d on path %d", sent, kind, path)
	}
	return sent[at]
}

func (r *rig) wantEnd(path uint64, want channel.EndCode) {
	r.t.Helper()
	if code, text := channel.ParseDetach(r.expect(compat.End, path).Payload); channel.EndCode(code) != want {
		r.t.Fatalf("the end has code %d (%s), want %d", code, text, want)
	}
}

func (r *rig) accepted(path uint64) channel.Terms {
	r.t.Helper()
	terms, err := channel.ParseTerms(r.expect(compat.Accept, path).Payload)
	if err != nil {
		r.t.Fatal(err)
	}
	return terms
}

func (r *rig) wantOneChannelThatRead(text string) {
	r.t.Helper()
	if len(r.owners) != 1 || string(r.owners[0].read) != text {
		r.t.Fatalf("there were %d channels, and the first read %q; want one and %q", len(r.owners), r.owners[0].read, text)
	}
}

func (r *rig) dial() *echo {
	e := new(echo)
	r.owners = append(r.owners, e)
	r.Do(func() { e.conn, _ = r.Open(streamTerms(0, ident.ID{}), &r.Quota, e) })
	return e
}

func TestAnOpenWhoseAcceptWasLostGetsTheSameChannel(t *testing.T) {
	r := newRig(t)
	r.Feed(open(2, 1))
	first := r.accepted(2)
	r.Feed(open(4, 2))
	if second := r.accepted(4); second.Token != first.Token || second.Instance != r.Instance() {
		t.Fatalf("accepted as %+v, then as %+v", first, second)
	}
	r.wantOneChannelThatRead("")
}

// The opener's next Open then waits for a successor, and a standby waits for this stream.
func TestAStreamWhoseAcceptWasLostEndsOnceItsServiceHasLeft(t *testing.T) {
	r := newRig(t)
	terms := streamTerms(1, ident.ID{})
	terms.Origin, terms.Opener = "a", ident.ID{0xa}
	r.Feed(endpointtest.Request(compat.Open, 2, terms), *channel.DetachFrame(2, channel.Broken, "cut"))
	r.accepted(2)
	for endings, left := range []bool{false, true} {
		r.owners[0].left = left
		r.Pass(time.Second)
		inquiry := r.Sent()[0]
		if r.Feed(*channel.MissedFrame(inquiry.Path)); r.owners[0].endings != endings {
			t.Fatalf("left is %v, and the stream has ended %d times", left, r.owners[0].endings)
		}
	}
}

func TestAnOpenerCannotChooseItsToken(t *testing.T) {
	r := newRig(t)
	r.Feed(endpointtest.Request(compat.Open, 2, streamTerms(1, ident.ID{0xbb})))
	r.accepted(2)
	r.Feed(resume(4, 2, ident.ID{0xbb}))
	r.wantEnd(4, channel.Unknown)
	r.Feed(data(2, 0, "undisturbed"))
	r.wantOneChannelThatRead("undisturbed")
}

func TestWhatComesLateOnAnOldPathIsIgnored(t *testing.T) {
	r := newRig(t)
	r.Feed(open(2, 1))
	token := r.accepted(2).Token
	r.Feed(resume(6, 3, token))
	r.accepted(6)
	r.Feed(data(2, 0, "old"), *channel.DetachFrame(2, channel.Broken, ""), resume(4, 2, token))
	r.expect(compat.Detach, 4)
	r.Feed(data(6, 0, "new"))
	r.wantOneChannelThatRead("new")
}

func TestALateRequestNeverStartsAChannelAfresh(t *testing.T) {
	r := newRig(t)
	r.Feed(resume(2, 1, ident.ID{1}))
	r.wantEnd(2, channel.Unknown)

	r.Feed(open(4, 1))
	token := r.accepted(4).Token
	r.Relink()
	r.Pass(endpointtest.ResumeWindow + time.Second)
	r.Feed(resume(6, 2, token))
	r.wantEnd(6, channel.Unknown)
	r.Feed(open(8, 3))
	r.wantEnd(8, channel.Unknown)
	r.wantOneChannelThatRead("")
}

func TestAnAcceptorWaitsForTheLongerResumeWindow(t *testing.T) {
	r := newRig(t)
	terms := streamTerms(1, ident.ID{})
	terms.ResumeWindow = 3 * endpointtest.ResumeWindow
	r.Feed(endpointtest.Request(compat.Open, 2, terms))
	token := r.accepted(2).Token
	r.Relink()
	r.Pass(2 * endpointtest.ResumeWindow)
	r.Feed(resume(4, 2, token))
	r.accepted(4)
}

func TestALostFarewellIsRepeated(t *testing.T) {
	r := newRig(t)
	r.Feed(open(2, 1))
	token := r.accepted(2).Token
	r.Feed(compat.Frame{Kind: compat.Data, Path: 2, Flags: compat.Fin})
	r.Feed(compat.Frame{Kind: compat.Data, Path: 2, Ack: 1})
	r.wantEnd(2, channel.Finished)
	r.Feed(resume(4, 2, token))
	r.wantEnd(4, channel.Finished)
}

func TestNoRouteIsFinalOnlyBeforeTheAccept(t *testing.T) {
	r := newRig(t)
	refused := r.dial()
	r.Feed(*channel.DetachFrame(1, channel.NoRoute, "no such service"))
	if got := refused.conn.Ending(); got.Code != channel.Refused || got.Text != "no such service" {
		t.Fatalf("the open ended with %+v", got)
	}
	r.dial()
	r.Feed(accept(3), *channel.DetachFrame(3, channel.NoRoute, "no such service"))
	r.expect(compat.Resume, 5)
}

func accept(path uint64) compat.Frame {
	terms := streamTerms(1, ident.ID{0xa})
	terms.Instance = ident.ID{0xb}
	return endpointtest.Request(compat.Accept, path, terms)
}

func TestAThawEndsEachPathThatHasAGap(t *testing.T) {
	r := newRig(t)
	r.Feed(open(2, 1))
	r.accepted(2)
	r.Do(r.Freeze)
	r.Feed(data(2, 0, "missed"))
	r.Pass(2 * endpointtest.ResumeWindow)
	if sent := r.Sent(); len(sent) > 0 {
		t.Fatalf("a frozen endpoint sent %+v", sent)
	}
	r.Do(r.Thaw)
	r.expect(compat.Detach, 2)
	r.wantOneChannelThatRead("")
}
