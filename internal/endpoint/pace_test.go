package endpoint_test

import (
	"slices"
	"testing"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/endpoint/endpointtest"
	"github.com/seamgate/seamgate/internal/ident"
)

func TestChannelsWithSomethingToSendResumeAheadOfThousandsOfIdleOnes(t *testing.T) {
	const count = 1000
	s := &searcher{Rig: endpointtest.New(nil)}
	s.Quota.LimitBytes = 1 << 30
	// answer accepts all that has been asked for, and returns those channels.
	answer := func(kind compat.Kind) (ids []ident.ID) {
		for _, f := range s.Sent() {
			if terms, err := channel.ParseTerms(f.Payload); err == nil && f.Kind == kind {
				ids = append(ids, terms.Channel)
				s.Feed(accepts(f.Path, terms))
			}
		}
		return ids
	}
	conns := make([]*endpoint.Conn, count)
	s.Do(func() {
		for i := range conns {
			var err error
			if conns[i], err = s.Open(channel.Terms{Target: ident.Target{Service: "db", Node: "b"}, Kind: channel.Stream}, &s.Quota, s); err != nil {
				t.Fatal(err)
			}
		}
	})
	if opened := answer(compat.Open); len(opened) != count {
		t.Fatalf("%d of %d channels were opened at once", len(opened), count)
	}

	unacknowledged, late := conns[count-1], conns[count-2]
	s.Do(func() { unacknowledged.Write(nil, []byte("request")) })
	s.Relink()
	resumed := answer(compat.Resume)
	if len(resumed) > count/4 || !slices.Contains(resumed, unacknowledged.Terms().Channel) {
		t.Fatalf("%d resumed at once; want a few, and the one with bytes to send among them", len(resumed))
	}
	s.Do(late.Want)
	if next := answer(compat.Resume); !slices.Equal(next, []ident.ID{late.Terms().Channel}) {
		t.Fatalf("%d resumed when one more had something to send, want that one", len(next))
	}
	s.Pass(50 * time.Millisecond)
	if rest := answer(compat.Resume); len(resumed)+1+len(rest) != count {
		t.Fatalf("%d resumes for %d channels", len(resumed)+1+len(rest), count)
	}
	if i := slices.IndexFunc(conns, func(c *endpoint.Conn) bool { return c.Phase() != channel.Flowing }); i >= 0 {
		t.Errorf("channel %d has not resumed", i)
	}
}
