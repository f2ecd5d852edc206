package endpoint_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/endpoint/endpointtest"
	"github.com/seamgate/seamgate/internal/ident"
)

// searcher owns a channel with several nodes to ask, and plays those nodes.
type searcher struct {
	*endpointtest.Rig
	conn  *endpoint.Conn
	asked []string
	ids   map[ident.ID]bool
	ends  int
}

func (*searcher) Take(p []byte) int       { return len(p) }
func (*searcher) Note([]byte)             {}
func (*searcher) Changed()                {}
func (*searcher) Tick(time.Duration) bool { return false }

func search(t *testing.T, choices endpoint.Choices) *searcher {
	s := &searcher{Rig: endpointtest.New(nil), ids: make(map[ident.ID]bool)}
	s.Do(func() {
		var err error
		if s.conn, err = s.Open(channel.Terms{Target: ident.Target{Service: "db", Node: "*"}, Kind: channel.Stream}, &s.Quota, s); err != nil {
			t.Fatal(err)
		}
		s.conn.Choose(choices)
	})
	return s
}

func among(nodes ...string) endpoint.Choices { return func() ([]string, error) { return nodes, nil } }

// A reply is a node's answer to an Open. A node with none is silent.
type reply func(path uint64, terms channel.Terms) compat.Frame

func accepts(path uint64, terms channel.Terms) compat.Frame {
	terms.Instance, terms.Token = ident.ID{1}, ident.ID{2}
	return endpointtest.Request(compat.Accept, path, terms)
}

func noWay(code channel.DetachCode, cause channel.Cause, text string) reply {
	return func(path uint64, _ channel.Terms) compat.Frame { return *channel.NoWayFrame(path, code, cause, text) }
}

func refuses(path uint64, _ channel.Terms) compat.Frame {
	return *channel.EndFrame(path, channel.Refused, "connection refused")
}

// answer replies to Opens until none comes without time passing.
func (s *searcher) answer(nodes map[string]reply) {
	for sent := s.Sent(); len(sent) > 0; sent = s.Sent() {
		for _, f := range sent {
			if f.Kind == compat.End {
				s.ends++
			}
			if terms, err := channel.ParseTerms(f.Payload); err == nil && f.Kind == compat.Open && terms.Choosing {
				s.asked, s.ids[terms.Channel] = append(s.asked, terms.Target.Node), true
				if answer := nodes[terms.Target.Node]; answer != nil {
					s.Feed(answer(f.Path, terms))
				}
			}
		}
	}
}

func (s *searcher) run(d time.Duration, nodes map[string]reply) {
	for end := s.Now() + d; s.Now() < end && s.conn.Phase() == channel.Connecting; s.answer(nodes) {
		s.Pass(10 * time.Millisecond)
	}
}

func TestARefusalOrABrokenPathSendsTheOpenerToTheNextNodeAtOnce(t *testing.T) {
	s := search(t, among("a", "b", "c", "d", "e"))
	s.answer(map[string]reply{"a": refuses, "b": noWay(channel.NoRoute, 0, "draining"), "c": noWay(channel.Broken, 0, "down"), "d": accepts})
	if !slices.Equal(s.asked, []string{"a", "b", "c", "d"}) || len(s.ids) != 4 || s.conn.Phase() != channel.Flowing || s.conn.Terms().Target.Node != "d" {
		t.Fatalf("it asked %v with %d ids, and is in phase %d with %v", s.asked, len(s.ids), s.conn.Phase(), s.conn.Terms().Target)
	}
	s.Relink()
	if sent := s.Sent(); len(sent) != 1 || sent[0].Kind != compat.Resume {
		t.Fatalf("an accepted channel that lost its path sent %v", sent)
	}
}

func TestASilentNodeIsPassedOverAndTold(t *testing.T) {
	s := search(t, among("a", "b"))
	if s.run(2*time.Second, map[string]reply{"b": accepts}); !slices.Equal(s.asked, []string{"a", "b"}) || s.ends != 1 || s.conn.Phase() != channel.Flowing {
		t.Fatalf("it asked %v, sent %d Ends, and is in phase %d", s.asked, s.ends, s.conn.Phase())
	}
}

