package registry

import (
	"sync"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/control"
)

// queryTime is how long status waits for a client's report. A stopped client
// costs it once: until that query is answered, it is not asked again.
const queryTime = 500 * time.Millisecond

// queries asks a client about its channels, which only the client knows.
type queries struct {
	mu     sync.Mutex
	number uint64
	open   *query
}

type query struct {
	maxRows  int
	deadline time.Time
	answered chan struct{}
	report   control.Report // complete once answered is closed
}

// Report implements Endpoint.
func (c *Client) Report(maxRows int) (control.Report, bool) {
	for {
		q := c.ask(maxRows)
		select {
		case <-q.answered:
		case <-time.After(time.Until(q.deadline)):
			return control.Report{}, false
		}
		if q.maxRows >= maxRows {
			return q.report, true
		}
	}
}

// ask returns the open query, or begins one.
func (c *Client) ask(maxRows int) *query {
	defer c.link.Flush()
	q := &c.queries
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.open == nil {
		q.number++
		q.open = &query{maxRows: maxRows, deadline: time.Now().Add(queryTime), answered: make(chan struct{})}
		c.link.Send(&compat.Frame{Kind: compat.Query, Offset: q.number, Limit: uint64(maxRows)})
	}
	return q.open
}

// take returns the report that f completes, or nil.
func (q *queries) take(f *compat.Frame) *control.Report {
	q.mu.Lock()
	defer q.mu.Unlock()
	open := q.open
	if open == nil || f.Offset != q.number || !open.report.Add(f) {
		return nil
	}
	close(open.answered)
	q.open = nil
	return &open.report
}
