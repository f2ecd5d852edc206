package admin

// Overload shows whether senders outrun the links that they send to. The
// totals count from the gateway's start.
type Overload struct {
	// QueuedBytes wait for slow links now, out of QueueLimitBytes.
	QueuedBytes     int64 `json:"queued_bytes"`
	QueueLimitBytes int64 `json:"queue_limit_bytes"`
	// Slowdowns counts the times that a sender was asked to keep less in flight.
	Slowdowns uint64 `json:"slowdowns"`
	// Sheds counts the paths that were dropped from a full queue, to be replayed.
	Sheds uint64 `json:"sheds"`
	// OfferedBytes is the data that senders have handed to the relay, replays included.
	OfferedBytes uint64 `json:"offered_bytes"`
}
