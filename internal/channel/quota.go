package channel

// Sizes of a window, and likewise of what a sender keeps in flight.
const (
	// FloorBytes is what each direction of a channel is sure of, and all that an idle one is charged.
	FloorBytes = 1 << 10

	// minFlightBytes is the least that a full relay cuts a flight to.
	minFlightBytes = 4 << 10
	initialBytes   = 32 << 10
	maxWindowBytes = 16 << 20
)

// Quota is the memory that some channels share for the bytes that wait to be read,
// and for those that they keep until acknowledged.
type Quota struct {
	LimitBytes int
	// Parent, if set, is charged as well.
	Parent *Quota

	// floorBytes is the part of usedBytes that channels hold merely by existing.
	usedBytes, floorBytes int
}

// UsedBytes returns how much is occupied or reserved.
func (q *Quota) UsedBytes() int { return q.usedBytes }

func (q *Quota) charge(bytes int) {
	for ; q != nil; q = q.Parent {
		q.usedBytes += bytes
	}
}

func (q *Quota) chargeFloor(bytes int) {
	for ; q != nil; q = q.Parent {
		q.usedBytes += bytes
		q.floorBytes += bytes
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

// share returns the most that a reservation which holds heldBytes should have.
//
// Traffic may use half of the quota, so that floors can still be had. The less of that
// is free, the smaller the part that one may take: a lone stream can fill a long
// path, and yet it takes hundreds of stalled ones to leave a newcomer only its floor.
func (q *Quota) share(heldBytes int) int {
	share := maxWindowBytes
	for ; q != nil; q = q.Parent {
		pool, free := q.LimitBytes/2, q.freeFor(heldBytes)
		share = min(share, max((free-pool/4)*2/3, (free-pool/8)/8, min(free/64, initialBytes)))
	}
	return max(share, FloorBytes)
}

// freeFor returns what the others leave of traffic's half to a reservation that holds heldBytes.
func (q *Quota) freeFor(heldBytes int) int {
	return min(q.LimitBytes/2+q.floorBytes, q.LimitBytes) - q.usedBytes + heldBytes - FloorBytes
}

// cover returns the most that a reservation which holds heldBytes may be filled with. That
// is more than its share, so that a window is not taken back whenever the share wavers.
func (q *Quota) cover(heldBytes int) int {
	cover := 4 * q.share(heldBytes)
	for ; q != nil; q = q.Parent {
		cover = min(cover, q.freeFor(heldBytes)*3/4)
	}
	return max(cover, heldBytes)
}

// reservation is one direction's part of a Quota. It is charged for the bytes that it
// holds, and for the rest of its size only while traffic keeps filling that.
type reservation struct {
	quota     *Quota
	sizeBytes int // the window, or the flight
	heldBytes int // charged to quota; zero once released
	busy      bool
	// reviewedAt is the stream's offset at the last review.
	reviewedAt uint64
}

func (r *reservation) open(quota *Quota) {
	r.quota, r.heldBytes = quota, FloorBytes
	quota.chargeFloor(FloorBytes)
}

// resize moves toward wantBytes, as far as the quota allows. usedBytes are occupied.
func (r *reservation) resize(wantBytes, usedBytes int) {
	r.fit(wantBytes)
	r.hold(usedBytes)
}

func (r *reservation) fit(wantBytes int) {
	r.sizeBytes = max(min(wantBytes, r.quota.share(r.heldBytes)), FloorBytes)
}

// hold charges for usedBytes, which exist already.
func (r *reservation) hold(usedBytes int) {
	held := max(usedBytes, FloorBytes)
	if r.busy {
		held = max(held, r.sizeBytes)
	}
	if held != r.heldBytes && r.heldBytes != 0 {
		r.quota.charge(held - r.heldBytes)
		r.heldBytes = held
	}
}

// review settles whether the reservation is busy: whether its stream, which is now at
// offset, has filled it since the last time.
func (r *reservation) review(offset uint64) {
	r.busy = r.sizeBytes > initialBytes && offset-r.reviewedAt >= uint64(r.sizeBytes)
	if r.reviewedAt = offset; r.busy {
		r.fit(r.sizeBytes)
	}
}

func (r *reservation) release() {
	if r.heldBytes != 0 {
		r.quota.charge(FloorBytes - r.heldBytes)
		r.quota.chargeFloor(-FloorBytes)
		r.heldBytes = 0
	}
}
