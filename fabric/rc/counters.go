package rc

import "errors"

// ErrBudgetSpent matches the error of a Dial that either end had no pinned
// memory left for.
var ErrBudgetSpent = errors.New("RC budget is spent")

// Counters is a Fabric's account of itself since Open.
type Counters struct {
	Device string `json:"device"`
	// Window is the number of receives posted on each link.
	Window int `json:"window"`
	// Links counts queue pairs, also those being set up or taken apart.
	Links       int   `json:"links"`
	UsedBytes   int64 `json:"used_bytes"`
	BudgetBytes int64 `json:"budget_bytes"`

	MessagesSent     uint64 `json:"messages_sent"`
	MessagesReceived uint64 `json:"messages_received"`
	// BudgetRefusals counts links, dialled or offered, that did not fit here.
	BudgetRefusals uint64 `json:"budget_refusals"`
	// RNRErrors counts links that failed because the peer had no receive posted.
	RNRErrors uint64 `json:"rnr_errors"`
	// RetryExceeded counts links that failed because the peer did not answer.
	RetryExceeded uint64 `json:"retry_exceeded"`
	// CQErrors counts the device's reports of a broken completion queue.
	CQErrors uint64 `json:"cq_errors"`
}
