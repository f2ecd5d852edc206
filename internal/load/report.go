package load

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// Sent is a sender's account of one target. A one-way message counts once a
// flush has confirmed it.
type Sent struct {
	Calls      int64  `json:"calls"`
	Messages   int64  `json:"messages"`
	Errors     int64  `json:"errors"`
	FirstError string `json:"first_error"`
	// LongestPause is the longest that a call, or a burst of one-way messages
	// with its flush, has taken.
	LongestPause time.Duration `json:"longest_pause_ns"`
}

func (s Sent) plus(o Sent) Sent {
	return Sent{
		Calls: s.Calls + o.Calls, Messages: s.Messages + o.Messages, Errors: s.Errors + o.Errors,
		FirstError: cmp.Or(s.FirstError, o.FirstError), LongestPause: max(s.LongestPause, o.LongestPause),
	}
}

// Received is a service's account of one sender. Calls and Messages leave
// repeats out.
type Received struct {
	Calls     int64 `json:"calls"`
	Messages  int64 `json:"messages"`
	Lost      int64 `json:"lost"`
	Repeated  int64 `json:"repeated"`
	Reordered int64 `json:"reordered"`
	Corrupt   int64 `json:"corrupt"`
}

func (r Received) plus(o Received) Received {
	return Received{
		Calls: r.Calls + o.Calls, Messages: r.Messages + o.Messages, Lost: r.Lost + o.Lost,
		Repeated: r.Repeated + o.Repeated, Reordered: r.Reordered + o.Reordered, Corrupt: r.Corrupt + o.Corrupt,
	}
}

// Report is the account of one participant, who may both send and serve.
type Report struct {
	Sent     map[string]Sent     `json:"sent"`     // by target
	Received map[string]Received `json:"received"` // by sender
}

// Total adds up reports.
func Total(reports ...Report) (Sent, Received) {
	var sent Sent
	var received Received
	for _, report := range reports {
		for _, s := range report.Sent {
			sent = sent.plus(s)
		}
		for _, r := range report.Received {
			received = received.plus(r)
		}
	}
	return sent, received
}

// Check says what is wrong with the reports of all participants, taken after
// every sender has stopped. A load that sent nothing is wrong too.
func Check(reports ...Report) error {
	sent, received := Total(reports...)
	var wrong []error
	if sent.Errors > 0 {
		wrong = append(wrong, fmt.Errorf("%d operations failed, among them: %s", sent.Errors, sent.FirstError))
	}
	if received.Lost+received.Repeated+received.Reordered+received.Corrupt > 0 {
		wrong = append(wrong, fmt.Errorf("%d lost, %d repeated, %d reordered, %d corrupt",
			received.Lost, received.Repeated, received.Reordered, received.Corrupt))
	}
	if sent.Calls != received.Calls || sent.Messages != received.Messages || sent.Calls == 0 || sent.Messages == 0 {
		wrong = append(wrong, fmt.Errorf("senders count %d calls and %d one-way messages, services count %d and %d",
			sent.Calls, sent.Messages, received.Calls, received.Messages))
	}
	return errors.Join(wrong...)
}
