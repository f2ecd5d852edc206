package channel

// Quota is the memory that some channels share for their windows and for the
// bytes that they keep until acknowledged.
type Quota struct {
	LimitBytes int
	// Parent, if set, is charged as well.
	Parent *Quota

	usedBytes int
}

// UsedBytes returns how much is reserved.
func (q *Quota) UsedBytes() int { return q.usedBytes }

func (q *Quota) charge(bytes int) {
	for ; q != nil; q = q.Parent {
		q.usedBytes += bytes
	}
}

func (q *Quota) fits(bytes int) bool {
	for ; q != nil; q = q.Parent {
		if q.usedBytes+bytes > q.LimitBytes {
			return false
		}
	}
	return true
}

// share returns the most that a reservation which holds heldBytes should grow
// to. Growth may use only half of the quota, so that floors can still be had,
// and only a part of what is free, so that latecomers can still grow.
func (q *Quota) share(heldBytes int) int {
	share := maxWindowBytes
	for ; q != nil; q = q.Parent {
		share = min(share, (q.LimitBytes/2-q.usedBytes+heldBytes)/8)
	}
	return max(share, FloorBytes)
}

// Sizes of a window, and likewise of what a sender keeps in flight.
const (
	// FloorBytes is what each direction of a channel is sure of.
	FloorBytes = 4 << 10

	initialBytes   = 32 << 10
	maxWindowBytes = 16 << 20
)

// reservation is one direction's part of a Quota.
type reservation struct {
	quota     *Quota
	sizeBytes int // the window, or the flight
	heldBytes int // charged to quota; above sizeBytes while a shrink drains
}

// resize moves toward wantBytes, as far as the quota allows. inUseBytes is
// promised or occupied already, and stays charged.
func (r *reservation) resize(wantBytes, inUseBytes int) {
	r.sizeBytes = max(min(wantBytes, r.quota.share(r.heldBytes)), FloorBytes)
	held := max(r.sizeBytes, inUseBytes)
	r.quota.charge(held - r.heldBytes)
	r.heldBytes = held
}

func (r *reservation) release() {
	r.quota.charge(-r.heldBytes)
	r.heldBytes = 0
}
