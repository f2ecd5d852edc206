package rc

import "errors"

// ErrBudgetSpent matches the error of a Dial that either end had no pinned
// memory left for.
var ErrBudgetSpent = errors.New("RC budget is spent")

// Counters is a Fabric's account of itself since Open.
type Counters struct {
	Device string
	// Window is the number of receives posted on each link.
	Window int
	// Links counts queue pairs, also those being set up or taken apart.
	Links int
	// LinkBytes is what each link pins.
	LinkBytes   int64
	UsedBytes   int64
	BudgetBytes int64

	MessagesSent     uint64
	MessagesReceived uint64
	// BudgetRefusals counts links, dialled or offered, that did not fit here.
	BudgetRefusals uint64
	// RNRErrors counts links that failed because the peer had no receive posted.
	RNRErrors uint64
	// RetryExceeded counts links that failed because the peer did not answer.
	RetryExceeded uint64
	// CQErrors counts the device's reports of a broken completion queue.
	CQErrors uint64
}