func TestNodesThatAreAllSlowGetLongerInEachRound(t *testing.T) {
	s := search(t, among("a", "b"))
	s.run(6*time.Second, nil)
	if !slices.Equal(s.asked, []string{"a", "b", "a", "b"}) {
		t.Fatalf("it asked %v", s.asked)
	}
}

func TestTheLossOfTheGatewayDoesNotSkipTheFirstChoice(t *testing.T) {
	s := search(t, among("a", "b"))
	s.answer(nil)
	s.Relink()
	if s.answer(nil); !slices.Equal(s.asked, []string{"a", "a"}) {
		t.Fatalf("it asked %v", s.asked)
	}
}

func TestIfNoNodeCanTakeItTheEndingSaysWhatWasWrongWithEach(t *testing.T) {
	noService, noNode := noWay(channel.NoRoute, channel.NoService, "no service"), noWay(channel.NoRoute, channel.NoNode, "no node")
	for _, test := range []struct {
		a, b  reply
		code  channel.EndCode
		cause channel.Cause
		text  string
	}{
		{refuses, noService, channel.Refused, 0, "a: connection refused; b: no service"},
		{noNode, noService, channel.Refused, channel.NoService, "a: no node; b: no service"},
		{noNode, noNode, channel.Refused, channel.NoNode, "a: no node; b: no node"},
		{noWay(channel.Broken, 0, "unfit"), refuses, channel.Expired, 0, "a: unfit; b: connection refused"},
	} {
		s := search(t, among("a", "b"))
		s.run(2*endpointtest.ResumeWindow, map[string]reply{"a": test.a, "b": test.b})
		got := s.conn.Ending()
		if got.Code != test.code || got.Cause != test.cause || !strings.Contains(got.Text, test.text) || (len(s.asked) == 2) != (test.code == channel.Refused) {
			t.Errorf("after %d Opens it ended with %+v, want %q", len(s.asked), got, test.text)
		}
	}
}

func TestAServiceThatNoNodeOffersIsWaitedForBriefly(t *testing.T) {
	var listed []string
	late, never := search(t, func() ([]string, error) { return listed, nil }), search(t, among())
	late.run(2*time.Second, nil)
	listed = []string{"a"}
	if late.run(time.Second, map[string]reply{"a": accepts}); late.conn.Phase() != channel.Flowing {
		t.Errorf("a service that was listed late gives %+v", late.conn.Ending())
	}
	if never.run(endpointtest.ResumeWindow/2, nil); never.conn.Ending().Cause != channel.NoService {
		t.Errorf("one that never is gives %+v", never.conn.Ending())
	}
	if old := search(t, func() ([]string, error) { return nil, errors.New("too old") }); old.conn.Ending().Text != "too old" {
		t.Errorf("with no choices it ends with %+v", old.conn.Ending())
	}
}

func TestTheWaitForAListingBeginsWhenThereIsNone(t *testing.T) {
	const long = endpointtest.ResumeWindow / 2
	for name, wait := range map[string]func(*searcher, *[]string){
		"after an outage of the gateway": func(s *searcher, _ *[]string) { s.Outage(long) },
		"after a wait for a listed node": func(s *searcher, listed *[]string) {
			*listed = []string{"a"}
			s.run(long, map[string]reply{"a": noWay(channel.Broken, 0, "down")})
			*listed = nil
		},
	} {
		var listed []string
		s := search(t, func() ([]string, error) { return listed, nil })
		wait(s, &listed)
		s.run(2*time.Second, nil)
		listed = []string{"a"}
		if s.run(time.Second, map[string]reply{"a": accepts}); s.conn.Phase() != channel.Flowing {
			t.Errorf("%s, a service that was listed 2 s later gives %+v", name, s.conn.Ending())
		}
	}
}
