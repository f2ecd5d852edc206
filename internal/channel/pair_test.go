package channel

import (
	"bytes"
	"testing"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/ident"
)

const testWindow = time.Minute

// side is one end of a channel, with what it has sent and what it has read.
type side struct {
	*Channel
	quota   Quota
	sent    []compat.Frame
	read    []byte
	stalled bool
}

func (s *side) Send(f *compat.Frame) {
	kept := *f
	kept.Payload = bytes.Clone(f.Payload)
	s.sent = append(s.sent, kept)
}

func (s *side) Take(p []byte) int {
	if s.stalled {
		return 0
	}
	s.read = append(s.read, p...)
	return len(p)
}

// pair is an opener and an acceptor whose frames move only when told to.
type pair struct {
	t                *testing.T
	opener, acceptor *side
	now              time.Duration
}

func newPair(t *testing.T) *pair { return newPairIn(t, nil, nil) }

func newPairIn(t *testing.T, openers, acceptors *Quota) *pair {
	p := &pair{t: t, opener: &side{quota: Quota{Parent: openers}}, acceptor: &side{quota: Quota{Parent: acceptors}}}
	terms := Terms{Target: ident.Target{Service: "kv"}, Channel: ident.ID{1}, Kind: Stream, ResumeWindow: testWindow}
	for _, s := range []*side{p.opener, p.acceptor} {
		var err error
		s.quota.LimitBytes = 16 << 20
		if s.Channel, err = New(terms, s == p.opener, &s.quota, s); err != nil {
			t.Fatal(err)
		}
	}
	p.acceptor.Accept(ident.ID{2}, ident.ID{3}, 0)
	p.resume()
	return p
}

// deliver passes on what from has to send, and returns the bytes of data in it.
func (p *pair) deliver(from, to *side) (dataBytes int) {
	from.Transmit()
	frames := from.sent
	from.sent = nil
	for _, f := range frames {
		if f.Kind == compat.Data {
			dataBytes += len(f.Payload)
		}
		if f.Kind == compat.Open || f.Kind == compat.Resume {
			terms, _ := ParseTerms(f.Payload)
			if err := to.Admit(f.Kind, &terms); err != nil {
				p.t.Fatal(err)
			}
			to.Attach(&f, terms.Generation)
		} else if to.HasPath() {
			to.Receive(&f, func() time.Duration { return p.now }, to)
		}
	}
	return dataBytes
}

// settle moves frames until none is left, and returns the opener's bytes of data.
func (p *pair) settle() (dataBytes int) {
	for {
		dataBytes += p.deliver(p.opener, p.acceptor)
		p.deliver(p.acceptor, p.opener)
		if p.opener.Transmit(); len(p.opener.sent) == 0 {
			return dataBytes
		}
	}
}

// cut ends the path, and loses what is on it.
func (p *pair) cut(code DetachCode) {
	for _, s := range []*side{p.opener, p.acceptor} {
		s.Transmit()
		s.sent = nil
		s.Detached(p.now, code, "the cable is cut")
	}
}

func (p *pair) resume() (replayedBytes int) {
	p.opener.Ask(p.now)
	return p.settle()
}

// pass lets time go by, while frames move.
func (p *pair) pass(d time.Duration, ownerWaits bool) {
	for end := p.now + d; p.now < end; {
		p.now += 250 * time.Millisecond
		p.opener.Tick(p.now, ownerWaits)
		p.acceptor.Tick(p.now, false)
		p.settle()
	}
}

// stream writes as a well-behaved writer does, until done or held back.
func (p *pair) stream(sizeBytes int) {
	for sizeBytes > 0 && p.opener.Room() > 0 {
		n := min(sizeBytes, p.opener.Room())
		p.opener.Write(nil, make([]byte, n))
		if sizeBytes -= n; sizeBytes > 0 {
			p.opener.Want()
		}
		p.settle()
	}
}

func (p *pair) wantEnding(s *side, code EndCode, text string) {
	p.t.Helper()
	if got := s.Ending(); s.Phase() != Ended || got.Code != code || !bytes.Contains([]byte(got.Text), []byte(text)) {
		p.t.Fatalf("phase %d with %+v, want the end with code %d and %q", s.Phase(), got, code, text)
	}
}
