package load

import (
	"context"
	"errors"
	"sync"
)

var errCorrupt = errors.New("the message is corrupt")

// Service checks and counts what senders send it. The zero value is ready.
type Service struct {
	mu         sync.Mutex
	numberings map[numberingKey]*numbering
	corrupt    int64
}

type numberingKey struct {
	sender string
	run    uint64
	kind   kind
}

// numbering follows one sender's calls, or its one-way messages.
type numbering struct {
	seen                          []uint64 // a bit for each number
	expected                      int64    // how many are known to have been sent
	distinct, repeated, reordered int64
}

// Handle is the service's handler. It answers a call with the request.
func (s *Service) Handle(_ context.Context, msg []byte) ([]byte, error) {
	h, ok := decode(msg)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !ok {
		s.corrupt++
		return nil, errCorrupt
	}
	key := numberingKey{h.sender, h.run, h.kind}
	n := s.numberings[key]
	if n == nil {
		if s.numberings == nil {
			s.numberings = map[numberingKey]*numbering{}
		}
		n = new(numbering)
		s.numberings[key] = n
	}
	if h.closing {
		n.expected = max(n.expected, int64(h.number))
	} else {
		n.record(h.number)
	}
	return msg, nil
}

func (n *numbering) record(number uint32) {
	word, bit := int(number/64), uint64(1)<<(number%64)
	for len(n.seen) <= word {
		n.seen = append(n.seen, 0)
	}
	if n.seen[word]&bit != 0 {
		n.repeated++
		return
	}
	n.seen[word] |= bit
	n.distinct++
	if int64(number) < n.expected {
		n.reordered++
	}
	n.expected = max(n.expected, int64(number)+1)
}

// Report returns what has arrived so far, by the name of its sender. Corrupt
// messages are counted under the empty name.
func (s *Service) Report() map[string]Received {
	s.mu.Lock()
	defer s.mu.Unlock()
	report := map[string]Received{}
	if s.corrupt > 0 {
		report[""] = Received{Corrupt: s.corrupt}
	}
	for key, n := range s.numberings {
		r := Received{Lost: n.expected - n.distinct, Repeated: n.repeated, Reordered: n.reordered}
		if key.kind == kindCall {
			r.Calls = n.distinct
		} else {
			r.Messages = n.distinct
		}
		report[key.sender] = report[key.sender].plus(r)
	}
	return report
}
