package gateway

import (
	"sync"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/control"
)

// inquiryTime is how long status waits for a client's report. A stopped client
// costs it once: until that is answered, it is not asked again.
const inquiryTime = 500 * time.Millisecond

// inquirer asks a client about its channels, which only the client knows.
type inquirer struct {
	mu     sync.Mutex
	number uint64
	open   *inquiry
}

type inquiry struct {
	maxRows  int
	deadline time.Time
	answered chan struct{}
	report   control.Report // complete once answered is closed
}

// inquire returns the endpoint's report, and false if it gave none in time.
func (e *local) inquire(maxRows int) (control.Report, bool) {
	if e.link == nil {
		endpoint := e.gateway.forwarder.Endpoint()
		endpoint.Lock()
		defer endpoint.Unlock()
		return control.Describe(endpoint, maxRows), true
	}
	for {
		q := e.ask(maxRows)
		timer := time.NewTimer(time.Until(q.deadline))
		select {
		case <-q.answered:
			timer.Stop()
		case <-timer.C:
			return control.Report{}, false
		}
		if q.maxRows >= maxRows {
			return q.report, true
		}
	}
}

// ask returns the open inquiry, or begins one.
func (e *local) ask(maxRows int) *inquiry {
	defer e.link.Flush()
	i := &e.inquirer
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.open == nil {
		i.number++
		i.open = &inquiry{maxRows: maxRows, deadline: time.Now().Add(inquiryTime), answered: make(chan struct{})}
		e.link.Send(&compat.Frame{Kind: compat.Query, Offset: i.number, Limit: uint64(maxRows)})
	}
	return i.open
}

func (i *inquirer) take(f *compat.Frame) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.open != nil && f.Offset == i.number && i.open.report.Add(f) {
		close(i.open.answered)
		i.open = nil
	}
}
