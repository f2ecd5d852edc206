package admin

// RC is a gateway's use of its RDMA device. The counts are those of the whole
// boot; Address and the sizes are zero while the device is away.
type RC struct {
	Device  string `json:"device"`
	Address string `json:"address"`
	// Window is the number of receives posted on each link.
	Window int `json:"window"`
	// QueuePairs includes those being set up or taken apart.
	QueuePairs  int   `json:"queue_pairs"`
	UsedBytes   int64 `json:"used_bytes"`
	BudgetBytes int64 `json:"budget_bytes"`
	// Refusal says why there is no room for another link.
	Refusal string `json:"refusal"`

	MessagesSent     uint64 `json:"messages_sent"`
	MessagesReceived uint64 `json:"messages_received"`
	BudgetRefusals   uint64 `json:"budget_refusals"`
	// RNRErrors counts links that failed because the peer had no receive posted.
	RNRErrors uint64 `json:"rnr_errors"`
	// RetryExceeded counts links that failed because the peer did not answer.
	RetryExceeded uint64 `json:"retry_exceeded"`
	// CQErrors counts the device's reports of a broken completion queue.
	CQErrors uint64 `json:"cq_errors"`
}
